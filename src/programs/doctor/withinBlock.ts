// The cache model knows whole blocks. Where the log holds text, the doctor can see inside the one that differs.
import { type Outcome, STEP, ttlMillis } from "../../schema/cache/cache.js"
import { firstOffset } from "../../schema/cache/difference.js"
import { pointsOf } from "../../schema/cache/points.js"
import type { RequestIndex } from "./history.js"
import type { AnalyzedRequest } from "./miss.js"

/** An automatic cache reads up to the first token that differs, wherever that is. */
export const readWithinBlock = (
  { entry, rules, outcome, relation, difference }: AnalyzedRequest,
  index: RequestIndex
): Outcome => {
  if (rules.scheme !== "automatic" || relation === undefined) return outcome
  const { outline, at } = relation.earlier
  const { before, after, sharedTokens = 0 } = difference ?? {}
  if (before === undefined || after === undefined) return outcome
  const [old, text] = [index.textOf(outline.blocks[before]!), entry.texts?.[after]]
  const ttl = pointsOf(outline, rules).writes.at(-1)?.ttl
  if (!old || !text || ttl === undefined || (entry.at ?? 0) - (at ?? Infinity) >= ttlMillis(ttl)) return outcome
  const share = (firstOffset(old, text) ?? 0) / text.length
  const matched = sharedTokens + Math.floor(share * entry.outline.blocks[after]!.tokens)
  const readTokens = matched - (matched % STEP)
  return readTokens >= rules.minTokens && readTokens > outcome.readTokens ? { ...outcome, readTokens } : outcome
}

const VOLATILE = /\d{1,2}:\d\d(:\d\d(\.\d+)?)?|\d{4}-\d\d-\d\d|\d{10,}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi
const REACH = 40

/** Whether a time, a date or a UUID stands there. A prompt that differs in one is no second design. */
export const isVolatileAt = (text: string, offset: number): boolean => {
  const start = Math.max(0, offset - REACH)
  return [...text.slice(start, offset + REACH).matchAll(VOLATILE)].some(
    ({ index, 0: { length } }) => start + index <= offset && offset < start + index + length
  )
}
