import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import type { WireProtocol } from "../../../schema/cache/outline.js"
import { guessTokens } from "../../../schema/cache/read.js"
import { Callback, checker } from "../../../schema/internal/decodeInput.js"
import { Json, type JsonObject } from "../../../schema/internal/json.js"
import { objectOf } from "../../../schema/internal/wire.js"
import type { Answer, Refusal, Requirements } from "./endpoint.js"
import { sample } from "./sample.js"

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
  /** Counted from 1. An item of a batch counts when it finishes. A refused request does not count. */
  readonly call: number
  readonly protocol: WireProtocol | "gemini"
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
  /**
   * How long a batch takes on Effect's `Clock`. Its items finish evenly over that time, and it expires if that is longer
   * than the provider allows. By default, it has ended by the next request.
   */
  readonly batchDuration?: Duration.DurationInput | undefined
}

const Reply = Schema.Union(Schema.String, Fields)
const isDuration = (input: unknown): input is Duration.DurationInput => Option.isSome(Duration.decodeUnknown(input))
const DurationInput = Schema.declare(isDuration, { description: 'a duration, such as "2 seconds"' })

export const checkReply = checker(Reply)

export const checkOptions = checker(
  Schema.Struct({
    replies: optional(Schema.Union(Callback, Schema.Array(Schema.Union(Callback, Reply)))),
    latency: optional(DurationInput),
    batchDuration: optional(DurationInput)
  })
)

type Content = Omit<Answer, "id" | "createdSeconds" | "cache" | "isBatched">

const CALL_TOKENS = 10

const sampleOrRefuse = (schema: Json): Either.Either<Json, Refusal> => {
  const value = sample(schema)
  return value === undefined
    ? Either.left({ message: "The simulator found no value that fits this request's schema. Script the reply." })
    : Either.right(value)
}

const defaultText = ({ text, toolResults: { length } }: Request): string =>
  length > 0
    ? `Simulated reply to ${length} tool result${length === 1 ? "" : "s"}.`
    : `Simulated reply to: ${excerpt(text)}`

/** Short, or a conversation would double with each turn. */
const excerpt = (text: string): string => {
  const [start] = /^.{0,200}/su.exec(text)!
  return start === text ? text : `${start}…`
}

export const hasContent = ({ text, json, toolCalls }: Fields): boolean =>
  [text, json, toolCalls].some((field) => field !== undefined)

const defaultFields = (request: Request, { tools, forced, schema }: Requirements): Either.Either<Fields, Refusal> => {
  const name = forced === true ? tools[0]?.name : forced
  if (name) return Either.right({ toolCalls: [{ name }] })
  if (schema === undefined) return Either.right({ text: defaultText(request) })
  return Either.map(sampleOrRefuse(schema), (json) => ({ json }))
}

const truncate = (text: string, tokens: number): string =>
  guessTokens(text) <= tokens
    ? text
    : new TextDecoder().decode(Buffer.from(text).subarray(0, tokens * 4), { stream: true })

/** Spends the output limit on thinking, then text, then whole calls. */
const fitToLimit = (fields: Fields, calls: Content["toolCalls"], maxTokens: number): Content => {
  const fullText = (fields.text ?? "") + (fields.json === undefined ? "" : JSON.stringify(fields.json))
  const thinking = fields.thinking && truncate(fields.thinking, maxTokens)
  const reasoningTokens = guessTokens(thinking ?? "")
  const text = truncate(fullText, maxTokens - reasoningTokens)
  let wanted = guessTokens(fields.thinking ?? "") + guessTokens(fullText)
  const toolCalls = calls.filter((call) => {
    wanted += CALL_TOKENS + guessTokens(JSON.stringify(call.arguments))
    return wanted <= maxTokens
  })
  const finishReason =
    wanted > maxTokens ? "length" : (fields.finishReason ?? (calls.length > 0 ? "toolCalls" : "stop"))
  return { thinking, text, toolCalls, finishReason, reasoningTokens, outputTokens: Math.min(wanted, maxTokens) }
}

/** Fills in what the script leaves open. */
export const compose = (
  scripted: Fields,
  request: Request,
  requirements: Requirements,
  callId: (index: number) => string
): Either.Either<Content, Refusal> =>
  Either.gen(function* () {
    const fields = hasContent(scripted) ? scripted : { ...scripted, ...(yield* defaultFields(request, requirements)) }
    const calls = (fields.toolCalls ?? []).map(({ id, name, arguments: given }, index) => {
      const { parameters } = requirements.tools.find((tool) => tool.name === name) ?? {}
      const input =
        given === undefined ? sampleOrRefuse({ type: "object", ...objectOf(parameters) }) : Either.right(given)
      return Either.map(input, (value) => ({ id: id ?? callId(index), name, arguments: value }))
    })
    return fitToLimit(fields, yield* Either.all(calls), Math.max(0, requirements.maxTokens))
  })
