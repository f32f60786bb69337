cache: { auto: true, keepWarm: false }
keys:
  - id: team
    sha256: 07ab85d3cb153f408dca3aaa64b0e47b2e29290d6b21918ba0b7bad89ece1393
    cache: { auto: false, keepWarm: true }
