listen: 127.0.0.1:8080
providers:
  north:
    protocol: anthropic
    baseUrl: http://127.0.0.1:1/north
    apiKeyEnv: NORTH_KEY
    headers: { x-team: weavers }
  local: &local { protocol: openai-chat, baseUrl: "http://127.0.0.1:1/local/v1", apiKey: dummy-local-key }
  spare:
    <<: *local
    baseUrl: http://127.0.0.1:1/spare/v1
  cloud: { protocol: bedrock, baseUrl: "http://127.0.0.1:1/cloud", region: eu-west-1, apiKey: dummy-cloud-key }
offerings:
  - model: acme/large
    provider: north
    providerModel: large-1
    aliases: [big]
    protocol: anthropic
    prices:
      - { maxInputTokens: 5, input: 1, output: 2 }
      - { input: 10, output: "20", cacheWrite: 12.5, cacheWrite1h: 20, cacheRead: 1, imageOutput: 40 }
    scheduledPrices:
      - { from: 2026-02-01, hours: [1, 2], weekdays: [0, 6], prices: { input: 5, output: 10 } }
    contextWindow: 100000
    maxInputTokens: 90000
    maxOutputTokens: 8000
    supportsTools: true
    supportsForcedTool: true
    chatToolsNeedThinkingOff: false
    supportsImageInput: true
    supportsImageOutput: false
    supportsJsonSchemaOutput: true
    supportsJsonObjectOutput: false
    supportsJsonOutputWithTools: true
    schemaDialect: anthropic
    promptedOutputTemplate: "Answer in JSON: {schema}"
    supportsThinking: true
    thinkingAlwaysEnabled: false
    thinkingModes: [adaptive, disabled]
    thinkingEfforts: [low, high]
    minThinkingBudget: 128
    maxThinkingBudget: 4096
    sampling: any
    refusedSettings: [stopSequences, presencePenalty, frequencyPenalty, logitBias, seed, topK]
    supportsPrefill: false
    supportsInlineSystem: false
    instructionsAsInput: false
    promptCache: true
    cacheBreakpoints: false
    cacheControlParts: false
    cachePointBlocks: false
    derivesCacheKey: false
    supportsCacheRetention: false
    minCacheTokens: 1024
  - { model: acme/tiny, provider: local, providerModel: tiny, prices: { input: 0.10, output: 0.40 } }
  - { model: acme/spare, provider: spare, providerModel: tiny }
  - { model: acme/cloud, provider: cloud, providerModel: profile-1, bedrockFamily: claude }
keys:
  - id: team
    sha256: 07ab85d3cb153f408dca3aaa64b0e47b2e29290d6b21918ba0b7bad89ece1393
    scopes: [chat:write, models:read]
    active: true
    expires: 2027-01-31T12:00Z
    models: [acme/large, local/*]
    requestsPerMinute: 60
    budget: { usd: 50, tokens: 1000000, per: month }
  - { id: root, sha256: fcf206e2f28549e7fdc889fa1b8fa469824edeac2f96a3930c22a1495b3c9266, scopes: ["*"] }
  - { id: watch, sha256: 4a7dc4214888769af60933a6afcc86496135264efe9edbcbf2afa0e342f623ba, scopes: [metrics:read, admin] }
  - { id: poor, sha256: dcb96a93b1dec5c4da686e5133002fd925006eafd5809671a22806ef709975d0, budget: { usd: 0.0001, per: day } }
  - { id: terse, sha256: 31f73a33d7bfcc95c0647a63eba8d1671178b1753c6e16637d657dc98eddca2f, budget: { tokens: 15, per: week } }
  - { id: off, sha256: 1e668ef05dd906966c42b49f4cb39507b694b0da09d8d2fe055c857ccd961ced, active: false }
  - { id: gone, sha256: 1c0086d6b0f27c267a60da38f215d64526b209aea2b5fd5b1d29f6910adac885, expires: 2026-01-01 }
requestsPerMinute: 600
responseCache:
  ttl: 10 minutes
  maxMiB: 16
  deterministicOnly: true
  skipModels: [acme/tiny]
store: redis://127.0.0.1:1
storePrefix: weavers
whenStoreIsDown: allow
audit: { file: audit.jsonl, prompts: true }
cors: [https://app.example.com]
maxBodyMiB: 1
timeouts:
  upload: 20 seconds
  reply: 3 minutes
  attempt: 90 seconds
  idle: 1 hour
  drain: 500 millis
