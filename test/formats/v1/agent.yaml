name: clerk
instructions:
  - Answer from the order book.
  - { text: The shop is open., dynamic: true }
end_strategy: graceful
output_retries: 2
tool_concurrency: 3
limits:
  max_steps: 10
  max_input_tokens: 9000
  max_output_tokens: 5000
  max_total_tokens: 14000
  max_cost: 0.25
model:
  model_id: anthropic/claude-sonnet-4-6
  settings_preset: anthropic_high
  config_preset: claude_400k
  settings:
    max_tokens: 4096
    temperature: 1
    top_p: 0.95
    top_k: 40
    seed: 7
    presence_penalty: 0.1
    frequency_penalty: 0.2
    logit_bias: { "50256": -100 }
    stop_sequences: [END]
    service_tier: auto
    parallel_tool_calls: false
    tool_choice: auto
    thinking: { effort: low, mode: adaptive, budget_tokens: 2048, include_thoughts: true, summary: concise }
    cache: auto
    extra_body: { inference_geo: us }
    extra_headers: { x-team: weavers }
    openai_chat: &openai
      prompt_cache_key: desk
      prompt_cache_retention: 24h
      prompt_cache_options: { mode: explicit, ttl: 30m }
      store: false
      user: desk-1
    open_ai_responses:
      <<: *openai
      truncation: disabled
      text_verbosity: low
      include: [reasoning.encrypted_content]
    anthropic_cache: false
    anthropic_cache_instructions: 1h
    anthropic_cache_tool_definitions: 1h
    anthropic_cache_messages: 5m
    anthropic_betas: [beta-1]
    google:
      cached_content: cachedContents/abc123
      continuation_token: more
      generation_config: { imageConfig: { aspectRatio: "1:1" } }
    bedrock_cache_instructions: true
    bedrockCacheToolDefinitions: true
