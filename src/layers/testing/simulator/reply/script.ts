import * as Duration from "effect/Duration"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { WireProtocol } from "../../../../schema/cache/outline.js"
import { checker } from "../../../../schema/internal/decodeInput.js"
import { Json, type JsonObject } from "../../../../schema/internal/json.js"

const { optional } = Schema

const ToolCall = Schema.Struct({
  name: Schema.String,
  /** By default, a value that fits the tool's parameters. */
  arguments: optional(Json),
  id: optional(Schema.String)
})

const Failure = Schema.Struct({
  status: Schema.Int.pipe(Schema.between(400, 599, { description: "an HTTP status from 400 to 599" })),
  message: optional(Schema.String),
  /** By default, the provider's type for the status. */
  type: optional(Schema.String),
  code: optional(Schema.String),
  retryAfterSeconds: optional(Schema.NonNegativeInt)
})

const Fields = Schema.Struct({
  text: optional(Schema.String),
  /** Sent as text, after `text`. */
  json: optional(Json),
  thinking: optional(Schema.String),
  toolCalls: optional(Schema.Array(ToolCall)),
  /** For a reply that ends early. */
  finishReason: optional(Schema.Literal("length", "contentFilter")),
  /** An HTTP error. Beside content, it breaks a stream off after that content. */
  error: optional(Failure)
})
export interface Fields extends Schema.Schema.Type<typeof Fields> {}

/** What the simulated model answers. A string is its text. Without text, JSON or tool calls, it makes up its own. */
export type Reply = string | Fields

/** A request that the simulator has accepted. */
export interface Request {
  /** Counted from 1. A refused request does not count. */
  readonly call: number
  readonly protocol: WireProtocol
  readonly model: string
  /** The last text of the conversation, which is usually the user's. */
  readonly text: string
  /** The texts of the tool results that the conversation ends with. */
  readonly toolResults: ReadonlyArray<string>
  /** The names of the tools on offer. */
  readonly tools: ReadonlyArray<string>
  readonly url: string
  /** As it was sent. */
  readonly body: JsonObject
}

/** Gives the reply to a request, or `undefined` for the default one. */
export type Responder = (request: Request) => Reply | undefined

/** How the simulator answers. */
export interface Options {
  /** One for each call, in order, or a function for all calls. A call past the end of a list is refused. */
  readonly replies?: ReadonlyArray<Reply | Responder> | Responder | undefined
  /** The wait on Effect's `Clock` before each reply starts. Until then, what the request caches cannot be read. */
  readonly latency?: Duration.DurationInput | undefined
}

const Reply = Schema.Union(Schema.String, Fields)
const Responder = Schema.declare(Predicate.isFunction, { description: "a function" })
const isDuration = (input: unknown): input is Duration.DurationInput => Option.isSome(Duration.decodeUnknown(input))

export const checkReply = checker(Reply)

export const checkOptions = checker(
  Schema.Struct({
    replies: optional(Schema.Union(Responder, Schema.Array(Schema.Union(Responder, Reply)))),
    latency: optional(Schema.declare(isDuration, { description: 'a duration, such as "2 seconds"' }))
  })
)
