import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { type Rules, rulesFor } from "../../schema/cache/rules.js"
import type { Snapshot } from "../../schema/catalog/offering.js"
import * as Catalog from "../../services/Catalog.js"
import { guardedPrice } from "../../services/internal/price.js"
import * as Pricing from "../../services/Pricing.js"
import { type Explained, FIXES, usualTtl } from "./diagnosis.js"
import type { LogItem, ParsedEntry } from "./entry.js"
import { fromPrompts } from "./fromPrompts.js"
import { fromUsage } from "./fromUsage.js"
import { longerLifetime, type Price, priceMisses, savedByRead } from "./loss.js"
import { makePending } from "./pending.js"
import type { Finding, Report } from "./report.js"
import { type Found, ReportBuilder } from "./reportBuilder.js"
import type { Position } from "./timeline.js"
import { replayWithAutopilot } from "./withAutopilot.js"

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

const makeAnalyzer = (catalog: Snapshot, pricing: Pricing.Service | undefined, now: number) => {
  const builder = new ReportBuilder()
  const [prompts, usageAlone] = [fromPrompts(), fromUsage()]
  const confirm = (found: Found): void => builder.addFinding(found)
  const pending = makePending(confirm)
  const replay = replayWithAutopilot()
  const firstTurns = new WeakMap<ParsedEntry, Position>()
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
      return builder.addRenewal(entry, usage, entry.cost ?? price(usage))
    }

    const diagnosis = diagnoser.diagnose(entry, rules)
    const { usage, prefixes, previous, misses, clearedBy } = diagnosis
    const position = builder.addRequest(entry, usage, entry.cost ?? price(usage))
    builder.conversations += Number(previous === undefined && !entry.outline.storedHistory)
    replay.take(entry, rules, diagnosis, price)
    const longer = longerLifetime(diagnosis, rules, price)
    if (longer !== undefined) builder.addLongerLifetime(entry.owner, usualTtl(rules), longer)

    const { lostCosts, costsOfFixes } = priceMisses(diagnosis, rules, price)
    for (const cost of costsOfFixes) builder.addCostOfFix(entry.owner, cost)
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
    else pending.add(clearedBy, findings)
  }

  return {
    warnings,
    take: (item: LogItem): void => {
      if (Either.isLeft(item)) builder.skip(item.left)
      else analyze(item.right)
    },
    finish: (): Report => {
      pending.confirmAll()
      const { cost, lostCost, ...rest } = builder.build()
      // A log with renewals in it is the autopilot's own.
      const autopilot = cost && rest.renewals.requests === 0 ? replay.finish(cost.total) : undefined
      return { cost, lostCost, autopilot, ...rest }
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
