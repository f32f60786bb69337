import type { Message } from "../Message.js"
import type * as Part from "../Part.js"
import { resultText } from "../request/toolText.js"
import { type Block, blocksOf, contentOf } from "./content.js"
import { countPdfPages } from "./pdf.js"

const MESSAGE_OVERHEAD = 4
const BLOCK_OVERHEAD = 3
const IMAGE_OR_PAGE = 3_000

const forBytes = (bytes: number): number => Math.ceil(bytes / 3)

/** One token for every three UTF-8 bytes. It is meant to run high, and no cost is ever based on it. */
export const estimateTokens = (text: string): number => forBytes(Buffer.byteLength(text))

export const sumBy = <A>(items: ReadonlyArray<A>, tokens: (item: A) => number): number =>
  items.reduce((sum, item) => sum + tokens(item), 0)

const inlineBytes = (url: string): Buffer | undefined => {
  const [head] = /^data:[^,]*,/i.exec(url) ?? []
  return head === undefined
    ? undefined
    : Buffer.from(url.slice(head.length), /;base64,$/i.test(head) ? "base64" : "utf8")
}

// Providers count what a file shows, which has little to do with its size, unless it is text.
const estimateFile = ({ url, mediaType }: Part.File): number => {
  const isText = /^text\//i.test(mediaType)
  const bytes = isText || /^application\/pdf/i.test(mediaType) ? inlineBytes(url) : undefined
  if (bytes === undefined) return IMAGE_OR_PAGE
  return isText ? forBytes(bytes.length) : IMAGE_OR_PAGE * Math.max(1, countPdfPages(bytes))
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
