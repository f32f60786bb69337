import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { headerMapOf, HeaderValue } from "./internal/headers.js"
import { JsonObject, JsonSchema } from "./internal/json.js"
import { Message } from "./Message.js"
import { ModelSettings } from "./ModelSettings.js"
import { ProviderToolConfig } from "./request/providerTools.js"

/** A function that the model may call, or a tool from `ProviderTool`. */
export const ToolDefinition = Schema.Struct({
  name: Schema.NonEmptyString,
  description: optional(Schema.String),
  parameters: JsonSchema,
  /** Asks the provider to hold the arguments to the schema. */
  strict: optional(Schema.Boolean),
  /** Beside `ProviderTool.toolSearch()`, the model sees this tool only once it has searched for it. */
  deferred: optional(Schema.Boolean),
  /** Set on a tool that the provider runs. */
  provider: optional(ProviderToolConfig)
})
export interface ToolDefinition extends Schema.Schema.Type<typeof ToolDefinition> {}

/** How an output is asked for. `auto` picks the best way that the model has. */
export const OutputMode = Schema.Literal(
  "text",
  "auto",
  "nativeJsonSchema",
  "nativeJsonObject",
  "tool",
  "toolOrText",
  "prompted",
  "image"
)
export type OutputMode = typeof OutputMode.Type

/** The form that the answer should take, the same for every provider. */
export const Output = Schema.Struct({
  /** `auto` with a schema and `text` without one, by default. */
  mode: optional(OutputMode),
  schema: optional(JsonSchema),
  /** `output` by default. */
  name: optional(
    Schema.String.pipe(Schema.pattern(/^[\w-]{1,64}$/, { description: "1 to 64 letters, digits, _ or -" }))
  ),
  description: optional(Schema.String),
  /** Whether the provider should enforce the schema. True by default. */
  strict: optional(Schema.Boolean)
})
export interface Output extends Schema.Schema.Type<typeof Output> {}

/** An instruction that changes between requests is `dynamic`: it goes after the rest, so that they stay cached. */
export const Instruction = Schema.Union(
  Schema.String,
  Schema.Struct({ text: Schema.String, dynamic: optional(Schema.Boolean) })
)
export type Instruction = typeof Instruction.Type

/** A request as a client of one protocol wrote it. The body is text, so its order of keys and its long numbers survive. */
export const Native = Schema.Struct({
  protocol: Schema.Literal("anthropic", "openai-chat", "openai-responses"),
  body: Schema.String,
  /** Sent beneath the layer's own, so they cannot replace its credentials. */
  headers: headerMapOf(HeaderValue),
  /** The size of the earlier turns that the provider holds itself. It is charged for if the reply's count never comes. */
  storedTokens: optional(Schema.NonNegativeInt)
})
export interface Native extends Schema.Schema.Type<typeof Native> {}

/** One call to a model. */
export const ModelRequest = Schema.Struct({
  messages: Schema.Array(Message),
  /** Sent with this request only, and not part of the history. */
  instructions: optional(Schema.Union(Schema.String, Schema.Array(Instruction))),
  tools: optional(Schema.Array(ToolDefinition)),
  output: optional(Output),
  /** Laid over the model's default settings. */
  settings: optional(ModelSettings),
  /** Top-level fields for the provider's body. They win over the settings' and the layer's. Tools join `tools`. */
  extraBody: optional(JsonObject),
  /**
   * A provider of its protocol sends this in place of the other fields, with only the model's name changed. Any other
   * provider ignores it. A wrapper that changes `messages` has to remove it.
   */
  native: optional(Native),
  /** For hooks and audit records. It is never sent to a provider. */
  metadata: optional(JsonObject),
  /** What the call belongs to. */
  context: optional(
    Schema.Struct({
      runId: optional(Schema.String),
      conversationId: optional(Schema.String),
      sessionId: optional(Schema.String),
      agentName: optional(Schema.String),
      agentId: optional(Schema.String),
      /** Set by the cache autopilot on an earlier request that it sends again, only to keep its prompt cached. */
      renewal: optional(Schema.Boolean)
    })
  )
})
export interface ModelRequest extends Schema.Schema.Type<typeof ModelRequest> {}

/** A request, or a string that stands for one user message. */
export type Input = ModelRequest | string
