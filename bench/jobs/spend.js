// What a request asks of the spend store, and the traffic that fills one.
import { randomUUID } from "node:crypto"
import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import * as Cost from "heddle/Cost"
import * as Usage from "heddle/Usage"
import { openSqliteSpendStore } from "../../build/layers/stores/spend/open.js"

export const [KEYS, MODELS, CHECKS] = [40, 5, 2000]

const usage = Usage.make({ inputTokens: 1200, outputTokens: 300 })
const cost = { ...Cost.sum([]), input: "0.0015", output: "0.003", total: "0.0045" }

export const attempt = (number, time) => ({
  id: randomUUID(),
  at: new Date(time).toISOString(),
  providerName: "openai",
  modelName: `model-${Math.floor(number / KEYS) % MODELS}`,
  accounts: [`key:developer-${number % KEYS}`],
  outcome: "success",
  usage,
  cost,
  partial: false
})

export const prepare = async ({ file }) => {
  const store = await Effect.runPromise(
    Effect.flatMap(Scope.make(), (it) => Scope.extend(openSqliteSpendStore(file), it))
  )
  const check = (_, number) =>
    Effect.gen(function* () {
      const spend = attempt(number, Date.now())
      const accounts = [{ id: spend.accounts[0], limit: { usd: 1e6, per: "month" }, unpriced: "refuse" }]
      yield* store.standing(accounts[0])
      yield* store.reserve({ spend, accounts, amount: { usd: "0.1", tokens: 10_000 } })
      yield* store.settle(spend)
    })
  return () => Effect.runPromise(Effect.forEach(Array.from({ length: CHECKS }), check, { concurrency: 8 }))
}
