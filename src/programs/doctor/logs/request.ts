// What the readers of all formats share.
import type * as Either from "effect/Either"
import { type Address, namesClaude } from "../../../schema/cache/address.js"
import { type Block, hasPoints, type Outline, tokensIn } from "../../../schema/cache/outline.js"
import { readBody } from "../../../schema/cache/read.js"
import { isJson, isObject, type Json, type JsonObject, parseJson } from "../../../schema/internal/json.js"
import { textOf } from "../../../schema/internal/wire.js"
import * as Usage from "../../../schema/Usage.js"
import type { ParsedEntry } from "../entry.js"

/** A request as a reader finds it. */
export interface Request extends Omit<ParsedEntry, "file" | "line"> {
  /** The same wherever the request is repeated. */
  readonly id?: string | undefined
  /** The log makes up a `conversation` for each request that has none, so it counts only if it occurs again. */
  readonly mayHaveNoConversation?: boolean | undefined
  /** The log states no cache counts for it, not even zeros. */
  readonly lacksCacheCounts?: boolean | undefined
}

/** The reason if a record is of no use, and `undefined` if it is about something other than a request to a cache. */
export type Read = Either.Either<Request | undefined, string>

export type Prompt = Pick<Request, "outline" | "texts" | "settings">

/** `NaN` unless it is an ISO time. `Date.parse` alone makes a date of nearly anything. */
export const timeOf = (value: Json | undefined): number => {
  const text = textOf(value)?.trim() ?? ""
  return /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN
}

export const notATime = (field: string): string => `Its "${field}" is not an ISO time, such as "2026-12-25T09:30:00Z".`

/** Logs often hold JSON as text. */
export const parsed = (value: Json | undefined): Json | undefined =>
  typeof value === "string" ? parseJson(value) : value

export const bodyOf = (value: Json | undefined): JsonObject | undefined => {
  const body = parsed(value)
  return isObject(body) && isJson(body) ? body : undefined
}

/** For a request of which the log has only usage. */
export const withoutPrompt = (address: Address): Prompt => ({
  outline: { version: 1, ...address, settings: {}, blocks: [] }
})

/** For a log that has no URL. */
export const addressFor = (provider: string | undefined, model: string): Address => ({
  protocol: namesClaude(model) ? "anthropic" : "openai-chat",
  provider,
  model
})

type Counts = Parameters<typeof Usage.make>[0]

/** The input should include the cache's share. If it is less than that share, it is Anthropic's count, which does not. */
export const inclusiveUsage = (counts: Counts): Usage.Usage | undefined => {
  const { inputTokens: stated, cacheReadTokens = 0, cacheWriteTokens = 0, cacheWrite1hTokens = 0 } = counts
  if (stated === undefined) return undefined
  const cached = cacheReadTokens + cacheWriteTokens
  const inputTokens = stated < cached ? stated + cached : stated
  if (inputTokens === 0) return undefined
  return Usage.make({ ...counts, inputTokens, cacheWrite1hTokens: Math.min(cacheWrite1hTokens, cacheWriteTokens) })
}

/** The index of the block that ends nearest to this share of the prompt. */
const blockAt = (blocks: ReadonlyArray<Block>, share: number): number => {
  let rest = share * tokensIn(blocks)
  const next = blocks.findIndex(({ tokens }) => (rest -= tokens) < -tokens / 2)
  return Math.max(0, (next < 0 ? blocks.length : next) - 1)
}

/** Claude reads and writes only up to a point, so its usage tells where the points stood. */
const withPointsOf = (usage: Usage.Usage, outline: Outline): Outline => {
  const { inputTokens, cacheReadTokens, cacheWriteTokens, cacheWrite1hTokens } = usage
  const { blocks, model } = outline
  if (!namesClaude(model) || hasPoints(outline)) return outline
  const ends = [cacheReadTokens, cacheReadTokens + cacheWriteTokens].filter((tokens) => tokens > 0)
  const marked = ends.map((tokens) => blockAt(blocks, tokens / inputTokens))
  const point = cacheWrite1hTokens > 0 && cacheWrite1hTokens === cacheWriteTokens ? "1h" : true
  return { ...outline, blocks: blocks.map((block, at) => (marked.includes(at) ? { ...block, point } : block)) }
}

/**
 * For a log that holds its own account of a prompt, and not the body that was sent. It may lack the cache points. It
 * may also be redacted or cut short, and less than half of a prompt says too little about the cache.
 */
export const retoldPrompt = (address: Address, body: JsonObject | undefined, usage: Usage.Usage): Prompt => {
  const reading = body && readBody(address, { ...body, model: address.model })
  if (reading === undefined || 2 * tokensIn(reading.outline.blocks) < usage.inputTokens) return withoutPrompt(address)
  return { ...reading, outline: withPointsOf(usage, reading.outline) }
}
