import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { LRUCache } from "lru-cache"
import { makeCache, type Outcome } from "../../schema/cache/cache.js"
import { firstDifference, type Prefix, prefixesOf, rulesFor } from "../../schema/cache/rules.js"
import type { Snapshot } from "../../schema/catalog/offering.js"
import type { Cost } from "../../schema/Cost.js"
import { subtract } from "../../schema/spend/decimal.js"
import * as Usage from "../../schema/Usage.js"
import * as Catalog from "../../services/Catalog.js"
import { guardedPrice } from "../../services/internal/price.js"
import * as Pricing from "../../services/Pricing.js"
import type { LogItem, ParsedEntry } from "./entry.js"
import { type AnalyzedRequest, describeMiss, findMiss, type Miss, readWithinBlock } from "./miss.js"
import { type Finding, type Report, ReportBuilder } from "./report.js"
import { continues, makeRequestIndex } from "./requestIndex.js"

type Price = (usage: Usage.Usage) => Cost | undefined

/** The input usage that the provider would have reported. A request says nothing about output tokens. */
const predictedUsage = ({ inputTokens, readTokens, writeTokens, writeTokensByTtl }: Outcome): Usage.Usage =>
  Usage.make({
    inputTokens,
    cacheReadTokens: readTokens,
    cacheWriteTokens: writeTokens,
    cacheWrite1hTokens: writeTokensByTtl["1h"],
    cacheWrite12hTokens: writeTokensByTtl["12h"]
  })

/** The lost tokens come first in the prompt, so they were among the writes if there were any, the long ones first. */
const costOfMiss = (reported: Usage.Usage, lostTokens: number, price: Price): string | undefined => {
  // The miss is in the top-level counts, which iterations would replace, and it changes no fee.
  const { iterations: _, providerToolCalls: __, ...usage } = reported
  const paid = price(usage)
  const hit = price({
    ...usage,
    cacheReadTokens: usage.cacheReadTokens + lostTokens,
    cacheWriteTokens: Math.max(0, usage.cacheWriteTokens - lostTokens),
    cacheWrite1hTokens: Math.max(0, usage.cacheWrite1hTokens - lostTokens),
    cacheWrite12hTokens: Math.max(0, (usage.cacheWrite12hTokens ?? 0) - lostTokens)
  })
  return paid && hit && subtract(paid.total, hit.total)
}

const MAX_PENDING = 4000

/**
 * A request that only resembles an earlier one may be an accidental edit of it, or the start of another conversation
 * that caches well. Its finding waits until later lines show which.
 */
const makePendingFindings = (confirm: (finding: Finding) => void) => {
  const open = new Map<number, Finding>()
  const lines = new LRUCache<string, ReadonlyArray<number>>({ max: 2 * MAX_PENDING })
  return {
    /** The finding stands unless a later request goes on from one of these prefixes. */
    add: (finding: Finding, keys: ReadonlyArray<string>): void => {
      open.set(finding.line, finding)
      for (const key of keys) lines.set(key, [...(lines.get(key) ?? []).slice(-100), finding.line])
      if (open.size <= MAX_PENDING) return
      const oldest = open.values().next().value!
      open.delete(oldest.line)
      confirm(oldest)
    },
    dismissContinued: (prefixes: ReadonlyArray<Prefix>): void => {
      for (const { key } of prefixes.slice(0, -1)) {
        for (const line of lines.get(key) ?? []) open.delete(line)
        lines.delete(key)
      }
    },
    confirmAll: (): void => open.forEach((finding) => confirm(finding))
  }
}

const CACHE_CAPACITY = 40_000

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

/**
 * The prefixes whose reuse would clear this miss: the earlier request just past the difference, and this whole request.
 */
const continuationKeys = (
  { difference }: Miss,
  { relation, outcome }: AnalyzedRequest,
  catalog: Snapshot
): ReadonlyArray<string> => {
  const { outline } = relation!.earlier
  const diverged = prefixesOf(outline, rulesFor(catalog, outline)).find(
    ({ tokens }) => tokens > difference!.sharedTokens
  )
  return [diverged, outcome.prefixes.at(-1)].flatMap((prefix) => prefix?.key ?? [])
}

const makeAnalyzer = (catalog: Snapshot, pricing: Pricing.Service | undefined, now: number) => {
  const builder = new ReportBuilder()
  const cache = makeCache(CACHE_CAPACITY)
  const index = makeRequestIndex()
  const pending = makePendingFindings((finding) => builder.addFinding(finding))
  const warnings = new Set<string>()
  let time = 0

  const priceOf =
    ({ entry: { outline, at = now }, rules: { offering } }: AnalyzedRequest): Price =>
    (usage) => {
      const names = offering ?? { provider: outline.provider ?? "", providerModel: outline.model }
      const query = { providerName: names.provider, modelName: names.providerModel, usage, at }
      return guardedPrice(pricing, catalog, query, (message) => warnings.add(message))
    }

  const analyze = (entry: ParsedEntry): void => {
    const rules = rulesFor(catalog, entry.outline)
    const served = cache.serve(entry.outline, rules, (time = entry.at ?? time))
    const { relation, remember } = index.locate(entry, served)
    const difference = relation && firstDifference(relation.earlier.outline, entry.outline, rules)
    const outcome = readWithinBlock({ entry, rules, outcome: served, relation, difference }, index)
    const request = { entry, rules, outcome, relation, difference }
    const usage = entry.usage ?? predictedUsage(outcome)
    const price = priceOf(request)
    const isNew = relation === undefined ? !entry.outline.storedHistory : !continues(relation)
    builder.addRequest(entry.line, usage, entry.cost ?? price(usage))
    builder.estimatedRequests += Number(entry.usage === undefined)
    builder.undiagnosedRequests += Number(entry.outline.storedHistory === true)
    builder.conversations += Number(isNew)
    pending.dismissContinued(outcome.prefixes)

    const miss = findMiss(request)
    const edits = (relation?.earlier.edits ?? 0) + Number(isNew && miss !== undefined && isEdit(miss))
    if (miss !== undefined) {
      const finding = { ...describeMiss(miss, request, index), lostCost: costOfMiss(usage, miss.lostTokens, price) }
      const isVolatile =
        finding.offset !== undefined && isVolatileAt(entry.texts?.[miss.difference?.after ?? -1] ?? "", finding.offset)
      const isCertain =
        !isNew || miss.difference === undefined || isVolatile || (isEdit(miss) && edits >= UNSTABLE_EDITS)
      if (isCertain) builder.addFinding(finding)
      else pending.add(finding, continuationKeys(miss, request, catalog))
    }
    const { texts, ...kept } = entry
    remember({ ...kept, keptBlocks: outcome.keptBlocks, unkept: outcome.unkept, edits })
  }

  return {
    warnings,
    take: (item: LogItem): void => {
      if (Either.isLeft(item)) builder.skip(item.left.line, item.left.reason)
      else analyze(item.right)
    },
    finish: (): Report => {
      pending.confirmAll()
      return builder.build()
    }
  }
}

/** Takes the requests of a log in the order in which they were sent, in one pass. */
export const analyzeLog = <E, R>(items: Stream.Stream<LogItem, E, R>): Effect.Effect<Report, E, R> =>
  Effect.gen(function* () {
    const pricing = Option.getOrUndefined(yield* Effect.serviceOption(Pricing.Pricing))
    const { take, finish, warnings } = makeAnalyzer(yield* Catalog.current, pricing, yield* Clock.currentTimeMillis)
    yield* Stream.runForEachChunk(items, (chunk) =>
      Effect.sync(() => {
        for (const item of chunk) take(item)
      })
    )
    yield* Effect.forEach(warnings, (message) => Effect.logWarning(message))
    return finish()
  })
