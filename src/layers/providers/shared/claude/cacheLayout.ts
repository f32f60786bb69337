// The rules on cache points are checked on the final body, because `extraBody` can add or replace marks.
import * as Arr from "effect/Array"
import { isList, isObject, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, objectOf, objectsOf } from "../../../../schema/internal/wire.js"
import type { Report } from "../request/report.js"
import { isCacheable, originOf } from "./cacheControl.js"
import { checkLifetimeOrder, countOverLimit, type Slot } from "./cacheSlots.js"

type Path = ReadonlyArray<string | number>

interface Mark {
  readonly path: Path
  readonly block: JsonObject
}

const spell = ({ path, block }: Mark): string =>
  originOf(block.cache_control) ??
  `extraBody${[...path, "cache_control"].map((key) => (typeof key === "number" ? `[${key}]` : `.${key}`)).join("")}`

const ttlOf = ({ block }: Mark): Json => objectOf(block.cache_control).ttl ?? "5m"

const slotOf = (mark: Mark): Slot => ({ position: spell(mark), ttl: ttlOf(mark) })

/** In the order of the prompt, which puts the content of a block before the block's own mark. */
const marksIn = (blocks: Json | undefined, path: Path, found: Array<Mark> = []): Array<Mark> => {
  if (!isList(blocks)) return found
  blocks.forEach((block, at) => {
    if (!isObject(block)) return
    if (isList(block.content)) marksIn(block.content, [...path, at, "content"], found)
    if (isPresent(block.cache_control)) found.push({ path: [...path, at], block })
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

const checkForm = (mark: Mark, report: Report): void => {
  if (objectOf(mark.block.cache_control).type === "ephemeral" && (ttlOf(mark) === "5m" || ttlOf(mark) === "1h")) return
  report.reject(
    "invalidCacheControl",
    `The cache mark at ${spell(mark)} is not valid. Its type must be "ephemeral", and its ttl "5m" or "1h".`
  )
}

const checkLifetimes = (
  marks: ReadonlyArray<Mark>,
  automatic: Mark | undefined,
  body: JsonObject,
  report: Report
): void => {
  const finalBlock = finalCacheableBlock(body)
  const final = marks.findLast(({ block }) => block === finalBlock)
  if (automatic !== undefined && final !== undefined && ttlOf(final) !== ttlOf(automatic)) {
    report.reject(
      "cacheTtlConflict",
      `Automatic caching (${spell(automatic)}) marks the last block with one lifetime, and the cache point at ${spell(final)} marks it with another. Give both the same ttl, or remove one.`
    )
  }
  const ordered = automatic === undefined ? marks : [...marks, automatic]
  checkLifetimeOrder("Anthropic", ordered.map(slotOf), report)
}

/** Trims the oldest message points to fit the slots, then rejects any layout that Anthropic would. */
export const fitCacheLayout = (body: JsonObject, report: Report): JsonObject => {
  const automatic = isPresent(body.cache_control) ? { path: [], block: body } : undefined
  const opening = marksIn(systemMessages(body), ["messages"])
  const fixed = [...marksIn(body.tools, ["tools"]), ...marksIn(body.system, ["system"]), ...opening]
  const inMessages = marksIn(body.messages, ["messages"]).slice(opening.length)
  for (const mark of [...fixed, ...inMessages, ...(automatic ? [automatic] : [])]) checkForm(mark, report)

  const kept = automatic === undefined ? fixed : [...fixed, automatic]
  const over = countOverLimit("Anthropic", kept.map(slotOf), inMessages.map(slotOf), report)
  checkLifetimes([...fixed, ...inMessages.slice(over)], automatic, body, report)
  return over === 0 ? body : { ...body, messages: unmark(body.messages, opening.length, over) }
}
