import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { JsonObject } from "../../../schema/internal/json.js"
import { Message } from "../../../schema/Message.js"
import { ModelRequest } from "../../../schema/ModelRequest.js"
import { ModelSettings } from "../../../schema/ModelSettings.js"
import { Dollars } from "../../../schema/spend/decimal.js"

const Count = Schema.Int.pipe(Schema.nonNegative({ description: "a whole number, 0 or more" }))
const Positive = Schema.Int.pipe(Schema.positive({ description: "a whole number, 1 or more" }))

/** What one run may use. Reaching a limit exactly is allowed. */
export const Limits = Schema.Struct({
  /** Model requests. 50 by default. */
  maxSteps: optional(Positive),
  maxInputTokens: optional(Count),
  maxOutputTokens: optional(Count),
  maxTotalTokens: optional(Count),
  /** US dollars. */
  maxCost: optional(Dollars)
})
export interface Limits extends Schema.Schema.Type<typeof Limits> {}

/** What becomes of ordinary tool calls in the reply that gives the output: `early` skips them, the others run them. */
export const EndStrategy = Schema.Literal("early", "graceful", "exhaustive")
export type EndStrategy = typeof EndStrategy.Type

export const Retries = optional(Count)

/** The part of an agent that is plain data. */
export const AgentData = Schema.Struct({
  name: optional(Schema.String),
  instructions: ModelRequest.fields.instructions,
  /** Laid over the model's defaults. A `toolChoice` that forces a tool holds for a run's first step. */
  settings: optional(ModelSettings),
  /** `early` by default. */
  endStrategy: optional(EndStrategy),
  /** Further attempts at an invalid output. 1 by default. */
  outputRetries: Retries,
  /** How many tool calls of one reply run at once. 8 by default. */
  toolConcurrency: optional(Positive),
  limits: optional(Limits)
})
export interface AgentData extends Schema.Schema.Type<typeof AgentData> {}

/** The part of a run's options that is plain data. */
export const RunData = Schema.Struct({
  /** The conversation before the prompt. */
  history: optional(Schema.Array(Message)),
  /** Laid over the agent's. */
  settings: optional(ModelSettings),
  /** Laid over the agent's. */
  limits: optional(Limits),
  /** Random by default. Checkpoint ids and the tools' idempotency keys follow from it. */
  runId: optional(Schema.NonEmptyString),
  /** Requests with the same one share a prompt cache key. */
  sessionId: optional(Schema.String),
  /** The session's id by default, or else the run's. */
  conversationId: optional(Schema.String),
  /** Goes to tools, hooks, the ledger, audit records and checkpoints, and never to a provider. */
  metadata: optional(JsonObject)
})
export interface RunData extends Schema.Schema.Type<typeof RunData> {}
