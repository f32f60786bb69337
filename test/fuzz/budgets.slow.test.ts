import { expect } from "@effect/vitest"
import { Effect, Layer, Schema, Stream, TestContext } from "effect"
import {
  Agent,
  Budget,
  ConcurrencyLimitedModel,
  FallbackModel,
  Ledger,
  Message,
  ModelAdapter,
  SpendStore,
  Tool
} from "../../src/index.js"
import { billingProvider, fastForward, type Plan } from "../support/billing.js"
import { scratchFile } from "../support/files.js"
import { chat, json, type Scripted, type Sent, status } from "../support/provider.js"
import type { Dice } from "./dice.js"
import { fuzz } from "./fuzz.js"

/** The most that one call writes: ten cents' worth. */
const LARGEST = 1000

/** A first reply that costs nothing, and starts three children. */
const delegates = json({
  ...chat.body(),
  choices: [
    {
      message: {
        tool_calls: [1, 2, 3].map((at) => ({
          id: `c${at}`,
          type: "function",
          function: { name: "child", arguments: "{}" }
        }))
      },
      finish_reason: "tool_calls"
    }
  ],
  usage: { prompt_tokens: 1, completion_tokens: 0 }
})

const planFor =
  ({ below, oneIn }: Dice) =>
  ({ body }: Sent): Plan | Scripted => {
    if (oneIn(5)) return status(oneIn(2) ? 503 : 429)
    if (body.tools && body.messages.length === 1) return delegates
    const tokens = 10 * (1 + below(Math.min(body.max_completion_tokens ?? LARGEST, LARGEST) / 10))
    return { tokens, millis: 10 * (1 + below(5)), reportsUsage: !oneIn(6), ...(oneIn(5) && { breaksAfter: below(10) }) }
  }

const jobFor = (dice: Dice, depth = 0): Effect.Effect<unknown, unknown, ModelAdapter.ModelAdapter> => {
  const { below, pick } = dice
  const settings = { maxTokens: pick([undefined, 100, 500, 1000, 3000]) }
  const request = { messages: [Message.user("Hi")], settings }
  const events = ModelAdapter.stream(request)
  const simple = [
    () => ModelAdapter.request(request),
    () => Stream.runDrain(events),
    () => Stream.runDrain(Stream.take(events, 1 + below(12)))
  ]
  const inner = () => jobFor(dice, depth + 1)
  const nested = [
    () => Effect.timeout(inner(), below(60)),
    () => Stream.runDrain(Stream.mapEffect(Stream.take(events, 2), inner)),
    () => {
      const run = () => pick([inner, () => Agent.run(Agent.make({ settings }), "Help")])()
      const child = Tool.make({ name: "child", description: "Helps.", parameters: Schema.Struct({}), run })
      const maxCost = pick([0.05, 0.15, 5])
      return Agent.run(Agent.make({ tools: [child], settings, limits: { maxCost } }), "Go").pipe(
        Effect.merge,
        Effect.tap(({ cost }) =>
          expect(Number(cost?.total ?? 0)).toBeLessThanOrEqual(maxCost + LARGEST / 10_000 + 1e-9)
        )
      )
    }
  ]
  return pick<() => ReturnType<typeof jobFor>>(depth < 2 ? [...simple, ...nested] : simple)()
}

fuzz(
  "any mix of calls stays within a budget and one call, and the store's total is the sum of the attempts",
  { runs: 6, share: 1 / 25 },
  Effect.succeed((dice: Dice) =>
    Effect.gen(function* () {
      const { bill, sent, model } = billingProvider(planFor(dice))
      const tokens = dice.pick([500, 2500, 10_000, 40_000])
      const routes = FallbackModel.layer([model({ maxRetries: dice.below(3) }), model({ maxRetries: 0 })])
      // With more permits than there are streams to read while making calls.
      const limited = dice.oneIn(3) ? Layer.provide(ConcurrencyLimitedModel.layer(100), routes) : routes
      const Model = Layer.provide(Budget.layer({ usd: tokens / 10_000, account: "all" }), limited)
      const Store = dice.oneIn(4) ? SpendStore.layerSqlite(yield* scratchFile("spend.db")) : SpendStore.layerMemory()
      const jobs = Array.from({ length: 1 + dice.below(25) }, () => Effect.delay(jobFor(dice), dice.below(3) * 20))

      return yield* Effect.gen(function* () {
        const ended = yield* fastForward(Effect.all(jobs, { concurrency: "unbounded", mode: "either" }))
        const refusals = ended.flatMap((it) => (it._tag === "Left" ? [(it.left as { reason?: string }).reason] : []))
        const [[row], { total }] = [yield* SpendStore.totals({ by: ["account"] }), yield* Ledger.summary]

        expect(bill.tokens).toBeLessThanOrEqual(tokens + LARGEST)
        expect(row?.outputTokens ?? 0).toBeLessThanOrEqual(tokens + LARGEST)
        expect([row?.requests ?? 0, row?.cost ?? "0"]).toEqual([sent.length, total.cost?.total ?? "0"])
        expect(refusals).not.toContain("busy")
        if (refusals.includes("usd")) expect(row!.outputTokens).toBeGreaterThanOrEqual(tokens)
        const account = { id: "budget:all", limit: {}, unpriced: "allow" } as const
        expect(yield* (yield* SpendStore.SpendStore).standing(account)).toMatchObject({ inFlight: 0 })
        return refusals.includes("usd")
      }).pipe(Effect.provide([Layer.provideMerge(Model, Store), Ledger.layerMemory()]))
    }).pipe(Effect.scoped, Effect.provide(TestContext.TestContext))
  )
)
