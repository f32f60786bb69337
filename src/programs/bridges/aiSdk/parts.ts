// A reply as the AI SDK's content and stream parts.
import type {
  LanguageModelV4Content,
  LanguageModelV4FinishReason,
  LanguageModelV4GenerateResult,
  LanguageModelV4Source,
  LanguageModelV4StreamPart,
  LanguageModelV4Text,
  SharedV4ProviderMetadata,
  SharedV4Warning
} from "@ai-sdk/provider"
import { parseJson } from "../../../schema/internal/json.js"
import { objectOf, textOf } from "../../../schema/internal/wire.js"
import type { Diagnostic, FinishReason, ModelResponse } from "../../../schema/ModelResponse.js"
import type * as Part from "../../../schema/Part.js"
import type { ProviderPart } from "../../../schema/request/providerParts.js"
import { plain } from "../marks.js"
import { base64Of, countsOf, type Piece, type Prose, type Source, sourceOf, summaryOf } from "../reply/pieces.js"
import type { Update } from "../reply/reader.js"

const under = (heddle: object): { providerMetadata: SharedV4ProviderMetadata } => ({
  providerMetadata: { heddle: plain(heddle) }
})

const toSource = (source: Source): LanguageModelV4Source => plain(source) as LanguageModelV4Source

const citationsOf = ({ kind, citations }: Prose): Pick<LanguageModelV4Text, "citations"> => {
  if (kind !== "text" || citations === undefined) return {}
  return {
    citations: citations.map((citation) => ({
      source: toSource(sourceOf(citation)),
      startIndex: citation.start,
      endIndex: citation.end,
      ...(citation.citedText !== undefined && { citedText: citation.citedText })
    }))
  }
}

/** The SDK runs whatever parses, and takes no text for `{}`. A call that must not be run gets text that does not. */
const inputOf = (call: Part.ToolCall | Part.InvalidToolCall): string => {
  if (call.type === "toolCall") return JSON.stringify(call.arguments)
  return call.raw.trim() === "" || parseJson(call.raw) !== undefined ? `${call.error} ${call.raw}` : call.raw
}

/** Gives the name under which the work of a provider's tool is shown. */
export type ToolNamer = (name: string) => string

type Shared = LanguageModelV4Content & LanguageModelV4StreamPart

const toProviderTool = (part: ProviderPart, toolName: string): Shared & { type: "tool-call" | "tool-result" } => {
  const common = { toolName, dynamic: true }
  if (part.type === "providerToolCall")
    return {
      type: "tool-call",
      ...common,
      toolCallId: part.id,
      input: JSON.stringify(part.arguments),
      providerExecuted: true
    }
  const { toolCallId, sources, output, tools, fileIds, error } = part
  const result = plain({ sources, output, tools, fileIds, error })
  return { type: "tool-result", ...common, toolCallId, result, isError: error !== undefined }
}

const toShared = (piece: Exclude<Piece, Prose>, nameOf: ToolNamer): Shared => {
  switch (piece.type) {
    case "call": {
      const { part, mark } = piece
      return { type: "tool-call", toolCallId: part.id, toolName: part.name, input: inputOf(part), ...under(mark) }
    }
    case "providerTool":
      return { ...toProviderTool(piece.part, nameOf(piece.part.name)), ...under(piece.mark) }
    case "file": {
      const { part, mark } = piece
      const bytes = base64Of(part)
      const data =
        bytes === undefined
          ? ({ type: "url", url: new URL(part.url) } as const)
          : ({ type: "data", data: bytes } as const)
      return { type: "file", mediaType: part.mediaType, data, ...under(mark) }
    }
    case "source": {
      const { citation, ...source } = piece
      return { ...toSource(source), ...(citation && under({ citation })) }
    }
  }
}

/** A piece of a whole reply. */
export const toContent = (piece: Piece, nameOf: ToolNamer): LanguageModelV4Content =>
  piece.type === "prose"
    ? { type: piece.kind, text: piece.text, ...citationsOf(piece), ...under(piece.mark) }
    : toShared(piece, nameOf)

const REASONS: Record<FinishReason, LanguageModelV4FinishReason["unified"]> = {
  stop: "stop",
  length: "length",
  toolCalls: "tool-calls",
  contentFilter: "content-filter",
  paused: "other",
  malformed: "error",
  unknown: "other"
}

/** Why the reply ended, and what it used and cost. */
export const toEnding = (
  response: ModelResponse
): Pick<LanguageModelV4GenerateResult, "finishReason" | "usage"> & { providerMetadata: SharedV4ProviderMetadata } => {
  const {
    inputTokens: { uncached: noCache, ...input },
    outputTokens
  } = countsOf(response)
  return {
    finishReason: { unified: REASONS[response.finishReason], raw: response.rawStopReason },
    usage: { inputTokens: { ...input, noCache }, outputTokens },
    providerMetadata: { heddle: summaryOf(response) }
  }
}

/** Which reply it is, and from which model. */
export const identify = ({ id, modelName }: ModelResponse): { id?: string; modelId: string } => ({
  ...(id !== undefined && { id }),
  modelId: modelName
})

/** A diagnostic as the SDK logs it. */
export const toWarning = ({ kind, message, data }: Diagnostic): SharedV4Warning => {
  const { option, setting } = objectOf(data)
  const feature = textOf(option ?? setting) ?? kind
  return {
    type: kind === "optionIgnored" || kind === "settingDropped" ? "unsupported" : "compatibility",
    feature,
    details: message
  }
}

/** What a stream says of one update. */
export const toStreamParts = (update: Update, nameOf: ToolNamer): ReadonlyArray<LanguageModelV4StreamPart> => {
  switch (update.type) {
    case "finish":
      return [
        { type: "response-metadata", ...identify(update.response) },
        { type: "finish", ...toEnding(update.response) }
      ]
    case "callStart":
      return [{ type: "tool-input-start", id: update.id, toolName: update.name }]
    case "callDelta":
      return [{ ...update, type: "tool-input-delta" }]
    case "callEnd":
      return [{ ...update, type: "tool-input-end" }]
    case "start":
      return [{ type: `${update.kind}-start`, id: update.id }]
    case "delta":
      return [{ type: `${update.kind}-delta`, id: update.id, delta: update.delta }]
    case "prose":
      return [{ type: `${update.kind}-end`, id: update.id, ...citationsOf(update), ...under(update.mark) }]
    default:
      return [toShared(update, nameOf)]
  }
}
