// What a log would have cost under the autopilot: its requests go through the same policy, and a cache that keeps
// what the policy asks for. The marks in a log count as its callers' own, unless it says that they are heddle's.
import { hasMarks, promptOf } from "../../schema/autopilot/outline.js"
import { type Plan, type Prompt, writeWaitMillis } from "../../schema/autopilot/plan.js"
import { type Cached, Policy } from "../../schema/autopilot/policy.js"
import type { Turn } from "../../schema/autopilot/prefixes.js"
import { besideRetention, lifetimeOf, overProtocol, type Tariff, tariffOf } from "../../schema/autopilot/tariff.js"
import type { Reading } from "../../schema/cache/read.js"
import type { Prefix, Rules } from "../../schema/cache/rules.js"
import { parseJson } from "../../schema/internal/json.js"
import { objectOf } from "../../schema/internal/wire.js"
import { runsAtProvider } from "../../schema/request/nativeBody.js"
import { subtract } from "../../schema/spend/decimal.js"
import * as Usage from "../../schema/Usage.js"
import type { Diagnosis } from "./diagnosis.js"
import type { ParsedEntry } from "./entry.js"
import { CACHE_CAPACITY } from "./fromPrompts.js"
import { countsOf, type Price, withRead } from "./loss.js"

interface Request {
  readonly at: number
  readonly prompt: Prompt
  readonly tariff: Tariff
  readonly writesUnasked: boolean
  readonly isRenewable: boolean
  readonly endsInToolCall: boolean
  /** As the log has it. */
  readonly usage: Usage.Usage
  readonly price: Price
  /** Takes an amount that the request, or a renewal of it, would have cost over what the log says. */
  readonly addExtra: (withKeepWarm: boolean, usd: string) => void
}

const cachedBy = ({ cacheReadTokens, cacheWriteTokens }: Usage.Usage): number => cacheReadTokens + cacheWriteTokens

/** The usage of a request that the autopilot has marked. What gets a longer lifetime is written again. */
const usageUnder = ({ points, prompt: { prefixes }, read }: Plan, { usage, tariff }: Request): Usage.Usage => {
  const sizeOf = (index: number): number =>
    Math.round((usage.inputTokens * prefixes[index]!.tokens) / prefixes.at(-1)!.tokens)
  const written = points.filter(({ index }) => sizeOf(index) >= tariff.minTokens)
  const last = written.at(-1)
  const isRead = last && read && read.tokens >= tariff.minTokens && read.entry!.lifetime.millis >= last.lifetime.millis
  const cacheReadTokens = isRead ? Math.min(Math.round(read.tokens), sizeOf(last.index)) : 0
  const upTo = (point: typeof last): number => (point ? Math.max(0, sizeOf(point.index) - cacheReadTokens) : 0)
  const lasting = (ttl: string): number => upTo(written.findLast(({ lifetime }) => lifetime.ttl === ttl))
  const writes = {
    cacheWriteTokens: upTo(last),
    cacheWrite1hTokens: lasting("1h"),
    cacheWrite12hTokens: lasting("12h")
  }
  return Usage.make({ ...usage, cacheReadTokens, ...writes })
}

interface Paused extends Pick<Request, "addExtra"> {
  readonly cached: Cached
  readonly cost: string
}

class Replay {
  readonly #policy = new Policy(CACHE_CAPACITY)
  /** By lifetime, so that each is in the order in which its renewals are due. */
  readonly #paused = new Map<number, Map<Turn, Paused>>()
  /** The requests that wrote most of their prompt. */
  readonly #writers = new WeakSet<Turn>()
  /** Those whose entry has been renewed. */
  readonly #renewed = new WeakSet<Turn>()

  constructor(private readonly keepWarm: boolean) {}

  renewUntil(now: number): void {
    for (const queue of this.#paused.values()) {
      for (const [turn, paused] of queue) {
        const { cached, cost, addExtra } = paused
        const due = cached.dueAt
        if (due > now) break
        queue.delete(turn)
        if (!cached.isWorthRenewing(due)) continue
        cached.renewed(due)
        this.#renewed.add(turn)
        addExtra(this.keepWarm, cost)
        queue.set(turn, paused)
      }
    }
  }

  /** A caller's own marks do what the log says, unless the request would have waited for a write or found a renewal. */
  #usageWithOwn({ read, turn }: Plan, { usage }: Request): Usage.Usage {
    const last = read?.last
    const wouldWait = last && this.#writers.has(last) && turn.at - last.at < writeWaitMillis(last)
    if (usage.cacheWriteTokens > usage.cacheReadTokens) this.#writers.add(turn)
    if (!last || !(wouldWait || this.#renewed.has(last))) return usage
    return withRead(usage, Math.max(0, Math.min(Math.round(read.tokens), cachedBy(usage)) - usage.cacheReadTokens))
  }

  take(request: Request): void {
    const { at, prompt, tariff, writesUnasked, endsInToolCall, price, addExtra } = request
    const renews = this.keepWarm && request.isRenewable
    this.renewUntil(at)
    const plan = this.#policy.plan(prompt, { tariff, writesUnasked, renews }, at)
    const usage = prompt.points ? this.#usageWithOwn(plan, request) : usageUnder(plan, request)
    const [paid, simulated] = usage === request.usage ? [] : [price(request.usage), price(usage)]
    if (paid && simulated) addExtra(this.keepWarm, subtract(simulated.total, paid.total))

    const { inputTokens, cacheReadTokens: readTokens } = usage
    const cachedTokens = cachedBy(usage)
    const cached = this.#policy.send(plan).answered({ inputTokens, readTokens, cachedTokens, endsInToolCall })
    for (const queue of this.#paused.values()) if (plan.earlier) queue.delete(plan.earlier)
    const cost = renews && cached ? price(Usage.make({ inputTokens, cacheReadTokens: cachedTokens }))?.total : undefined
    if (cached === undefined || cost === undefined) return
    const { millis } = plan.points.at(-1)!.lifetime
    const queue = this.#paused.get(millis) ?? this.#paused.set(millis, new Map()).get(millis)!
    queue.set(plan.turn, { cached, cost, addExtra })
  }
}

/** Whether it has a thinking budget or a provider's tool, which digests and usage do not show. */
export const forbidsRenewal = ({
  outline,
  texts = [],
  settings
}: Pick<Reading, "outline"> & Partial<Reading>): boolean => {
  const isProviders = (text: string): boolean =>
    !/"(input_schema|parameters)":/.test(text) && runsAtProvider(objectOf(parseJson(text)))
  const hasBudget = settings?.thinking?.includes('"enabled"') === true
  return hasBudget || texts.some((text, index) => outline.blocks[index]!.kind === "tool" && isProviders(text))
}

/** As far as the log shows. */
const isRenewable = (entry: ParsedEntry, { providerToolCalls }: Usage.Usage): boolean => {
  const { at, outline, conversation, isUnrenewable = forbidsRenewal(entry) } = entry
  // Where a log does not show who came back, it would show the cost of renewals and not what they save.
  const showsPauses = at !== undefined && (outline.blocks.length > 0 || conversation !== undefined)
  return showsPauses && !isUnrenewable && providerToolCalls === undefined
}

export interface ReplayCounts {
  /** The requests that the autopilot has a say in, and those of them with marks of their caller's. */
  readonly taken: number
  readonly markedRequests: number
}

export interface AutopilotReplay<P> {
  readonly take: (entry: ParsedEntry, rules: Rules, diagnosis: Diagnosis, price: Price, position: P) => void
  readonly renewUntil: (time: number) => void
  readonly counts: ReplayCounts
}

export const replayWithAutopilot = <P>(
  onExtra: (position: P, withKeepWarm: boolean, usd: string) => void
): AutopilotReplay<P> => {
  const replays = [new Replay(false), new Replay(true)] as const
  const tariffs = new WeakMap<object, Tariff>()
  /** Where a log has only usage, each request stands for one prefix. */
  const ends = new WeakMap<ParsedEntry, Prefix>()
  const counts = { taken: 0, markedRequests: 0 }
  let time = 0

  const fromUsage = (entry: ParsedEntry, { usage, previous, sharedTokens, ttl }: Diagnosis, tariff: Tariff) => {
    const before = previous && ends.get(previous)
    const end = { key: `${counts.taken}`, tokens: usage.inputTokens }
    ends.set(entry, end)
    const prefixes = before && 2 * sharedTokens > before.tokens ? [before, end] : [end]
    const points = cachedBy(usage) > 0 ? [{ index: prefixes.length - 1, lifetime: lifetimeOf(tariff, ttl) }] : undefined
    return { prefixes, points, isOneOff: previous === undefined && entry.endsInToolCall !== true }
  }

  return {
    take: (entry, rules, diagnosis, price, position) => {
      const { outline, owner = "", endsInToolCall = false, hasAutomaticPoints } = entry
      const { scheme, minTokens, offering = outline } = rules
      time = entry.at ?? time
      if ((scheme !== "marks" && scheme !== "breakpoints") || outline.storedHistory) return
      const priced = tariffs.get(offering) ?? tariffs.set(offering, tariffOf(scheme, minTokens, price)).get(offering)!
      const tariff = besideRetention(overProtocol(priced, scheme, outline.protocol), outline.retention)
      const usage = countsOf(diagnosis.usage)
      if (!tariff.isPriced || usage.inputTokens === 0) return
      const prompt =
        outline.blocks.length === 0
          ? fromUsage(entry, diagnosis, tariff)
          : promptOf(outline, rules, diagnosis.prefixes, tariff, hasMarks(outline) && !hasAutomaticPoints)
      if (prompt.points?.length === 0) return
      counts.taken++
      counts.markedRequests += Number(prompt.points !== undefined)
      const request = {
        at: time,
        prompt: { ...prompt, owner, wantsCache: hasAutomaticPoints },
        tariff,
        writesUnasked: scheme === "breakpoints",
        isRenewable: isRenewable(entry, diagnosis.usage),
        endsInToolCall,
        usage,
        price,
        addExtra: onExtra.bind(undefined, position)
      }
      for (const replay of replays) replay.take(request)
    },
    renewUntil: (time) => replays[1].renewUntil(time),
    counts
  }
}
