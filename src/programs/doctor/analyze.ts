import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { type Rules, rulesFor } from "../../schema/cache/rules.js"
import type { Snapshot } from "../../schema/catalog/offering.js"
import type { Cost } from "../../schema/Cost.js"
import type { Usage } from "../../schema/Usage.js"
import * as Catalog from "../../services/Catalog.js"
import { guardedPrice } from "../../services/internal/price.js"
import * as Pricing from "../../services/Pricing.js"
import { type Explained, FIXES, usualTtl } from "./diagnosis.js"
import type { LogItem, ParsedEntry } from "./entry.js"
import { fromPrompts } from "./fromPrompts.js"
import { fromUsage } from "./fromUsage.js"
import { type CostOfFix, longerLifetime, type Price, priceMisses, savedByRead } from "./loss.js"
import { makePending } from "./pending.js"
import type { Finding, Report } from "./report.js"
import { type Found, ReportBuilder } from "./reportBuilder.js"
import { type ReplayCounts, replayWithAutopilot } from "./withAutopilot.js"

const findingOf = (
  { file, line, owner }: ParsedEntry,
  { cause, earlier, mend = FIXES[cause], root, idleMillis, ...details }: Explained,
  lostCost: string | undefined
): Finding => ({
  file,
  line,
  owner,
  cause,
  ...details,
  lostCost,
  earlierLine: earlier?.line,
  earlierFile: earlier?.file,
  mend
})

/** What is told of each request. `P` is whatever it places a request by. */
export interface Sink<P> {
  readonly addRequest: (entry: ParsedEntry, usage: Usage, cost: Cost | undefined, isFirstTurn: boolean) => P
  readonly addRenewal?: ReportBuilder["addRenewal"]
  readonly addLongerLifetime?: ReportBuilder["addLongerLifetime"]
  readonly addFinding: (found: Found<P>) => void
  readonly addCostOfFix: (owner: string | undefined, cost: CostOfFix, position: P) => void
  /** What the autopilot would have added to a request's price, or taken off it. */
  readonly addReplayed: (position: P, withKeepWarm: boolean, extra: string) => void
}

export interface Analyzer {
  readonly analyze: (entry: ParsedEntry) => void
  /** Takes it that all requests until `time` have come. Misses that have been in doubt for `doubtMillis` then stand. */
  readonly advance: (time: number, doubtMillis: number) => void
  /** How many requests the autopilot has a say in. */
  readonly replayed: ReplayCounts
  readonly warnings: ReadonlySet<string>
}

/** `now` is the time of the prices for a request that has none of its own. */
export const makeAnalyzer = <P>(
  sink: Sink<P>,
  catalog: Snapshot,
  pricing: Pricing.Service | undefined,
  now: number
): Analyzer => {
  const [prompts, usageAlone] = [fromPrompts(), fromUsage()]
  const confirm = (found: Found<P>): void => sink.addFinding(found)
  const pending = makePending(confirm)
  const replay = replayWithAutopilot<P>((...replayed) => sink.addReplayed(...replayed))
  const firstTurns = new WeakMap<ParsedEntry, P>()
  const warnings = new Set<string>()

  const priceOf =
    ({ outline, at = now }: ParsedEntry, { offering }: Rules): Price =>
    (usage) => {
      const names = offering ?? { provider: outline.provider ?? "", providerModel: outline.model }
      const query = { providerName: names.provider, modelName: names.providerModel, usage, at }
      return guardedPrice(pricing, catalog, query, (message) => warnings.add(message))
    }

  const analyze = (entry: ParsedEntry): void => {
    const rules = rulesFor(catalog, entry.outline)
    const price = priceOf(entry, rules)
    const diagnoser = entry.outline.blocks.length > 0 ? prompts : usageAlone
    if (entry.isRenewal) {
      const usage = diagnoser.renew(entry, rules)
      return sink.addRenewal?.(entry, usage, entry.cost ?? price(usage))
    }

    const diagnosis = diagnoser.diagnose(entry, rules)
    const { usage, prefixes, previous, misses, clearedBy } = diagnosis
    const position = sink.addRequest(entry, usage, entry.cost ?? price(usage), previous === undefined)
    replay.take(entry, rules, diagnosis, price, position)
    const longer = longerLifetime(diagnosis, rules, price)
    if (longer !== undefined) sink.addLongerLifetime?.(entry.owner, usualTtl(rules), longer)

    const { lostCosts, costsOfFixes } = priceMisses(diagnosis, rules, price)
    for (const cost of costsOfFixes) sink.addCostOfFix(entry.owner, cost, position)
    const findings = misses.map((miss, at) => ({
      finding: findingOf(entry, miss, lostCosts[at]),
      root: miss.root,
      position
    }))
    if (previous === undefined) firstTurns.set(entry, position)
    for (const { entry, usage, miss } of diagnosis.revealed ?? []) {
      const finding = findingOf(entry, miss, savedByRead(priceOf(entry, rules), usage, miss.lostTokens))
      confirm({ finding, root: miss.root, position: firstTurns.get(entry)! })
    }
    pending.dismissContinued(prefixes)
    if (clearedBy === undefined) findings.forEach(confirm)
    else pending.add(clearedBy, findings, entry.at ?? now)
  }

  return {
    analyze,
    advance: (time, doubtMillis) => {
      pending.confirmUntil(time - doubtMillis)
      replay.renewUntil(time)
    },
    replayed: replay.counts,
    warnings
  }
}

/** Takes the requests of a log in the order in which they were sent, in one pass. */
export const analyzeLog = <E, R>(items: Stream.Stream<LogItem, E, R>): Effect.Effect<Report, E, R> =>
  Effect.gen(function* () {
    const pricing = Option.getOrUndefined(yield* Effect.serviceOption(Pricing.Pricing))
    const builder = new ReportBuilder()
    const analyzer = makeAnalyzer(builder, yield* Catalog.current, pricing, yield* Clock.currentTimeMillis)
    yield* Stream.runForEachChunk(items, (chunk) =>
      Effect.sync(() => {
        for (const item of chunk)
          Either.match(item, { onLeft: (skip) => builder.skip(skip), onRight: analyzer.analyze })
      })
    )
    // Renewals after a conversation's last turn are paid for too.
    analyzer.advance(Infinity, 0)
    yield* Effect.forEach(analyzer.warnings, (message) => Effect.logWarning(message))
    return builder.build(analyzer.replayed)
  })
