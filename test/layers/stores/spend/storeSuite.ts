import { expect, it } from "@effect/vitest"
import { Effect, type Scope, TestClock } from "effect"
import { Cost, Usage } from "../../../../src/index.js"
import type { Account } from "../../../../src/schema/spend/limit.js"
import type { Spend } from "../../../../src/schema/spend/spend.js"
import type { SpendStore } from "../../../../src/services/spendStore.js"

const account = (id: string): Account => ({ id, limit: { usd: 1, per: "day" }, unpriced: "allow" })

const spend = (usd: string, inputTokens: number, fields: Partial<Spend> = {}): Spend => ({
  at: "2026-01-05T12:00:00.000Z",
  providerName: "acme",
  modelName: "tiny",
  outcome: "success",
  usage: Usage.make({ inputTokens }),
  cost: { ...Cost.sum([]), total: usd },
  partial: false,
  ...fields
})

/** What every spend store has to do. `fresh` gives an empty one. */
export const spendStoreSuite = (fresh: Effect.Effect<SpendStore["Type"], unknown, Scope.Scope>) => {
  const test = (name: string, body: (store: SpendStore["Type"]) => Effect.Effect<unknown, unknown>) =>
    it.scoped(name, () => Effect.flatMap(fresh, body))
  const [a, b] = [account("key:a"), account("budget:a")]

  test("adds money exactly, however small or large, for each account", ({ settle, used }) =>
    Effect.gen(function* () {
      yield* Effect.replicateEffect(settle(a, spend("0.1", 3)), 300, { concurrency: "unbounded" })
      yield* settle(a, spend("90000000000.000000000000000000001", 0))
      expect(yield* used(a)).toEqual({ usd: "90000000030.000000000000000000001", tokens: 900 })
      expect(yield* used(b)).toEqual({ usd: "0", tokens: 0 })
    }))

  test("charges an estimate in place of an early count, and a provider's bill in place of a price", (store) =>
    Effect.gen(function* () {
      yield* store.settle(a, spend("0.5", 3, { estimate: Usage.make({ inputTokens: 3, outputTokens: 7 }) }))
      yield* store.settle(a, spend("0", 1, { cost: { ...Cost.sum([]), total: "9", reported: "0.25" } }))
      expect(yield* store.used(a)).toEqual({ usd: "0.75", tokens: 11 })
    }))

  test("starts again with each period", ({ settle, used }) =>
    Effect.gen(function* () {
      yield* TestClock.setTime(Date.parse("1969-12-31T23:59:59.999Z"))
      yield* settle(a, spend("1", 1))
      yield* TestClock.adjust(1)
      yield* settle(a, spend("0.5", 2))
      expect(yield* used(a)).toEqual({ usd: "0.5", tokens: 2 })
    }))
}
