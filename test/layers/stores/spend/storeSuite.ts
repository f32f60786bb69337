import { expect, it } from "@effect/vitest"
import { Effect, type Scope, TestClock } from "effect"
import { randomUUID } from "node:crypto"
import { Cost, Usage } from "../../../../src/index.js"
import { DAY_MILLIS, HOUR_MILLIS } from "../../../../src/schema/internal/time.js"
import { type Account, hasRoom, type Limit } from "../../../../src/schema/spend/limit.js"
import type { Spend } from "../../../../src/schema/spend/spend.js"
import { type Dimension, groupTallies } from "../../../../src/schema/spend/totals.js"
import type { BatchReservation, SpendStore } from "../../../../src/services/spendStore.js"

type Store = SpendStore["Type"]

export const account = (id: string, limit: Limit | undefined = { usd: 1, per: "day" }): Account => ({
  id,
  limit,
  unpriced: "allow"
})

const idsOf = (accounts: ReadonlyArray<Account>) => [...new Set(accounts.map(({ id }) => id))]

/** By default it is sent at the start of the test clock. */
export const spend = (usd: string | undefined, inputTokens: number, fields: Partial<Spend> = {}): Spend => ({
  id: randomUUID(),
  at: "1970-01-01T00:00:00.000Z",
  providerName: "acme",
  modelName: "tiny",
  outcome: "success",
  usage: Usage.make({ inputTokens }),
  ...(usd !== undefined && { cost: { ...Cost.sum([]), total: usd } }),
  partial: false,
  ...fields
})

export const settle = (store: Store, accounts: ReadonlyArray<Account>, entry: Spend) =>
  store.settle({ ...entry, accounts: idsOf(accounts) })

/** Gives the attempt, if there was room for it. If it lapses, it costs a cent. */
export const reserve = (store: Store, accounts: ReadonlyArray<Account>, usd: string, fields: Partial<Spend> = {}) =>
  Effect.suspend(() => {
    const estimate = Usage.make({ inputTokens: 5 })
    const entry = spend("0.01", 0, { accounts: idsOf(accounts), outcome: "interrupted", estimate, ...fields })
    const amount = { usd, tokens: 10 }
    return Effect.map(store.reserve({ spend: entry, accounts, amount }), (standings) =>
      accounts.every((it, at) => hasRoom(it, standings[at]!, amount)) ? entry : undefined
    )
  })

export const used = (store: Store, whose: Account) => Effect.map(store.standing(whose), (it) => it.used)

export const totals = (store: Store, by: ReadonlyArray<Dimension>, since?: string, until?: string) =>
  Effect.map(
    store.tallies({ since: since ? Date.parse(since) : -Infinity, until: until ? Date.parse(until) : Infinity }),
    (tallies) => groupTallies(tallies, by)
  )

/** It lapses an hour after the start of the test clock, and then costs a quarter. */
export const reserveBatch = (
  store: Store,
  id: string,
  accounts: ReadonlyArray<Account>,
  usd: string,
  { isSent = false, until = HOUR_MILLIS, ...fields }: Partial<Spend & Pick<BatchReservation, "isSent" | "until">> = {}
) => {
  const estimate = Usage.make({ inputTokens: 5 })
  const entry = spend("0.25", 0, { id, accounts: idsOf(accounts), outcome: "interrupted", estimate, ...fields })
  return store.batches.reserve({ spend: entry, accounts, amount: { usd, tokens: 10 }, until, isSent })
}

/** Items of a batch, at a tenth of a cent and one token each. */
export const items = (batchId: string, from: number, count: number, fields: Partial<Spend> = {}): Array<Spend> =>
  Array.from({ length: count }, (_, at) =>
    spend("0.001", 1, { id: `${batchId}:${from + at}`, accounts: ["key:a"], ...fields })
  )

/** In the frozen samples, a batch has reserved $1 until 13:00, and its items 0, 1 and 9 are recorded. */
export const checkStoredBatch = (open: Effect.Effect<Store, unknown, Scope.Scope>) =>
  Effect.gen(function* () {
    const [a, at] = [account("key:a"), "2027-01-31T12:00:00.000Z"]
    yield* TestClock.setTime(Date.parse(at))
    const store = yield* open
    expect(yield* store.standing(a)).toMatchObject({ used: { usd: "0.003" }, reserved: { usd: "1" }, inFlight: 1 })
    yield* TestClock.adjust("1 hour")
    expect(yield* totals(store, [])).toMatchObject([{ requests: 4, estimatedRequests: 1, cost: "0.253" }])
    expect(yield* used(store, a)).toEqual({ usd: "0.253", tokens: 8 })
    const all = items("x", 0, 10, { at })
    expect(yield* store.batches.settle("x", all)).toEqual(all.slice(2, 9))
    yield* store.batches.release("digest")
    expect(yield* used(store, a)).toEqual({ usd: "0.01", tokens: 10 })
  })

/** What every spend store has to do. `fresh` gives an empty one. */
export const spendStoreSuite = (fresh: Effect.Effect<Store, unknown, Scope.Scope>) => {
  const test = (name: string, body: (store: Store) => Effect.Effect<unknown, unknown>) =>
    it.scoped(name, () => Effect.flatMap(fresh, body))
  const [a, b] = [account("key:a"), account("budget:a")]
  const atOnce = { concurrency: "unbounded" } as const

  test("adds money exactly, however small or large, for each account", (store) =>
    Effect.gen(function* () {
      const dime = Effect.suspend(() => settle(store, [a], spend("0.1", 3)))
      yield* Effect.replicateEffect(dime, 300, atOnce)
      yield* settle(store, [a], spend("90000000000.000000000000000000001", 0))
      expect(yield* used(store, a)).toEqual({ usd: "90000000030.000000000000000000001", tokens: 900 })
      expect(yield* used(store, b)).toEqual({ usd: "0", tokens: 0 })
      expect(yield* totals(store, [])).toMatchObject([{ requests: 301, cost: "90000000030.000000000000000000001" }])
    }))

  test("charges an estimate in place of an early count, and a provider's bill in place of a price", (store) =>
    Effect.gen(function* () {
      yield* settle(store, [a], spend("0.5", 3, { estimate: Usage.make({ inputTokens: 3, outputTokens: 7 }) }))
      yield* settle(store, [a], spend("0", 1, { cost: { ...Cost.sum([]), total: "9", reported: "0.25" } }))
      expect(yield* used(store, a)).toEqual({ usd: "0.75", tokens: 11 })
      expect(yield* totals(store, [])).toMatchObject([{ cost: "0.75", totalTokens: 11, estimatedRequests: 1 }])
    }))

  test("starts again with each period, and charges an attempt to the one in which it was sent", (store) =>
    Effect.gen(function* () {
      const [eve, forEver] = [{ at: "1969-12-31T23:59:59.999Z" }, account("key:a", { usd: 9 })]
      yield* TestClock.setTime(Date.parse(eve.at))
      yield* settle(store, [a, forEver], spend("1", 1, eve))
      yield* TestClock.adjust(1)
      yield* settle(store, [a, forEver], spend("0.5", 2))
      yield* settle(store, [a, forEver], spend("2", 4, eve))
      expect(yield* used(store, a)).toEqual({ usd: "0.5", tokens: 2 })
      expect(yield* used(store, forEver)).toEqual({ usd: "3.5", tokens: 7 })
    }))

  test("gives room to as many attempts at once as fit", (store) =>
    Effect.gen(function* () {
      yield* settle(store, [a], spend("0.3", 1))
      const entries = yield* Effect.replicateEffect(reserve(store, [a], "0.1"), 50, atOnce)
      expect(entries.filter(Boolean)).toHaveLength(7)
      expect(yield* store.standing(a)).toMatchObject({ reserved: { usd: "0.7", tokens: 70 }, inFlight: 7 })
    }))

  test("lets an attempt that does not fit go alone, until the limit is reached", (store) =>
    Effect.gen(function* () {
      const first = yield* reserve(store, [a], "5")
      expect(yield* reserve(store, [a], "0.01")).toBeUndefined()
      yield* settle(store, [a], spend("0.99", 1, { id: first!.id }))
      const second = yield* reserve(store, [a], "5")
      yield* settle(store, [a], spend("0.01", 1, { id: second!.id }))
      expect(yield* reserve(store, [a], "0")).toBeUndefined()
      expect(yield* store.standing(a)).toMatchObject({ used: { usd: "1" }, reserved: { usd: "0" }, inFlight: 0 })
    }))

  test("reserves from all accounts or from none", (store) =>
    Effect.gen(function* () {
      const few = account("budget:few", { tokens: 15 })
      expect(yield* reserve(store, [a, few], "0.1")).toBeDefined()
      expect(yield* reserve(store, [a, few], "0.1")).toBeUndefined()
      expect(yield* store.standing(a)).toMatchObject({ reserved: { usd: "0.1" }, inFlight: 1 })
    }))

  test("holds one account to two limits, and charges it once", (store) =>
    Effect.gen(function* () {
      const both = [a, account("key:a", { usd: 0.5, per: "day" }), account("key:a", { usd: 3, per: "month" })]
      const entry = yield* reserve(store, both, "0.3")
      expect(yield* reserve(store, both, "0.3")).toBeUndefined()
      expect(yield* store.standing(a)).toMatchObject({ reserved: { usd: "0.3" }, inFlight: 1 })
      yield* settle(store, both, spend("0.2", 1, { id: entry!.id }))
      for (const it of both) expect(yield* used(store, it)).toEqual({ usd: "0.2", tokens: 1 })
    }))

  test("records nothing for a reservation that is released", (store) =>
    Effect.gen(function* () {
      const entry = yield* reserve(store, [a], "1")
      yield* Effect.replicateEffect(store.release(entry!.id!), 2)
      expect(yield* store.standing(a)).toMatchObject({ used: { usd: "0" }, reserved: { usd: "0" }, inFlight: 0 })
      expect(yield* totals(store, [])).toEqual([])
    }))

  test("counts an attempt once, as it was last settled", (store) =>
    Effect.gen(function* () {
      const entry = spend(undefined, 9)
      yield* settle(store, [a], entry)
      yield* Effect.replicateEffect(settle(store, [a, b], spend("0.2", 2, { id: entry.id })), 2, atOnce)
      for (const it of [a, b]) expect(yield* used(store, it)).toEqual({ usd: "0.2", tokens: 2 })
      expect((yield* store.standing(a)).unpriced).toBeUndefined()
      expect(yield* totals(store, [])).toMatchObject([{ requests: 1, cost: "0.2", unpricedRequests: 0 }])
    }))

  test("remembers the period's latest attempt that had no price", (store) =>
    Effect.gen(function* () {
      yield* settle(store, [a], spend(undefined, 9, { modelName: "free?" }))
      yield* settle(store, [a], spend("0.1", 1))
      expect((yield* store.standing(a)).unpriced).toMatchObject({ modelName: "free?", usage: { inputTokens: 9 } })
      expect((yield* store.standing(b)).unpriced).toBeUndefined()
    }))

  test("totals by account, model and day", (store) =>
    Effect.gen(function* () {
      const [odd, unlimited] = [account(`budget:'); "é😀\\ {a:b}`), { ...account("key:z"), limit: undefined }]
      const saved = { ...Cost.sum([]), total: "1", saved: "-0.25" }
      yield* settle(store, [a, odd], spend("1", 1, { cost: saved }))
      yield* settle(store, [a], spend("2", 2, { modelName: "big", at: "1970-01-02T08:00:00.000Z" }))
      yield* settle(store, [unlimited], spend(undefined, 4))
      yield* settle(store, [], spend("8", 8))
      const rows = (by: ReadonlyArray<Dimension>) =>
        Effect.map(totals(store, by), (rows) => rows.map((row) => [...by.map((name) => row[name]), row.cost]))
      expect(yield* rows(["account", "model"])).toEqual([
        [undefined, "acme/tiny", "8"],
        [odd.id, "acme/tiny", "1"],
        ["key:a", "acme/big", "2"],
        ["key:a", "acme/tiny", "1"],
        ["key:z", "acme/tiny", undefined]
      ])
      expect(yield* rows(["day"])).toEqual([
        ["1970-01-01", "9"],
        ["1970-01-02", "2"]
      ])
      expect(yield* totals(store, [])).toMatchObject([
        { requests: 4, inputTokens: 15, cost: "11", saved: "-0.25", unpricedRequests: 1 }
      ])
    }))

  test("totals from one instant until before another", (store) =>
    Effect.gen(function* () {
      const times = ["01T00:00", "01T12:00", "02T00:00", "02T23:59", "03T06:00", "03T18:00"]
      const time = (at: number) => `1970-01-${times[at]}:00.000Z`
      for (const at of times.keys()) yield* settle(store, [a], spend("0", 2 ** at, { at: time(at) }))
      for (const from of times.keys())
        for (const to of times.keys()) {
          const [row] = yield* totals(store, [], time(from), time(to))
          expect(row?.inputTokens ?? 0).toBe(Math.max(0, 2 ** to - 2 ** from))
        }
    }))

  const forEver = account("key:a", { usd: 1 })
  const NOTHING = { used: { usd: "0", tokens: 0 }, reserved: { usd: "0", tokens: 0 }, inFlight: 0 }

  test("reserves for a batch only if all of it fits every account, or if it was sent", (store) =>
    Effect.gen(function* () {
      const few = account("budget:few", { tokens: 9 })
      expect(yield* reserveBatch(store, "x", [a], "1.01")).toEqual({ isGranted: false, standings: [NOTHING] })
      expect(yield* reserveBatch(store, "x", [a, few], "0.1")).toMatchObject({ isGranted: false })
      expect(yield* reserveBatch(store, "x", [a, forEver], "1")).toEqual({
        isGranted: true,
        standings: [NOTHING, NOTHING]
      })
      expect(yield* reserveBatch(store, "y", [a], "5", { isSent: true })).toMatchObject({ isGranted: true })
      expect(yield* store.standings([a, few])).toEqual([
        { ...NOTHING, reserved: { usd: "6", tokens: 20 }, inFlight: 2 },
        NOTHING
      ])
      expect(yield* totals(store, [])).toEqual([])
    }))

  test("a batch and attempts take room from each other", (store) =>
    Effect.gen(function* () {
      yield* settle(store, [a], spend("0.1", 1))
      yield* reserve(store, [a], "0.3")
      expect(yield* reserveBatch(store, "x", [a], "0.61")).toMatchObject({ isGranted: false })
      expect(yield* reserveBatch(store, "x", [a], "0.6")).toMatchObject({ isGranted: true })
      expect(yield* reserve(store, [a], "0.01")).toBeUndefined()
      yield* Effect.replicateEffect(store.batches.release("x"), 2)
      expect(yield* store.standing(a)).toMatchObject({ used: { usd: "0.1" }, reserved: { usd: "0.3" }, inFlight: 1 })
    }))

  test("a batch's reservation replaces its earlier one, which stays if it is refused", (store) =>
    Effect.gen(function* () {
      yield* reserveBatch(store, "x", [a, b], "0.8")
      const again = yield* reserveBatch(store, "x", [a], "0.9", { at: "1970-01-01T00:10:00.000Z" })
      expect(again).toEqual({ isGranted: true, standings: [NOTHING] })
      expect(yield* reserveBatch(store, "x", [a], "2")).toMatchObject({ isGranted: false })
      expect(yield* store.standings([a, b])).toMatchObject([{ reserved: { usd: "0.9" }, inFlight: 1 }, NOTHING])
    }))

  test("a batch that has lapsed is charged its estimate in the period when it was sent, until it is released", (store) =>
    Effect.gen(function* () {
      yield* reserveBatch(store, "x", [a], "1")
      yield* TestClock.setTime(HOUR_MILLIS - 1)
      expect(yield* store.standing(a)).toMatchObject({ used: { usd: "0" }, inFlight: 1 })
      yield* TestClock.adjust(1)
      expect(yield* store.standing(a)).toEqual({ ...NOTHING, used: { usd: "0.25", tokens: 5 } })
      expect(yield* reserveBatch(store, "y", [a], "0.76")).toMatchObject({ isGranted: false })
      yield* TestClock.adjust("3 days")
      expect(yield* store.standings([a, forEver])).toMatchObject([NOTHING, { used: { usd: "0.25" } }])
      for (const until of [undefined, "1970-01-01T00:01Z"])
        expect(yield* totals(store, [], undefined, until)).toMatchObject([{ estimatedRequests: 1, cost: "0.25" }])
      expect(yield* totals(store, [], "1970-01-01T00:01Z")).toEqual([])
      yield* Effect.replicateEffect(store.batches.release("x"), 2)
      expect(yield* store.standing(forEver)).toEqual(NOTHING)
      expect(yield* totals(store, [])).toEqual([])
    }))

  test("a lapsed batch gives its room to attempts, and its estimate way to a new reservation", (store) =>
    Effect.gen(function* () {
      yield* reserveBatch(store, "x", [a], "1")
      yield* TestClock.adjust("1 hour")
      expect(yield* reserve(store, [a], "0.1")).toBeDefined()
      yield* reserveBatch(store, "x", [a], "0.9", { until: DAY_MILLIS })
      expect(yield* store.standing(a)).toMatchObject({ used: { usd: "0" }, reserved: { usd: "1" }, inFlight: 2 })
      expect(yield* totals(store, [])).toEqual([])
    }))

  test("the estimate of a batch that nobody has read in 45 days is final", (store) =>
    Effect.gen(function* () {
      for (const round of [1, 2, 3]) {
        const now = round * 46 * DAY_MILLIS
        yield* TestClock.setTime(now)
        yield* reserveBatch(store, "x", [forEver], "0.1", { at: new Date(now).toISOString(), until: now + 1 })
      }
      yield* store.batches.release("x")
      expect(yield* store.standing(forEver)).toEqual({ ...NOTHING, used: { usd: "0.5", tokens: 10 } })
      expect(yield* totals(store, [])).toMatchObject([{ estimatedRequests: 2, cost: "0.5" }])
    }))

  test("counts each item of a batch once, in any order, and for 30 days", (store) =>
    Effect.gen(function* () {
      const [late, early] = [items("x", 7, 10), items("x", 0, 10)]
      expect(yield* store.batches.settle("x", [...late, ...late])).toEqual(late)
      expect(yield* store.batches.settle("x", early)).toEqual(early.slice(0, 7))
      expect(yield* store.batches.settle("x", [])).toEqual([])
      yield* TestClock.adjust("30 days")
      expect(yield* store.batches.settle("x:1", items("x:1", 0, 3))).toHaveLength(3)
      expect(yield* store.batches.settle("x", items("x", 0, 17))).toEqual([])
      expect(yield* used(store, forEver)).toEqual({ usd: "0.02", tokens: 20 })
      expect(yield* totals(store, [])).toMatchObject([{ requests: 20, cost: "0.02" }])
    }))

  test("charges each item of a batch to its own accounts, model and time", (store) =>
    Effect.gen(function* () {
      yield* settle(store, [a], spend("0.5", 1))
      yield* store.batches.settle("x", [
        ...items("x", 0, 2),
        ...items("x", 2, 3, { accounts: [a.id, b.id], at: "1970-01-01T06:00:00.000Z" }),
        spend(undefined, 9, { id: "x:5", accounts: [b.id], modelName: "free?" })
      ])
      expect(yield* store.standings([a, b])).toMatchObject([
        { used: { usd: "0.505", tokens: 6 } },
        { used: { usd: "0.003", tokens: 12 }, unpriced: { modelName: "free?" } }
      ])
      expect(yield* totals(store, ["model"])).toMatchObject([
        { model: "acme/free?", unpricedRequests: 1 },
        { model: "acme/tiny", requests: 6, cost: "0.505" }
      ])
      expect(yield* totals(store, [], "1970-01-01T05:59Z")).toMatchObject([{ requests: 3, cost: "0.003" }])
    }))

  test("counts a batch once that has more items than a store keeps attempts", (store) =>
    Effect.gen(function* () {
      for (const fresh of [1000, 0])
        for (let from = 0; from < 12_000; from += 1000)
          expect(yield* store.batches.settle("x", items("x", from, 1000))).toHaveLength(fresh)
      expect(yield* used(store, a)).toEqual({ usd: "12", tokens: 12_000 })
      expect(yield* totals(store, [])).toMatchObject([{ requests: 12_000, cost: "12" }])
    }))

  test("says what is wrong with a batch's item or reservation, and stores nothing", (store) =>
    Effect.gen(function* () {
      for (const [call, problem] of [
        ...["y:1", "x:", "x:01", "x:10000000"].map(
          (id) => [store.batches.settle("x", [...items("x", 0, 1), spend("1", 1, { id })]), "and an index"] as const
        ),
        [store.batches.settle("x", [spend("NaN", 1, { id: "x:0" })]), "a cost in decimals"] as const,
        [reserveBatch(store, "x", [a], "1", { until: NaN }), "a time at which it lapses"] as const
      ])
        expect((yield* Effect.flip<unknown, Error, never>(call)).message).toContain(problem)
      expect(yield* store.standing(a)).toEqual(NOTHING)
      expect(yield* store.batches.settle("x", items("x", 0, 1))).toHaveLength(1)
    }))
}

/** What a store has to do with batches if processes share it. `fresh` gives the way to open an empty one, once for each. */
export const sharedBatchSuite = (
  fresh: Effect.Effect<Effect.Effect<Store, unknown, Scope.Scope>, unknown, Scope.Scope>
) => {
  const a = account("key:a", { usd: 1 })
  const atOnce = { concurrency: "unbounded" } as const
  const three = Effect.flatMap(fresh, (open) => Effect.replicateEffect(open, 3))

  it.scoped("a batch's reservation outlasts its process, lapses with none there, and is released by another", () =>
    Effect.gen(function* () {
      const open = yield* fresh
      const inProcess = <A, E>(use: (store: Store) => Effect.Effect<A, E>) => Effect.scoped(Effect.flatMap(open, use))
      yield* inProcess((store) => reserveBatch(store, "x", [a], "1"))
      expect(yield* inProcess((store) => reserve(store, [a], "0.1"))).toBeUndefined()
      yield* TestClock.adjust("9 days")
      expect(yield* inProcess((store) => store.standing(a))).toMatchObject({ used: { usd: "0.25" }, inFlight: 0 })
      expect(yield* inProcess((store) => totals(store, []))).toMatchObject([{ requests: 1, cost: "0.25" }])
      yield* inProcess((store) => Effect.zip(store.batches.settle("x", items("x", 0, 2)), store.batches.release("x")))
      expect(yield* inProcess((store) => used(store, a))).toEqual({ usd: "0.002", tokens: 2 })
    })
  )

  it.scoped("processes that race reserve for as many batches as fit, and for the same batch once", () =>
    Effect.gen(function* () {
      const stores = yield* three
      const race = (count: number, idOf: (at: number) => string, usd: string) =>
        Effect.forEach(Array(count).keys(), (at) => reserveBatch(stores[at % 3]!, idOf(at), [a], usd), atOnce).pipe(
          Effect.map((all) => all.filter(({ isGranted }) => isGranted).length)
        )
      expect(yield* race(9, () => "same", "0.6")).toBe(9)
      expect(yield* race(30, String, "0.1")).toBe(4)
      expect(yield* stores[0]!.standing(a)).toMatchObject({ reserved: { usd: "1" }, inFlight: 5 })
    })
  )

  it.scoped("processes that read the same results at once are each given different items", () =>
    Effect.gen(function* () {
      const stores = yield* three
      const given = yield* Effect.forEach(
        Array(30).keys(),
        (at) => stores[at % 3]!.batches.settle(`x${at % 2}`, items(`x${at % 2}`, (at * 70) % 300, 100)),
        atOnce
      )
      const ids = given.flat().map(({ id }) => id)
      expect([ids.length, new Set(ids).size]).toEqual([760, 760])
      expect(yield* used(stores[0]!, a)).toEqual({ usd: "0.76", tokens: 760 })
      expect(yield* totals(stores[1]!, [])).toMatchObject([{ requests: 760, cost: "0.76" }])
    })
  )
}
