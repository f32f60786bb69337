import { LRUCache } from "lru-cache"
import * as Cost from "../../schema/Cost.js"
import { add, addKnown, isAbove, subtract } from "../../schema/spend/decimal.js"
import { asRenewal, chargedUsd } from "../../schema/spend/spend.js"
import * as Usage from "../../schema/Usage.js"
import { expiryRoot, type Root } from "./diagnosis.js"
import type { ParsedEntry, Skip } from "./entry.js"
import type { CostOfFix } from "./loss.js"
import type { Cause, Finding, Loss, Report, RootCause } from "./report.js"
import { type Position, Timeline } from "./timeline.js"
import type { ReplayCounts } from "./withAutopilot.js"

/** A finding, with what places it among the others. */
export interface Found<P = Position> {
  readonly finding: Finding
  readonly root: Root
  readonly position: P
}

const MAX_FINDINGS = 10_000
const MAX_ROOT_CAUSES = 1000
const MAX_OWNERS = 10_000
const MAX_SKIPPED = 100

const costlierFirst = (a: Loss, b: Loss): number =>
  Number(b.lostCost ?? 0) - Number(a.lostCost ?? 0) || b.lostTokens - a.lostTokens

const ranked = (findings: ReadonlyArray<Finding>): Array<Finding> =>
  findings.toSorted((a, b) => costlierFirst(a, b) || a.line - b.line).slice(0, MAX_FINDINGS)

const rankedRoots = (roots: ReadonlyMap<string, RootCause>): Array<[string, RootCause]> =>
  [...roots].sort(([, a], [, b]) => costlierFirst(a, b)).slice(0, MAX_ROOT_CAUSES)

type Sum = Report["causes"][number]

const withFinding = (sum: Sum | undefined, { cause, lostTokens, lostCost }: Finding): Sum => ({
  cause,
  requests: (sum?.requests ?? 0) + 1,
  lostTokens: (sum?.lostTokens ?? 0) + lostTokens,
  lostCost: addKnown(sum?.lostCost, lostCost)
})

const keyOf = (owner: string | undefined, cause: Cause, { place }: Root): string =>
  JSON.stringify([owner, cause, place])

type LongerLifetime = NonNullable<RootCause["longerLifetime"]>

/** Accumulates a report in bounded memory. */
export class ReportBuilder {
  #conversations = 0
  /** What the autopilot would have added to the bill, without `keepWarm` and with it. */
  readonly #extras = ["0", "0"]
  readonly #counts = { estimatedRequests: 0, undiagnosedRequests: 0, usageOnlyRequests: 0, ungroupedRequests: 0 }
  #usage = Usage.zero
  #renewalUsage = Usage.zero
  #renewalCost: string | undefined
  #cost: Cost.Cost | undefined
  #unpriced = 0
  #findings: Array<Finding> = []
  #roots = new Map<string, RootCause>()
  #skippedLines = 0
  readonly #skipped: Array<Skip> = []
  readonly #causes = new Map<Cause, Sum>()
  readonly #timeline = new Timeline()
  readonly #longer = new LRUCache<string, LongerLifetime>({ max: MAX_OWNERS })
  readonly #costsOfFixes = new LRUCache<string, string>({ max: MAX_OWNERS })

  skip(skip: Skip): void {
    if (++this.#skippedLines <= MAX_SKIPPED) this.#skipped.push(skip)
  }

  addRequest(entry: ParsedEntry, usage: Usage.Usage, cost: Cost.Cost | undefined, isFirstTurn: boolean): Position {
    const { blocks, storedHistory = false } = entry.outline
    this.#conversations += Number(isFirstTurn && !storedHistory)
    this.#counts.undiagnosedRequests += Number(storedHistory)
    this.#counts.usageOnlyRequests += Number(blocks.length === 0)
    this.#counts.ungroupedRequests += Number(blocks.length === 0 && entry.conversation === undefined)
    this.#spend(entry, usage, cost)
    return this.#timeline.addRequest(entry.line, entry.at, usage)
  }

  addRenewal(entry: ParsedEntry, usage: Usage.Usage, cost: Cost.Cost | undefined): void {
    this.#renewalUsage = Usage.add(this.#renewalUsage, { ...usage, requests: 1 })
    this.#renewalCost = addKnown(this.#renewalCost, chargedUsd({ cost }))
    this.#spend(entry, usage, cost && asRenewal(cost))
  }

  /** Takes what one request would save if the lifetime `usualTtl` were longer. */
  addLongerLifetime(owner: string | undefined, usualTtl: string, { ttl, saved }: LongerLifetime): void {
    const key = keyOf(owner, "expired", expiryRoot(usualTtl))
    this.#longer.set(key, { ttl, saved: add(this.#longer.get(key)?.saved ?? "0", saved) })
  }

  /** Takes what the fix of a root cause would add to the price of one request. It comes off that root cause's loss. */
  addCostOfFix(owner: string | undefined, { cause, root, amount }: CostOfFix): void {
    const key = keyOf(owner, cause, root)
    this.#costsOfFixes.set(key, add(this.#costsOfFixes.get(key) ?? "0", amount))
  }

  addFinding({ finding, root, position }: Found): void {
    const { cause, owner } = finding
    if (this.#findings.push(finding) >= 2 * MAX_FINDINGS) this.#findings = ranked(this.#findings)
    this.#causes.set(cause, withFinding(this.#causes.get(cause), finding))
    this.#timeline.addFinding(position)

    const key = keyOf(owner, cause, root)
    const known = this.#roots.get(key)
    const { summary, example } =
      known && costlierFirst(known.example, finding) <= 0 ? known : { summary: root.summary, example: finding }
    this.#roots.set(key, { ...withFinding(known, finding), owner, summary, fix: example.mend, example })
    if (this.#roots.size >= 10 * MAX_ROOT_CAUSES) this.#roots = new Map(rankedRoots(this.#roots))
  }

  addReplayed(_: Position, withKeepWarm: boolean, extra: string): void {
    this.#extras[Number(withKeepWarm)] = add(this.#extras[Number(withKeepWarm)]!, extra)
  }

  build({ taken, markedRequests }: ReplayCounts): Report {
    const { requests, inputTokens, cacheReadTokens, cacheWriteTokens } = this.#usage
    const renewed = this.#renewalUsage
    const { causes, rootCauses } = this.#netLosses()
    const turnTokens = inputTokens - renewed.inputTokens
    // A log with renewals in it is the autopilot's own.
    const total = taken > 0 && renewed.requests === 0 ? this.#cost?.total : undefined
    const [cost, keepWarmCost] = total === undefined ? [] : this.#extras.map((extra) => add(total, extra))
    return {
      cost: this.#cost && { ...this.#cost, ...(this.#unpriced > 0 && { unpricedRequests: this.#unpriced }) },
      lostCost: causes.length > 0 ? causes.map(({ lostCost }) => lostCost).reduce(addKnown) : this.#cost && "0",
      autopilot: cost === undefined ? undefined : { cost, keepWarmCost: keepWarmCost!, markedRequests },
      rootCauses,
      causes,
      findings: ranked(this.#findings),
      requests,
      ...this.#counts,
      renewals: { requests: renewed.requests, cost: this.#renewalCost },
      conversations: this.#conversations,
      inputTokens,
      cacheReadTokens,
      cacheWriteTokens,
      hitRate: turnTokens > 0 ? (cacheReadTokens - renewed.cacheReadTokens) / turnTokens : 0,
      timeline: this.#timeline.samples,
      overTime: this.#timeline.overTime(),
      skipped: this.#skipped,
      skippedLines: this.#skippedLines
    }
  }

  #netLosses(): Pick<Report, "causes" | "rootCauses"> {
    const [causes, roots] = [new Map(this.#causes), new Map(this.#roots)]
    for (const [key, root] of roots) {
      const { cause, lostCost } = root
      if (lostCost === undefined) continue
      const costOfFix = this.#costsOfFixes.get(key) ?? "0"
      const taken = isAbove(costOfFix, lostCost) ? lostCost : costOfFix
      const sum = causes.get(cause)!
      causes.set(cause, { ...sum, lostCost: subtract(sum.lostCost!, taken) })
      roots.set(key, { ...root, lostCost: subtract(lostCost, taken), longerLifetime: this.#longer.get(key) })
    }
    return { causes: [...causes.values()].sort(costlierFirst), rootCauses: rankedRoots(roots).map(([, root]) => root) }
  }

  #spend(entry: ParsedEntry, usage: Usage.Usage, cost: Cost.Cost | undefined): void {
    this.#counts.estimatedRequests += Number(entry.usage === undefined)
    this.#usage = Usage.add(this.#usage, { ...usage, requests: 1 })
    if (cost === undefined) this.#unpriced++
    else this.#cost = Cost.sum(this.#cost ? [this.#cost, cost] : [cost])
  }
}
