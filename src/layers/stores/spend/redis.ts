// No process changes what another has written. Readers count the reservations of a process that has no lease as their
// estimates, so each is recorded once, and an owner that was only stalled can still settle it.
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import {
  type Account,
  addAmounts,
  hasRoom,
  NO_AMOUNT,
  periodAt,
  type Reservation,
  type Standing,
  subtractAmounts
} from "../../../schema/spend/limit.js"
import { type BatchClaim, countBatches } from "../../../schema/spend/meter.js"
import type { Spend } from "../../../schema/spend/spend.js"
import { isIn, splitRange, type Tally, tallyOf, type TimeRange } from "../../../schema/spend/totals.js"
import { SpendStore, StoreUnavailable } from "../../../services/spendStore.js"
import type { Command, RedisConnection } from "../redisConnection.js"
import { lapsedTallies, type OpenBatch } from "./batches.js"
import { LAPSE_MILLIS, RENEW_MILLIS } from "./lease.js"
import { ATTEMPTS_KEPT, partOfDayGone } from "./memory.js"
import { makeRedisBatches } from "./redisBatches.js"
import { type Attempt, type Claim, keysOf, type OpenAttempt, parseAll, parseAmount, parsing } from "./redisFormat.js"
import { Share, type Total } from "./redisShare.js"

/** Small enough for one transaction to hold up neither Redis nor this process. */
const BATCH = 500

/** Moves a field into a common one, unless that has changed since it was read. */
const MERGE = `
if redis.call("HEXISTS", KEYS[1], ARGV[1]) == 0 then return 1 end
if (redis.call("HGET", KEYS[1], ARGV[2]) or "") ~= ARGV[3] then return 0 end
redis.call("HSET", KEYS[1], ARGV[2], ARGV[4])
return redis.call("HDEL", KEYS[1], ARGV[1])`

type Texts = ReadonlyArray<string>

const standingFrom = (meter: Texts, all: ReadonlyArray<Claim>, alive: Texts, period: string): Standing => {
  const live = all.filter(({ owner }) => alive.includes(owner))
  const lapsed = all.flatMap((claim) => (live.includes(claim) ? [] : (claim.periods[period] ?? [])))
  const [marked] = parseAll<Spend>(meter.filter((text) => text.startsWith("{")))
  const unpriced = marked ?? lapsed.find((it) => it.unpriced)?.unpriced
  return {
    used: [...meter.map(parseAmount), ...lapsed.map(({ used }) => used)].reduce(addAmounts, NO_AMOUNT),
    reserved: live.map(({ reserved }) => reserved).reduce(addAmounts, NO_AMOUNT),
    inFlight: live.reduce((sum, { inFlight }) => sum + inFlight, 0),
    ...(unpriced && { unpriced })
  }
}

export const makeRedisSpendStore = (
  connection: RedisConnection
): Effect.Effect<SpendStore["Type"], never, Scope.Scope> =>
  Effect.gen(function* () {
    const clock = yield* Effect.clock
    const now = (): number => clock.unsafeCurrentTimeMillis()
    const keys = keysOf(connection)
    const share = new Share(keys, now)
    /** Accounts that had no room a moment ago. */
    const crowded = new Set<string>()
    let [isBehind, isClosed, renewedAt] = [false, false, -Infinity]

    // The share changes in the step that sends its commands, so that an older total never follows a newer one.
    const send = (commands: () => ReadonlyArray<Command>) =>
      Effect.suspend(() =>
        isClosed ? new StoreUnavailable({ message: "The store is closed." }) : connection.transact<Texts>(commands)
      )
    const fallBehind = () => Effect.sync(() => (isBehind = true))
    const write = (commands: () => ReadonlyArray<Command>) => Effect.onError(send(commands), fallBehind)

    const readLeases: Command = ["ZRANGE", keys.leases, "0", "-1"]

    const standings = (accounts: ReadonlyArray<Account>, change?: () => ReadonlyArray<Command>, exceptBatch?: string) =>
      Effect.suspend(() => {
        const time = now()
        const periods = accounts.map(({ limit }) => periodAt(time, limit?.per).name)
        const reads = accounts.flatMap(({ id }, at) => [
          ["HVALS", keys.meter(id, periods[at]!)],
          ["HVALS", keys.claims(id)]
        ])
        const sent = change ? write(() => [...change(), ...reads, readLeases]) : send(() => [...reads, readLeases])
        return Effect.flatMap(sent, (replies) =>
          parsing(() => {
            const [alive, read] = [[share.owner, ...replies.at(-1)!], replies.slice(-1 - reads.length)]
            return accounts.map(({ limit }, at) => {
              const claims = parseAll<Claim | BatchClaim>(read[2 * at + 1]!)
              const standing = standingFrom(
                read[2 * at]!,
                claims.filter((it) => "owner" in it),
                alive,
                periods[at]!
              )
              const batches = claims.filter((it) => "until" in it).filter(({ id }) => id !== exceptBatch)
              return countBatches(standing, batches, limit?.per, time)
            })
          })
        )
      })

    const release = (id: string | undefined) => Effect.ignore(write(() => share.release(id)))

    /** Writes the reservation and reads everyone's in one step, so of two that race, the later sees the earlier. */
    const reserve = (reservation: Reservation) =>
      Effect.gen(function* () {
        const { spend, accounts, amount } = reservation
        const fullIn = (all: ReadonlyArray<Standing>) => accounts.filter((it, at) => !hasRoom(it, all[at]!, amount))
        // Attempts that wait must not stand in each other's way with reservations that they then withdraw.
        if (accounts.some(({ id }) => crowded.has(id))) {
          const present = yield* standings(accounts)
          if (fullIn(present).length > 0) return present
        }
        const after = yield* Effect.onError(
          standings(accounts, () => share.reserve(reservation)),
          () => release(spend.id)
        )
        const before = after.map((it) => ({
          ...it,
          reserved: subtractAmounts(it.reserved, amount),
          inFlight: it.inFlight - 1
        }))
        const full = fullIn(before)
        for (const { id } of full) crowded.add(id)
        if (full.length > 0) yield* release(spend.id)
        return before
      })

    const tallies = (range: TimeRange) =>
      Effect.gen(function* () {
        const { whole, parts } = splitRange(range)
        const [days = []] = yield* send(() => [["SMEMBERS", keys.days]])
        const [alive = [], open = [], batches = [], latest = [], ...totals] = yield* send(() => [
          readLeases,
          ["HVALS", keys.open],
          ["HVALS", keys.batches],
          ["ZRANGEBYSCORE", keys.attempts, String(parts[0]?.since ?? "+inf"), "+inf"],
          ...days.filter((day) => isIn(day)(whole)).map((day) => ["HVALS", keys.day(day)])
        ])
        const attempts = yield* parsing(() => parseAll<Attempt>(latest))
        if (attempts.length > ATTEMPTS_KEPT || attempts.some(({ tally }) => !tally)) return yield* partOfDayGone()
        return yield* parsing(() => [
          ...parseAll<Tally>(totals.flat()),
          ...attempts.flatMap(({ at, tally }) => (parts.some(isIn(at)) ? tally! : [])),
          ...parseAll<OpenAttempt>(open)
            .filter(({ owner, spend }) => owner !== share.owner && !alive.includes(owner) && isIn(spend.at)(range))
            .map(({ spend }) => tallyOf(spend)),
          ...lapsedTallies(parseAll<OpenBatch>(batches), range, now())
        ])
      })

    const renew = Effect.gen(function* () {
      const [time, ended = []] = yield* send(() => [
        ["TIME"],
        ["ZRANGEBYSCORE", keys.expiries, "-inf", String(now()), "LIMIT", "0", String(BATCH)]
      ])
      const millis = Number(time![0]) * 1000 + Math.floor(Number(time![1]) / 1000)
      yield* send(() => [
        ["ZADD", keys.leases, String(millis), share.owner],
        ["ZREMRANGEBYSCORE", keys.leases, "-inf", String(millis - LAPSE_MILLIS)],
        // One more is kept, to show where the rest begin.
        ["ZREMRANGEBYRANK", keys.attempts, "0", String(-ATTEMPTS_KEPT - 2)],
        ...(ended.length === 0
          ? []
          : [
              ["DEL", ...ended],
              ["ZREM", keys.expiries, ...ended]
            ])
      ])
      renewedAt = performance.now()
      share.prepared.clear()
      crowded.clear()
    })

    const catchUp = Effect.gen(function* () {
      isBehind = false
      const steps = share.rewrite()
      let isDone = false
      const nextBatch = () => {
        const batch: Array<Command> = []
        while (!isDone && batch.length < BATCH) {
          const step = steps.next()
          if (step.done) isDone = true
          else batch.push(...step.value)
        }
        return batch
      }
      while (!isDone) yield* send(nextBatch)
      const [open = []] = yield* send(() => [["HVALS", keys.open]])
      const stored = yield* parsing(() => parseAll<OpenAttempt>(open))
      yield* send(() => share.dropClosed(stored))
    }).pipe(Effect.onError(fallBehind))

    /** Gives those that another process got in the way of. */
    const merge = (totals: ReadonlyArray<Total>) =>
      Effect.gen(function* () {
        const texts = yield* connection.transact<string | null>(() => totals.map((it) => ["HGET", it.key, it.common]))
        const commands = yield* parsing(() =>
          totals.map(({ key, field, common, addTo }, at) => {
            const text = texts[at] ?? ""
            return ["EVAL", MERGE, "1", key, field, common, text, addTo(text)]
          })
        )
        const merged = yield* connection.transact<number>(() => commands)
        return totals.filter((_, at) => merged[at] === 0)
      })

    /** Leaves no field of its own behind, or each process that ever ran would slow every check. */
    const close = Effect.gen(function* () {
      if (isBehind) yield* catchUp
      yield* send(() => [["ZREM", keys.leases, share.owner]])
      isClosed = true
      const left = [...share.totals()]
      while (left.length > 0) left.push(...(yield* merge(left.splice(-BATCH))))
    })

    const inTurn = (yield* Effect.makeSemaphore(1)).withPermits(1)
    yield* Effect.addFinalizer(() => Effect.ignore(inTurn(close)))
    yield* Effect.ignore(renew)
    connection.maintain((isNewConnection) =>
      Effect.suspend(() => {
        // A server that has restarted may have lost what it was given.
        isBehind ||= isNewConnection
        const isDue = isNewConnection || performance.now() - renewedAt >= RENEW_MILLIS
        const work = [...(isBehind ? [catchUp] : []), ...(isDue ? [renew] : [])]
        return inTurn(Effect.forEach(work, Effect.ignore, { concurrency: 2, discard: true }))
      })
    )

    return SpendStore.of({
      batches: makeRedisBatches(connection, now, (accounts, id) => standings(accounts, undefined, id)),
      standing: (account) => Effect.map(standings([account]), ([standing]) => standing!),
      standings: (accounts) => standings(accounts),
      reserve,
      release,
      settle: (spend) => Effect.ignore(write(() => share.settle(spend))),
      tallies
    })
  })
