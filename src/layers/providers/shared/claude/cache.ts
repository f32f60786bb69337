// Claude's rules on cache points, which hold at Anthropic and for every model on Bedrock.
import * as Arr from "effect/Array"
import { isList, isObject, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, objectOf, objectsOf } from "../../../../schema/internal/wire.js"
import type { Point } from "../protocol.js"
import type { Report } from "../request/report.js"

export const SLOTS = 4

/** A cache point in a final body. */
export interface Slot {
  /** As in `messages[2].content[1]`. */
  readonly position: string
  readonly ttl: Json
}

/** How many of the oldest message points have to go. The `fixed` ones always stay. */
export const countOverLimit = (
  host: string,
  fixed: ReadonlyArray<Slot>,
  inMessages: ReadonlyArray<Slot>,
  report: Report
): number => {
  const free = SLOTS - fixed.length
  if (free < 0) {
    report.reject(
      "tooManyCachePoints",
      `${host} takes ${SLOTS} cache points, and there are ${fixed.length} outside the messages: ${fixed.map(({ position }) => position).join(", ")}. Remove ${-free} of them.`
    )
  }
  const dropped = inMessages.slice(0, Math.max(0, inMessages.length - free))
  for (const { position } of dropped)
    report.cachePointDropped("limit", position, `${host} takes ${SLOTS}, and newer ones win`)
  return dropped.length
}

export const checkLifetimeOrder = (host: string, ordered: ReadonlyArray<Slot>, report: Report): void => {
  const short = ordered.findIndex(({ ttl }) => ttl === "5m")
  const late = short < 0 ? undefined : ordered.slice(short).find(({ ttl }) => ttl === "1h")
  if (late === undefined) return
  report.reject(
    "cacheTtlOrder",
    `The 1h cache point at ${late.position} comes after the 5m point at ${ordered[short]!.position}, and ${host} takes longer lifetimes first (tools, system, messages). Make the earlier point "1h" or the later one "5m".`
  )
}

const CACHEABLE_BLOCKS: ReadonlySet<unknown> = new Set([
  ...["text", "image", "document", "tool_use", "tool_result"],
  // Chat Completions has its own names for images and documents.
  ...["image_url", "file"]
])

export const isCacheable = (block: JsonObject): boolean => CACHEABLE_BLOCKS.has(block.type)

/** Messages are merged and moved on the way, so a place in the body would tell the caller little. */
const origins = new WeakMap<JsonObject, string>()

/** Where the caller asked for a mark. One from `extraBody` has no origin. */
export const originOf = (mark: Json | undefined): string | undefined => origins.get(objectOf(mark))

/** The value of a `cache_control` field. */
export const cacheControl = ({ ttl, position }: Point): JsonObject => {
  const mark = { type: "ephemeral", ttl }
  origins.set(mark, position)
  return mark
}

interface Mark extends Slot {
  readonly block: JsonObject
}

const markAt = (path: string, block: JsonObject): Mark => ({
  block,
  position: originOf(block.cache_control) ?? `extraBody${path}.cache_control`,
  ttl: objectOf(block.cache_control).ttl ?? "5m"
})

/** In the order of the prompt, which puts the content of a block before the block's own mark. */
const marksIn = (blocks: Json | undefined, path: string, found: Array<Mark> = []): Array<Mark> => {
  if (!isList(blocks)) return found
  blocks.forEach((block, at) => {
    if (!isObject(block)) return
    if (isList(block.content)) marksIn(block.content, `${path}[${at}].content`, found)
    if (isPresent(block.cache_control)) found.push(markAt(`${path}[${at}]`, block))
  })
  return found
}

/** Takes `count` marks off after the first `skip`, on copies: the body may share objects with `extraBody`. */
const unmark = (messages: Json | undefined, skip: number, count: number): Json | undefined => {
  let seen = 0
  const visit = (block: Json): Json => {
    if (seen >= skip + count || !isObject(block)) return block
    const visited = isList(block.content) ? { ...block, content: block.content.map(visit) } : block
    if (!isPresent(block.cache_control)) return visited
    seen++
    return seen > skip && seen <= skip + count ? { ...visited, cache_control: undefined } : visited
  }
  return isList(messages) ? messages.map(visit) : messages
}

/** Chat Completions has no system field: its system prompt is the messages that open the list. */
const systemMessages = ({ messages }: JsonObject): ReadonlyArray<JsonObject> =>
  Arr.takeWhile(objectsOf(messages), ({ role }) => role === "system")

const finalCacheableBlock = ({ messages, system, tools }: JsonObject): JsonObject | undefined => {
  // Plain string content is a text block with no mark.
  const lastIn = (content: Json | undefined): JsonObject | undefined =>
    typeof content === "string" ? {} : objectsOf(content).findLast(isCacheable)
  const message = objectsOf(messages).findLast(({ content }) => lastIn(content) !== undefined)
  return lastIn(message?.content) ?? lastIn(system) ?? objectsOf(tools).at(-1)
}

const checkForm = ({ block, position, ttl }: Mark, report: Report): void => {
  if (objectOf(block.cache_control).type === "ephemeral" && (ttl === "5m" || ttl === "1h")) return
  report.reject(
    "invalidCacheControl",
    `The cache mark at ${position} is not valid. Its type must be "ephemeral", and its ttl "5m" or "1h".`
  )
}

const checkAutomatic = (automatic: Mark, marks: ReadonlyArray<Mark>, report: Report): void => {
  const finalBlock = finalCacheableBlock(automatic.block)
  const final = marks.findLast(({ block }) => block === finalBlock)
  if (final === undefined || final.ttl === automatic.ttl) return
  report.reject(
    "cacheTtlConflict",
    `Automatic caching (${automatic.position}) marks the last block with one lifetime, and the cache point at ${final.position} marks it with another. Give both the same ttl, or remove one.`
  )
}

/**
 * Trims the oldest message points to fit the slots, then rejects any layout that Anthropic would. It takes the final
 * body, because `extraBody` can add or replace marks.
 */
export const fitCacheLayout = (body: JsonObject, report: Report): JsonObject => {
  const automatic = isPresent(body.cache_control) ? [markAt("", body)] : []
  const inSystemMessages = marksIn(systemMessages(body), ".messages")
  const fixed = [...marksIn(body.tools, ".tools"), ...marksIn(body.system, ".system"), ...inSystemMessages]
  const inMessages = marksIn(body.messages, ".messages").slice(inSystemMessages.length)
  for (const mark of [...fixed, ...inMessages, ...automatic]) checkForm(mark, report)

  const over = countOverLimit("Anthropic", [...fixed, ...automatic], inMessages, report)
  const kept = [...fixed, ...inMessages.slice(over)]
  for (const mark of automatic) checkAutomatic(mark, kept, report)
  checkLifetimeOrder("Anthropic", [...kept, ...automatic], report)
  return over === 0 ? body : { ...body, messages: unmark(body.messages, inSystemMessages.length, over) }
}
