// A reply as the encoded parts of Effect's `Response`. Its two versions differ only in the usage.
import type { Json, JsonObject } from "../../../schema/internal/json.js"
import { ApiError } from "../../../schema/ModelError.js"
import type { FinishReason, ModelResponse } from "../../../schema/ModelResponse.js"
import type { StreamEvent } from "../../../schema/StreamEvent.js"
import { plain } from "../marks.js"
import { base64Of, type Piece, type ProseKind, summaryOf } from "../reply/pieces.js"
import type { ReplyReader, Update } from "../reply/reader.js"

/** JSON without `undefined`, which `plain` has removed. */
type Strict = null | boolean | number | string | ReadonlyArray<Strict> | { readonly [key: string]: Strict }

type Metadata = { readonly metadata: { readonly heddle: { readonly [key: string]: Strict } } }

const under = (heddle: JsonObject): Metadata => ({ metadata: { heddle } }) as Metadata

const REASONS = {
  stop: "stop",
  length: "length",
  toolCalls: "tool-calls",
  contentFilter: "content-filter",
  paused: "pause",
  malformed: "error",
  unknown: "unknown"
} as const satisfies Record<FinishReason, string>

/** One part for each of `Type`, so that a union of them narrows. */
type Each<Type extends string, Fields> = Type extends unknown ? Readonly<{ type: Type } & Fields> : never

type Common<Usage> =
  | Each<"tool-call", Metadata & { id: string; name: string; params: Json }>
  | Each<"file", Metadata & { mediaType: string; data: string }>
  | Each<"source", { sourceType: "url"; id: string; url: string; title: string }>
  | Each<"source", Metadata & { sourceType: "document"; id: string; mediaType: string; title: string }>
  | Each<"response-metadata", { id?: string; modelId: string }>
  | Each<"finish", Metadata & { reason: (typeof REASONS)[FinishReason]; usage: Usage }>

/** A part of a whole reply. */
export type WholePart<Usage> = Common<Usage> | Each<ProseKind, Metadata & { text: string }>

/** A part of a stream. */
export type StreamPart<Usage> =
  | Common<Usage>
  | Each<`${ProseKind}-start` | "tool-params-end", { id: string }>
  | Each<`${ProseKind}-delta` | "tool-params-delta", { id: string; delta: string }>
  | Each<`${ProseKind}-end`, Metadata & { id: string }>
  | Each<"tool-params-start", { id: string; name: string }>

/** Effect refuses the whole reply if a source's URL does not parse. */
const link = (id: string, url: string, title = url): ReadonlyArray<Common<never>> =>
  URL.canParse(url) ? [{ type: "source", sourceType: "url", id, url, title }] : []

const toCommon = (piece: Exclude<Piece, { type: "prose" }>): ReadonlyArray<Common<never>> => {
  switch (piece.type) {
    case "call": {
      const { part, mark } = piece
      if (part.type === "toolCall")
        return [{ type: "tool-call", id: part.id, name: part.name, params: part.arguments, ...under(plain(mark)) }]
      // Effect has no part for such a call, and might run the tool on whatever stood in for its arguments.
      const message = `The model's call to a tool cannot be run. ${part.error}`
      throw new ApiError({ kind: "unknown", malformedOutput: true, message })
    }
    case "file": {
      const { part, mark } = piece
      const data = base64Of(part)
      return data === undefined
        ? link(part.url, part.url, part.title)
        : [{ type: "file", mediaType: part.mediaType, data, ...under(plain(mark)) }]
    }
    case "source": {
      const { citation, ...source } = piece
      return source.sourceType === "url"
        ? link(source.id, source.url, source.title)
        : [{ ...source, ...under(plain({ citation })) }]
    }
    case "providerTool":
      return []
  }
}

/** Gives the usage in the form of one version of Effect. */
export type UsageOf<Usage> = (response: ModelResponse) => Usage

const ending = <Usage>(response: ModelResponse, usageOf: UsageOf<Usage>): ReadonlyArray<Common<Usage>> => [
  { type: "response-metadata", modelId: response.modelName, ...(response.id !== undefined && { id: response.id }) },
  { type: "finish", reason: REASONS[response.finishReason], usage: usageOf(response), ...under(summaryOf(response)) }
]

/** Throws an `ApiError` if the model wrote a call that cannot be run. */
export const wholeParts = <Usage>(
  reader: ReplyReader,
  response: ModelResponse,
  usageOf: UsageOf<Usage>
): Array<WholePart<Usage>> => {
  const { pieces, finish } = reader.readWhole(response)
  const content = pieces.flatMap<WholePart<Usage>>((piece) =>
    piece.type === "prose" ? [{ type: piece.kind, text: piece.text, ...under(plain(piece.mark)) }] : toCommon(piece)
  )
  return [...content, ...ending(finish.response, usageOf)]
}

const toStreamParts = <Usage>(update: Update, usageOf: UsageOf<Usage>): ReadonlyArray<StreamPart<Usage>> => {
  switch (update.type) {
    case "start":
      return [{ type: `${update.kind}-start`, id: update.id }]
    case "delta":
      return [{ type: `${update.kind}-delta`, id: update.id, delta: update.delta }]
    case "prose":
      return [{ type: `${update.kind}-end`, id: update.id, ...under(plain(update.mark)) }]
    case "callStart":
      return [{ ...update, type: "tool-params-start" }]
    case "callDelta":
      return [{ ...update, type: "tool-params-delta" }]
    case "callEnd":
      return [{ ...update, type: "tool-params-end" }]
    case "finish":
      return ending(update.response, usageOf)
    default:
      return toCommon(update)
  }
}

/** The parts for some events of a stream. It throws as `wholeParts` does. */
export const streamParts = <Usage>(
  reader: ReplyReader,
  events: ReadonlyArray<StreamEvent>,
  usageOf: UsageOf<Usage>
): Array<StreamPart<Usage>> =>
  events.flatMap((event) => reader.read(event)).flatMap((update) => toStreamParts(update, usageOf))
