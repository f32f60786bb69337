instructions: Be brief.
limits:
model:
  modelId: claude-sonnet
  settingsPreset: anthropic_high
