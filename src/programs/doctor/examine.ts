import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { Line } from "../../layers/stores/readLines.js"
import { makeCache } from "../../schema/cache/cache.js"
import { firstDifference } from "../../schema/cache/difference.js"
import { prefixesOf } from "../../schema/cache/prefixes.js"
import { rulesFor } from "../../schema/cache/rules.js"
import type { Snapshot } from "../../schema/catalog/snapshot.js"
import { SetupError } from "../../schema/ModelError.js"
import * as Catalog from "../../services/Catalog.js"
import { guardedPrice } from "../../services/internal/price.js"
import * as Pricing from "../../services/Pricing.js"
import { describeMiss } from "./advice.js"
import { costOfMiss, predictedUsage, type Price } from "./bill.js"
import { makePendingFindings } from "./doubts.js"
import { EXPECTED_LINE, type ParsedEntry, readEntry } from "./entry.js"
import { continues, makeRequestIndex } from "./history.js"
import { type AnalyzedRequest, findMiss, type Miss } from "./miss.js"
import type { Report } from "./report.js"
import { ReportBuilder } from "./tally.js"
import { isVolatileAt, readWithinBlock } from "./withinBlock.js"

const CACHE_CAPACITY = 40_000

/** A few variants of a prompt are a design. From this many on, something in it changes with each conversation. */
const UNSTABLE_EDITS = 4

const isEdit = ({ cause }: Miss): boolean => /^(tools|system|messages)Changed/.test(cause)

/** The earlier request just past the difference, and this one's end: whatever goes on from either is alive. */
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
    take: (given: Line): void => {
      const entry = readEntry(given)
      if (Either.isLeft(entry)) builder.skip(given.line, entry.left)
      else if (entry.right !== undefined) analyze(entry.right)
    },
    finish: (): Report => {
      pending.confirmAll()
      return builder.build()
    }
  }
}

const noRequestsError = (name: string, { skipped: [first] }: Report): SetupError => {
  const why = first === undefined ? "" : ` Line ${first.line}: ${first.reason}`
  return new SetupError({ message: `${name} has no usable request.${why} Each line should be ${EXPECTED_LINE}.` })
}

/** Reads a log in one pass. `name` stands for it in an error. */
export const analyzeLines = <E, R>(
  name: string,
  lines: Stream.Stream<Line, E, R>
): Effect.Effect<Report, SetupError | E, R> =>
  Effect.gen(function* () {
    const pricing = Option.getOrUndefined(yield* Effect.serviceOption(Pricing.Pricing))
    const { take, finish, warnings } = makeAnalyzer(yield* Catalog.current, pricing, yield* Clock.currentTimeMillis)
    yield* Stream.runForEachChunk(lines, (chunk) =>
      Effect.sync(() => {
        for (const line of chunk) take(line)
      })
    )
    yield* Effect.forEach(warnings, (message) => Effect.logWarning(message))
    const report = finish()
    return report.requests > 0 ? report : yield* noRequestsError(name, report)
  })
