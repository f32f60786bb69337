// Diagnoses the requests whose prompts, or digests of them, are in the log.
import { makeCache, type Outcome } from "../../schema/cache/cache.js"
import { tokensIn } from "../../schema/cache/outline.js"
import { firstDifference, prefixesOf, type Rules } from "../../schema/cache/rules.js"
import * as Usage from "../../schema/Usage.js"
import { describeMiss, historyRootOf, offsetOf } from "./describe.js"
import { type Diagnoser, noDebts } from "./diagnosis.js"
import type { ParsedEntry } from "./entry.js"
import { type AnalyzedRequest, findMisses, lapseOf, type Miss, readWithinBlock } from "./miss.js"
import { continues, makeRequestIndex, type RequestIndex } from "./requestIndex.js"
import { isReordering } from "./tools.js"

/** The input usage that the provider would have reported. A request says nothing about output tokens. */
const predictedUsage = ({ inputTokens, readTokens, writeTokens, writeTokensByTtl }: Outcome): Usage.Usage =>
  Usage.make({
    inputTokens,
    cacheReadTokens: readTokens,
    cacheWriteTokens: writeTokens,
    cacheWrite1hTokens: writeTokensByTtl["1h"],
    cacheWrite12hTokens: writeTokensByTtl["12h"]
  })

/** In blocks. */
export const CACHE_CAPACITY = 40_000

/** A few variants of a prompt may be deliberate. From this many on, the prompt is taken to be unstable. */
const UNSTABLE_EDITS = 4

const isEdit = ({ cause }: Miss): boolean => /^(tools|system|messages)Changed/.test(cause)

const VOLATILE = /\d{1,2}:\d\d(:\d\d(\.\d+)?)?|\d{4}-\d\d-\d\d|\d{10,}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/gi
const SEARCH_RADIUS = 40

/** Whether a time, a date or a UUID is at `offset`. A prompt that differs there is not a deliberate variant. */
const isVolatileAt = (text: string, offset: number): boolean => {
  const start = Math.max(0, offset - SEARCH_RADIUS)
  return [...text.slice(start, offset + SEARCH_RADIUS).matchAll(VOLATILE)].some(
    ({ index, 0: { length } }) => start + index <= offset && offset < start + index + length
  )
}

/** Whether nobody would make this change on purpose. */
const isAccident = ({ difference, earlier }: Miss, entry: ParsedEntry, index: RequestIndex): boolean => {
  if (difference === undefined) return false
  if (difference.cause === "toolsChanged" && isReordering(earlier!.outline, entry.outline)) return true
  const offset = offsetOf(difference, earlier!, entry, index)
  return offset !== undefined && isVolatileAt(entry.texts?.[difference.after ?? -1] ?? "", offset)
}

/** The prefixes whose reuse would clear this miss: the earlier request just past the difference, and this whole request. */
const continuationKeys = ({ difference, earlier }: Miss, outcome: Outcome): ReadonlyArray<string> => {
  const diverged = prefixesOf(earlier!.outline, earlier!.rules).find(({ tokens }) => tokens > difference!.sharedTokens)
  return [diverged, outcome.prefixes.at(-1)].flatMap((prefix) => prefix?.key ?? [])
}

/** In the provider's tokens, where the log has them. */
const historyOf = ({ entry, outcome, relation, difference }: AnalyzedRequest) => {
  if (relation === undefined || !continues(relation)) return { sharedTokens: 0, droppedTokens: 0 }
  const scale = (entry.usage?.inputTokens ?? outcome.inputTokens) / Math.max(1, outcome.inputTokens)
  const before = tokensIn(relation.earlier.outline.blocks)
  const isEdited = difference?.cause === "messagesChanged"
  const dropped = isEdited ? before - tokensIn(entry.outline.blocks, relation.overlap.last + 1) : 0
  return {
    sharedTokens: Math.round(scale * (difference?.sharedTokens ?? Math.min(before, outcome.inputTokens))),
    droppedTokens: Math.round(scale * dropped)
  }
}

export const fromPrompts = (): Diagnoser => {
  const cache = makeCache(CACHE_CAPACITY)
  const index = makeRequestIndex()
  let time = 0
  const serve = (entry: ParsedEntry, rules: Rules): Outcome =>
    cache.serve(entry.outline, rules, (time = entry.at ?? time))

  return {
    renew: (entry, rules) => {
      const outcome = serve(entry, rules)
      index.locate(entry, outcome).renew()
      return entry.usage ?? predictedUsage(outcome)
    },
    diagnose: (entry, rules) => {
      const served = serve(entry, rules)
      const { relation, remember } = index.locate(entry, served)
      const difference = relation && firstDifference(relation.earlier.outline, entry.outline, rules)
      const outcome = readWithinBlock({ entry, rules, outcome: served, relation, difference }, index)
      const request = { entry, rules, outcome, relation, difference }
      const previous = relation && continues(relation) ? relation.earlier : undefined

      const { misses, change } = findMisses(request, index, (miss) => isAccident(miss, entry, index))
      const isVariant = previous === undefined && change !== undefined
      const edits = (relation?.earlier.edits ?? 0) + Number(isVariant && isEdit(change))
      const isCertain = !isVariant || isAccident(change, entry, index) || (isEdit(change) && edits >= UNSTABLE_EDITS)

      const { texts, ...kept } = entry
      const { keptBlocks, unkept, prefixes } = outcome
      const debts = previous?.debts ?? noDebts()
      const historyRoot = previous && (historyRootOf(difference, previous, entry) ?? previous.historyRoot)
      const explained = misses.map((miss) => describeMiss(miss, request, index))
      remember({ ...kept, rules, keptBlocks, unkept, edits, debts, historyRoot, usedAt: entry.at })
      return {
        usage: entry.usage ?? predictedUsage(outcome),
        prefixes,
        previous,
        ...historyOf(request),
        historyRoot,
        isLate: previous !== undefined && lapseOf(previous, entry) !== undefined,
        misses: explained,
        clearedBy: isCertain ? undefined : continuationKeys(change, outcome),
        debts,
        relatedDebts: previous ? undefined : misses.at(-1)?.earlier?.debts
      }
    }
  }
}
