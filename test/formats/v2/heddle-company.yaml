databaseEnv: DATABASE
retention: 90 days
doctor: true
providers:
  anthropic: { apiKey: dummy, baseUrlEnv: BASE_URL, headersEnv: { x-proxy-token: TOKEN } }
teams:
  search:
    budget: { usd: 0.04, per: month }
    requestsPerMinute: 100
    models: ["anthropic/*"]
    cache: { keepWarm: false }
  Data Science:
keys:
  - { id: root, keyEnv: ADMIN_KEY, team: Data Science, scopes: [admin] }
alerts: { webhookEnv: WEBHOOK, at: [0.5] }
