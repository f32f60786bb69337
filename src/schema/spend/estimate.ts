// Fair figures, to choose a route by and to charge for a reply that came with no count. Context measuring has its own,
// which are meant to run high.
import { estimateRequest, sizeOfFile, sumBy } from "../context/estimate.js"
import type { ModelProfile } from "../ModelProfile.js"
import type { ModelRequest } from "../ModelRequest.js"
import type { File, Part } from "../Part.js"
import * as Usage from "../Usage.js"

const BYTES_PER_TOKEN = 4

const IMAGE_TOKENS = 1_000
const PAGE_TOKENS = 1_500
/** For a PDF whose pages cannot be counted. */
const PAGE_BYTES = 50_000
/** About what a second of compressed audio or video takes, over the tokens that it is billed as. */
const MEDIA_BYTES_PER_TOKEN = 500

type FileTokens = (file: File) => number

const billedTokens: FileTokens = (file) => {
  const { kind, bytes, pages } = sizeOfFile(file)
  if (kind === "pdf") return PAGE_TOKENS * (pages || Math.ceil(bytes / PAGE_BYTES) || 1)
  if (kind === "text" && bytes > 0) return bytes / BYTES_PER_TOKEN
  return Math.max(IMAGE_TOKENS, bytes / MEDIA_BYTES_PER_TOKEN)
}

/** The least that providers count for a file, so that no route is ruled out that could take it. */
export const leastTokens: FileTokens = () => 85

const bytesOf = (value: unknown = ""): number =>
  Buffer.byteLength(typeof value === "string" ? value : JSON.stringify(value))

const partBytes = (part: Part, fileTokens: FileTokens): number => {
  switch (part.type) {
    case "text":
    case "thinking":
    case "retryPrompt":
      return bytesOf(part.text)
    case "file":
      return fileTokens(part) * BYTES_PER_TOKEN
    case "toolCall":
    case "providerToolCall":
      return bytesOf(part.arguments)
    case "invalidToolCall":
      return bytesOf(part.raw)
    case "toolResult":
      return bytesOf(part.content) + sumBy(part.files ?? [], fileTokens) * BYTES_PER_TOKEN
    default:
      return 0
  }
}

export const bytesOfParts = (parts: ReadonlyArray<Part>): number => sumBy(parts, (it) => partBytes(it, billedTokens))

const toTokens = (bytes: number): number => Math.ceil(bytes / BYTES_PER_TOKEN)

/** Earlier reasoning is left out, as providers mostly strip it. What their tools found is input, and never output. */
const inputBytes = (part: Part, fileTokens: FileTokens): number => {
  if (part.type === "providerToolResult") return Math.max(bytesOf(part.providerData), bytesOf(part.output))
  return part.type === "thinking" ? 0 : partBytes(part, fileTokens)
}

export const estimateInput = (
  { messages, instructions, tools, output }: ModelRequest,
  fileTokens: FileTokens = billedTokens
): number =>
  toTokens(sumBy(messages, ({ parts }) => sumBy<Part>(parts, (it) => inputBytes(it, fileTokens)))) +
  toTokens(bytesOf(instructions) + bytesOf(tools) + bytesOf(output?.schema))

/** A renewal is sent only for a prompt that is in the cache. */
const likelyInput = ({ context }: ModelRequest, inputTokens: number): Partial<Usage.Usage> =>
  context?.renewal ? { inputTokens, cacheReadTokens: inputTokens } : { inputTokens }

/** Completes the counts that the provider had `reported`, from the request and the bytes that the model wrote. */
export const estimateUsage = (reported: Usage.Usage, request: ModelRequest, outputBytes: number): Usage.Usage =>
  Usage.make({
    ...reported,
    requests: 1,
    ...(reported.inputTokens === 0 && likelyInput(request, estimateInput(request))),
    outputTokens: Math.max(reported.outputTokens, toTokens(outputBytes))
  })

/** For a model of which nothing is known. */
const ASSUMED_LIMIT = 128_000

/** The output that is assumed of a model that has not replied yet. */
const USUAL_REPLY = 500

/** For a reply that nobody will see. */
export const likelyOutput = (limit: number, lastOutput = USUAL_REPLY): number => Math.min(lastOutput, limit)

export const mostOutput = (maxTokens: number | undefined, { maxOutputTokens, contextWindow }: ModelProfile): number =>
  maxTokens ?? maxOutputTokens ?? contextWindow ?? ASSUMED_LIMIT

/** What an attempt may use, before it is sent. */
export interface Forecast {
  readonly most: Usage.Usage
  /** What is charged if nothing more is ever heard of it. */
  readonly likely: Usage.Usage
}

/** A document that is given by its address may be of any length, and so may what a recording is billed as. */
const isOpenEnded = (file: File): boolean => {
  const { kind, bytes } = sizeOfFile(file)
  return kind === "other" || (kind !== "image" && bytes === 0)
}

export const filesOf = (part: Part): ReadonlyArray<File> =>
  part.type === "file" ? [part] : part.type === "toolResult" ? (part.files ?? []) : []

/** Input that cannot be measured may fill the window. At most, all input is written to the cache. */
export const forecast = (
  request: ModelRequest,
  { maxInputTokens, contextWindow }: ModelProfile,
  outputTokens: number,
  { lastOutput, hasHiddenInput = false }: { lastOutput?: number | undefined; hasHiddenInput?: boolean } = {}
): Forecast => {
  const isOpen =
    hasHiddenInput || request.messages.some(({ parts }) => parts.some((it) => filesOf(it).some(isOpenEnded)))
  const fair = estimateInput(request)
  // The context's estimate leaves out the output's schema, and takes a file that it cannot read for one page.
  const measured = Math.max(estimateRequest(request), fair)
  const inputTokens = isOpen ? Math.max(measured, maxInputTokens ?? contextWindow ?? ASSUMED_LIMIT) : measured
  return {
    most: Usage.make({ inputTokens, cacheWriteTokens: inputTokens, outputTokens }),
    likely: Usage.make({ outputTokens: likelyOutput(outputTokens, lastOutput), ...likelyInput(request, fair) })
  }
}
