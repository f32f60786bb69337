providers:
  claude: { protocol: anthropic, baseUrl: "http://127.0.0.1:1/claude", apiKey: dummy-claude-key }
  gemini: { protocol: gemini, baseUrl: "http://127.0.0.1:1/gemini", apiKey: dummy-gemini-key }
  responses:
    protocol: openai-responses
    baseUrl: http://127.0.0.1:1/responses
    accounts: [{ apiKeyEnv: FIRST, weight: 2.5 }, { apiKey: dummy-second-key }]
offerings:
  - { model: acme/claude, provider: claude, providerModel: tiny }
  - { model: acme/gemini, provider: gemini, providerModel: tiny }
  - { model: acme/gpt, provider: responses, providerModel: tiny }
keys:
  - id: a
    sha256: ee063bb3d7270fdf6148f09dde510a5cf346c4aa4dd2ff4b2caec5348d799043
    storedIds: [vs_1]
