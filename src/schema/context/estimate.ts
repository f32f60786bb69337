import { inflateSync } from "node:zlib"
import { readDataUrl, roughBytes } from "../internal/dataUrl.js"
import type { Message } from "../Message.js"
import type { ModelRequest } from "../ModelRequest.js"
import * as Part from "../Part.js"
import { splitInstructions } from "../request/instructions.js"
import { describePart } from "../request/providerParts.js"
import { resultText } from "../request/toolText.js"

/** A part that the model sees. */
type Block = Exclude<Part.Part, Part.CachePoint>

export const blocksOf = ({ parts }: Message): ReadonlyArray<Block> => parts.filter((part) => part.type !== "cachePoint")

const FIELDS: Record<Block["type"], object> = {
  text: Part.Text.fields,
  file: Part.File.fields,
  thinking: Part.Thinking.fields,
  toolCall: Part.ToolCall.fields,
  invalidToolCall: Part.InvalidToolCall.fields,
  toolResult: Part.ToolResult.fields,
  providerToolCall: Part.ProviderToolCall.fields,
  providerToolResult: Part.ProviderToolResult.fields,
  retryPrompt: Part.RetryPrompt.fields,
  opaque: Part.Opaque.fields
}

/** Without the ids, timestamps and other fields that an application keeps on a stored part. */
export const contentOf = (block: Block): object =>
  Object.fromEntries(Object.entries(block).filter(([name]) => Object.hasOwn(FIELDS[block.type], name)))

/** A system message further on counts as conversation, so that adding one keeps the anchors before it valid. */
export const splitSystem = (
  request: ModelRequest
): { readonly system: string; readonly conversation: ReadonlyArray<Message> } => {
  const { messages } = request
  const first = messages.findIndex(({ role }) => role !== "system")
  const start = first === -1 ? messages.length : first
  const stored = messages
    .slice(0, start)
    .flatMap(({ parts }) => parts.flatMap((part) => (part.type === "text" ? part.text : [])))
  const { fixed, dynamic } = splitInstructions(request)
  return { system: [...stored, ...fixed, ...dynamic].join("\n\n"), conversation: messages.slice(start) }
}

/** Object streams hold no page content, so real files stay far below this. It bounds the work on a crafted one. */
const MAX_UNPACKED_BYTES = 16 * 1024 * 1024

const pagesIn = (text: string): number => text.match(/\/Type\s{0,8}\/Page\b/g)?.length ?? 0

const unpack = (packed: string, maxOutputLength: number): string | undefined => {
  try {
    return inflateSync(Buffer.from(packed, "latin1"), { maxOutputLength }).toString("latin1")
  } catch {
    return undefined
  }
}

/** Counts page objects, also those in compressed object streams. It finds none in a file that it cannot read. */
const countPdfPages = (bytes: Buffer): number => {
  const text = bytes.toString("latin1")
  let pages = pagesIn(text)
  let bytesLeft = MAX_UNPACKED_BYTES
  for (const object of text.split("endstream")) {
    const streamStart = />>\s{0,8}stream\r?\n/.exec(object)
    if (streamStart === null || !object.slice(0, streamStart.index).includes("/ObjStm")) continue
    const unpacked = unpack(object.slice(streamStart.index + streamStart[0].length), bytesLeft)
    if (unpacked === undefined) break
    pages += pagesIn(unpacked)
    bytesLeft -= unpacked.length
  }
  return pages
}

const MESSAGE_OVERHEAD = 4
const BLOCK_OVERHEAD = 3
const IMAGE_OR_PAGE = 3_000

const forBytes = (bytes: number): number => Math.ceil(bytes / 3)

/** One token for every three UTF-8 bytes. It is meant to run high, and no cost is ever based on it. */
export const estimateTokens = (text: string): number => forBytes(Buffer.byteLength(text))

export const sumBy = <A>(items: ReadonlyArray<A>, tokens: (item: A) => number): number =>
  items.reduce((sum, item) => sum + tokens(item), 0)

const inlineBytes = (url: string): Buffer | undefined => {
  const data = readDataUrl(url)
  return data && roughBytes(data)
}

interface FileSize {
  readonly kind: "text" | "pdf" | "image" | "other"
  /** Zero for a file that is given by its address, and for an image. */
  readonly bytes: number
  readonly pages: number
}

const KINDS = [
  ["text", /^text\//i],
  ["pdf", /^application\/pdf/i],
  ["image", /^image\//i]
] as const

const sizes = new WeakMap<Part.File, FileSize>()

export const sizeOfFile = (file: Part.File): FileSize => {
  if (!sizes.has(file)) {
    const kind = KINDS.find(([, type]) => type.test(file.mediaType))?.[0] ?? "other"
    const bytes = kind === "image" ? undefined : inlineBytes(file.url)
    sizes.set(file, { kind, bytes: bytes?.length ?? 0, pages: bytes && kind === "pdf" ? countPdfPages(bytes) : 0 })
  }
  return sizes.get(file)!
}

// Providers count what a file shows, which has little to do with its size, unless it is text.
const estimateFile = (file: Part.File): number => {
  const { kind, bytes, pages } = sizeOfFile(file)
  return kind === "text" && bytes > 0 ? forBytes(bytes) : IMAGE_OR_PAGE * Math.max(1, pages)
}

const estimateContent = (block: Block): number => {
  switch (block.type) {
    case "text":
      return estimateTokens(block.text)
    case "retryPrompt":
      return estimateTokens((block.toolCallId ?? "") + block.text)
    case "toolCall":
      return estimateTokens(block.name + block.id) + estimateTokens(JSON.stringify(block.arguments))
    case "invalidToolCall":
      return estimateTokens(block.name + block.id) + estimateTokens(block.raw)
    case "toolResult":
      return estimateTokens(block.toolCallId + resultText(block)) + sumBy(block.files ?? [], estimateFile)
    case "file":
      return estimateFile(block)
    case "providerToolCall":
    case "providerToolResult":
      // Its provider reads the one, and any other model the other.
      return Math.max(estimateTokens(JSON.stringify(block.providerData ?? {})), estimateTokens(describePart(block)))
    case "thinking":
    case "opaque":
      return estimateTokens(JSON.stringify(contentOf(block)))
  }
}

/** The blocks, counted as one message. */
export const estimateBlocks = (blocks: ReadonlyArray<Block>): number =>
  MESSAGE_OVERHEAD + sumBy(blocks, (block) => BLOCK_OVERHEAD + estimateContent(block))

/** History is resent on every turn, and messages are immutable, so each is read once. */
const estimates = new WeakMap<Message, number>()

export const estimateMessage = (message: Message): number => {
  let tokens = estimates.get(message)
  if (tokens === undefined) estimates.set(message, (tokens = estimateBlocks(blocksOf(message))))
  return tokens
}

export const estimateRequest = (request: ModelRequest): number => {
  const { system, conversation } = splitSystem(request)
  const tools = request.tools?.length ? estimateTokens(JSON.stringify(request.tools)) : 0
  return estimateTokens(system) + tools + sumBy(conversation, estimateMessage)
}
