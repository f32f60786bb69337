// Requests are examined after they have ended, in a small share of the process's time. A conversation's turns may go to
// different replicas, so one of them holds a lease and examines the digests of all.
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { randomUUID } from "node:crypto"
import type { GatewayRecords } from "../../../services/internal/gatewayRecords.js"
import { giveWay } from "../../../services/internal/giveWay.js"
import { Pricing } from "../../../services/Pricing.js"
import type { SentRequest } from "../../../services/spendScope.js"
import { type Digest, digestOf, type LiveAnalyzer, LossSums, makeLiveAnalyzer, type Origin } from "../../doctor/live.js"
import { repeatEvery } from "./repeat.js"
import type { Watched } from "./watched.js"

const ROUND_MILLIS = 500

/** Of one core, and how much of it can be saved up for a burst. */
const TIME_SHARE = 0.1
const BURST_MILLIS = 2000

/** No provider caches a shorter prompt. */
const MIN_TOKENS = 512

/** What does not fit is skipped. */
const MAX_WAITING_BYTES = 64 * 2 ** 20
const MAX_BODY_BYTES = 8 * 2 ** 20
const BLOCK_BYTES = 400

const LEASE = "doctor"
const LEASE_MILLIS = 15_000

/** Other replicas' requests, and those that take long, come after their time. */
const LAG_MILLIS = 120_000

/** A turn waits this long for the one before it, which another replica passes on in its next round. */
const HOLD_MILLIS = 2 * ROUND_MILLIS

interface Waiting {
  readonly origin: Origin
  readonly at: number
  readonly bytes: number
  readonly digest: () => Digest | undefined
}

export interface LiveDoctor {
  /** It takes no time of the request's. The body stays in memory until it has been digested. */
  readonly examine: (sent: SentRequest, origin: Origin) => void
}

export const startDoctor = (gateway: Watched): Effect.Effect<LiveDoctor, never, Scope.Scope> =>
  Effect.gen(function* () {
    const pricing = Option.getOrUndefined(yield* Effect.serviceOption(Pricing))
    const self = randomUUID()
    const sums = new LossSums()
    const waiting: Array<Waiting & { readonly since: number }> = []
    let waitingBytes = 0
    let isClosing = false
    let allowance = { millis: BURST_MILLIS, at: performance.now() }
    let lease: { readonly isOwn: boolean; readonly at: number } | undefined
    let current: { readonly generation: string; readonly analyzer: LiveAnalyzer } | undefined

    const enqueue = (item: Waiting): void => {
      if (item.bytes > MAX_BODY_BYTES || waitingBytes + item.bytes > MAX_WAITING_BYTES)
        return sums.add(item.origin, { skipped: 1 })
      waiting.push({ ...item, since: performance.now() })
      waitingBytes += item.bytes
    }

    /** As at the end of a log, the misses that are in doubt then stand. */
    const endAnalysis = (): void => {
      current?.analyzer.advance(Infinity)
      current = undefined
    }

    /** A new catalog has other rules and prices. */
    const analyzer = (): LiveAnalyzer => {
      const { id: generation, catalog } = gateway.snapshot
      if (current?.generation !== generation) endAnalysis()
      current ??= { generation, analyzer: makeLiveAnalyzer(sums, catalog, pricing) }
      return current.analyzer
    }

    const workOff = (use: (digest: Digest) => void, until = Infinity): Effect.Effect<void> =>
      Effect.gen(function* () {
        const at = performance.now()
        allowance = { millis: Math.min(BURST_MILLIS, allowance.millis + TIME_SHARE * (at - allowance.at)), at }
        waiting.sort((a, b) => a.at - b.at)
        const due = waiting.filter(({ at }) => at <= until).length
        for (let done = 0; done < due && allowance.millis > 0; done++, yield* giveWay) {
          const [item, began] = [waiting.shift()!, performance.now()]
          waitingBytes -= item.bytes
          const digest = item.digest()
          if (digest) use(digest)
          allowance.millis -= performance.now() - began
        }
      })

    const lead = ({ digests }: GatewayRecords) =>
      Effect.gen(function* () {
        const held = performance.now() - HOLD_MILLIS
        const until = waiting.reduce((last, { at, since }) => (since <= held ? Math.max(last, at) : last), -Infinity)
        for (const digest of (yield* digests.take).flatMap((text) => JSON.parse(text) as Array<Digest>)) {
          const { origin, entry } = digest
          enqueue({ origin, at: entry.at!, bytes: BLOCK_BYTES * entry.outline.blocks.length, digest: () => digest })
        }
        yield* workOff((digest) => analyzer().analyze(digest), isClosing ? Infinity : until)
        current?.analyzer.advance((waiting[0]?.at ?? (yield* Clock.currentTimeMillis)) - LAG_MILLIS)
      })

    const follow = ({ digests }: GatewayRecords) =>
      Effect.gen(function* () {
        endAnalysis()
        const made: Array<Digest> = []
        yield* workOff((digest) => made.push(digest))
        const skip = Effect.sync(() => made.forEach(({ origin }) => sums.add(origin, { skipped: 1 })))
        if (made.length > 0) yield* Effect.onError(digests.push(JSON.stringify(made)), () => skip)
      })

    const save = ({ losses }: GatewayRecords) =>
      Effect.suspend(() => {
        const rows = sums.take()
        const putBack = Effect.sync(() => rows.forEach((row) => sums.add(row, row)))
        return rows.length === 0 ? Effect.void : Effect.onError(losses.add(rows), () => putBack)
      })

    const round = Effect.gen(function* () {
      const { records } = gateway.spend
      if (records === undefined) return
      if (lease ? performance.now() - lease.at > LEASE_MILLIS / 3 : waiting.length > 0)
        lease = { at: performance.now(), isOwn: (yield* records.leases.take(LEASE, self, LEASE_MILLIS)) === self }
      if (lease) yield* (lease.isOwn ? lead : follow)(records)
      yield* save(records)
    }).pipe(Effect.uninterruptible)

    yield* Effect.addFinalizer(() =>
      Effect.gen(function* () {
        isClosing = true
        yield* Effect.ignore(round)
        endAnalysis()
        const { records } = gateway.spend
        for (const { origin } of waiting) sums.add(origin, { skipped: 1 })
        if (records) yield* save(records)
        if (lease?.isOwn) yield* records!.leases.take(LEASE, self, 0)
      }).pipe(Effect.ignore)
    )
    yield* repeatEvery(ROUND_MILLIS, "The doctor's examination", round)
    return {
      examine: (sent, origin) => {
        const { usage, at } = sent.spend
        if (usage.inputTokens >= MIN_TOKENS)
          enqueue({ origin, at: Date.parse(at), bytes: sent.body.length, digest: () => digestOf(sent, origin) })
      }
    }
  })
