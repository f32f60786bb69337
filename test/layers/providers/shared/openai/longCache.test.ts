import { expect, it } from "@effect/vitest"
import { Effect, Either, Layer, TestClock } from "effect"
import { Message, ModelAdapter, Part, Pricing, Simulator, Usage } from "../../../../../src/index.js"
import { causesIn, gpt, minute, reportOn, said } from "../../../../programs/doctor/logs.js"
import { GPT, layerOf } from "../../../../support/sending.js"

const ask = (ttl: "30m" | "12h", topic: string) =>
  ModelAdapter.request({
    messages: [Message.user(`Thread the ${topic}. `.repeat(1000), Part.cachePoint({ ttl }), "How?")],
    settings: { openAiResponses: { promptCacheOptions: { mode: "explicit" } } }
  })

it.effect("a 12-hour point costs twice as much to write, and outlasts a 30-minute one", () =>
  Effect.gen(function* () {
    const both = Effect.all([ask("30m", "loom"), ask("12h", "warp")])
    const [short, long] = yield* both
    expect(short.usage).not.toHaveProperty("cacheWrite12hTokens")
    expect(long.usage.cacheWrite12hTokens).toBe(short.usage.cacheWriteTokens)
    expect(Number(long.cost?.cacheWrite) / Number(short.cost?.cacheWrite)).toBe(2)
    expect(Usage.add(long.usage, long.usage).cacheWrite12hTokens).toBe(2 * long.usage.cacheWriteTokens)
    yield* TestClock.adjust("11 hours")
    expect((yield* both).map(({ usage }) => usage.cacheReadTokens)).toEqual([0, long.usage.cacheWriteTokens])
  }).pipe(Effect.provide(Layer.provide(layerOf(GPT), Simulator.layer())))
)

it("12-hour writes have their own rate, or no price", () => {
  const usage = Usage.make({ inputTokens: 3e6, cacheWriteTokens: 2e6, cacheWrite12hTokens: 1e6 })
  const rates = { input: 4, output: 20, cacheWrite: 5 }
  expect(Either.getOrThrow(Pricing.calculate({ ...rates, cacheWrite12h: 10 }, usage)).total).toBe("19")
  expect(Either.getOrThrow(Either.flip(Pricing.calculate(rates, usage))).message).toContain("cacheWrite12h")
})

it("the doctor knows how long 12 hours last, and what missing them costs", () => {
  const log = (ttl: string, ...minutes: Array<number>) =>
    minutes.map((time, at) => gpt(said(at + 1), { prompt_cache_options: { ttl } }, minute(time)))
  expect(causesIn(...log("12h", 0, 700, 1421))).toEqual(["3 expired"])
  const lost = (ttl: string) => Number(reportOn(...log(ttl, 0, 800)).findings[0]?.lostCost)
  // A read costs a tenth of the input price.
  expect(lost("12h") / lost("30m")).toBeCloseTo((2.5 - 0.1) / (1.25 - 0.1))
})
