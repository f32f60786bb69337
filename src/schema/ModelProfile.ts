import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"

const Flag = optional(Schema.Boolean)
const Tokens = optional(Schema.Int.pipe(Schema.positive({ description: "a positive whole number" })))

/** The wire formats in which providers take requests. */
export const Protocol = Schema.Literal("anthropic", "openai-chat", "openai-responses", "gemini", "bedrock")
export type Protocol = typeof Protocol.Type

/** The part of JSON Schema that a model's provider can enforce. `full` is for servers that take all of it. */
export const SchemaDialect = Schema.Literal("openai", "anthropic", "gemini", "full")
export type SchemaDialect = typeof SchemaDialect.Type

/**
 * What a model can do. An absent field means "not known": heddle then sends what the caller asks for, and relies on
 * nothing of the kind by itself.
 */
export const Capabilities = Schema.Struct({
  contextWindow: Tokens,
  /** Set where the provider allows less input than the window holds. */
  maxInputTokens: Tokens,
  maxOutputTokens: Tokens,

  supportsTools: Flag,
  /** Whether a request may force a tool call. */
  supportsForcedTool: Flag,
  /** Over Chat Completions the model takes tools only with reasoning switched off. */
  chatToolsNeedThinkingOff: Flag,
  supportsImageInput: Flag,
  supportsImageOutput: Flag,
  supportsJsonSchemaOutput: Flag,
  supportsJsonObjectOutput: Flag,
  /** Whether it can still call tools in a request that has a native JSON mode. */
  supportsJsonOutputWithTools: Flag,
  /** By default that of its protocol. */
  schemaDialect: optional(SchemaDialect),
  /** The instruction that asks for JSON where no native mode is used. `{schema}` stands for the schema. */
  promptedOutputTemplate: optional(Schema.String),

  supportsThinking: Flag,
  /** Thinking cannot be switched off. */
  thinkingAlwaysEnabled: Flag,
  /** The values of `thinking.mode` that it takes: `adaptive`, `enabled`, `disabled`, `between_tools`, `pro`. */
  thinkingModes: optional(Schema.Array(Schema.String)),
  /** The values of `thinking.effort` that it takes. Empty if it takes none. */
  thinkingEfforts: optional(Schema.Array(Schema.String)),
  /** Gemini: the bounds of `thinking.budgetTokens` while thinking is on. */
  minThinkingBudget: Tokens,
  maxThinkingBudget: Tokens,
  /** When it takes `temperature`, `topP` and `topK`: `oneOf` refuses `topP` beside `temperature`. */
  sampling: optional(Schema.Literal("any", "oneOf", "thinkingOff", "none")),
  /** Further settings that it refuses. */
  refusedSettings: optional(
    Schema.Array(Schema.Literal("stopSequences", "presencePenalty", "frequencyPenalty", "logitBias", "seed", "topK"))
  ),

  /** Whether the conversation may end in an assistant turn for the model to finish. */
  supportsPrefill: Flag,
  /** Whether a system message may stand in the middle of the conversation. */
  supportsInlineSystem: Flag,
  /** Bedrock: whose rules and own fields apply. Set it for an application inference profile, which names no model. */
  bedrockFamily: optional(Schema.Literal("claude", "nova", "gpt", "gpt-oss", "qwen", "llama", "mistral", "other")),
  /** Responses: the system prompt must be the first input item to be cached. */
  instructionsAsInput: Flag,

  /** Whether the provider caches prompts for this model at all. */
  promptCache: Flag,
  /** OpenAI protocols: it takes `prompt_cache_breakpoint` and `prompt_cache_options`. */
  cacheBreakpoints: Flag,
  /** Chat Completions: it takes `cache_control` on text parts, as OpenRouter does. */
  cacheControlParts: Flag,
  /** Bedrock: it takes `cachePoint` blocks. */
  cachePointBlocks: Flag,
  /** OpenAI protocols: a `prompt_cache_key` is derived from the session id. */
  derivesCacheKey: Flag,
  /** OpenAI protocols: whether it takes `prompt_cache_retention`. */
  supportsCacheRetention: Flag,
  /** A shorter prefix is not cached. */
  minCacheTokens: Tokens
})
export interface Capabilities extends Schema.Schema.Type<typeof Capabilities> {}

/** A model's protocol and capabilities. Requests are shaped by it. */
export const ModelProfile = Schema.Struct({ protocol: Protocol, ...Capabilities.fields })
export interface ModelProfile extends Schema.Schema.Type<typeof ModelProfile> {}
