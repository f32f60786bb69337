import { expect, it } from "@effect/vitest"
import { DateTime, Effect, Layer, TestClock } from "effect"
import { ModelAdapter, SpendStore } from "../../../src/index.js"
import { ATTEMPTS_KEPT } from "../../../src/layers/stores/spend/memory.js"
import { anthropic, scriptedModel } from "../../support/provider.js"
import { settle, spend } from "./spend/storeSuite.js"

const NOON = Date.parse("1970-01-02T12:00Z")

const withCalls = <A, E>(read: Effect.Effect<A, E, SpendStore.SpendStore>) =>
  ModelAdapter.request("Hi").pipe(
    Effect.zipRight(TestClock.setTime(NOON)),
    Effect.zipRight(ModelAdapter.request("Hi")),
    Effect.zipRight(read),
    Effect.provide([scriptedModel(anthropic).layer, SpendStore.layerMemory()])
  )

it.effect("a store records every attempt, with no budget", () =>
  Effect.map(withCalls(SpendStore.totals({ by: ["model"] })), (rows) =>
    expect(rows).toMatchObject([
      { model: "anthropic/claude-sonnet-4-6", requests: 2, cost: "0.00021", totalTokens: 30 }
    ])
  )
)

it.effect.each([NOON, new Date(NOON), DateTime.unsafeMake(NOON), "1970-01-02", "1970-01-02T13:00+01:00"])(
  "totals start and end at %j",
  (time) =>
    Effect.map(
      withCalls(
        Effect.forEach([{ since: time }, { until: time }], (range) => SpendStore.totals({ by: ["day"], ...range }))
      ),
      (rows) => expect(rows).toMatchObject([[{ day: "1970-01-02" }], [{ day: "1970-01-01" }]])
    )
)

it.effect.each([
  [{ by: ["user"] }, "query.by[0] must be"],
  [{ since: "1970-01-02T12:00" }, "query.since must be"],
  [{ until: new Date(NaN) }, "query.until must be"],
  [{ from: 0 }, "query.from is not a known field"]
] as const)("totals refuse %j", ([query, message]) =>
  Effect.map(Effect.flip(withCalls(SpendStore.totals(query as never))), (error) =>
    expect(error.message).toContain(message)
  )
)

it.effect("memory keeps whole days after it has dropped their attempts, and refuses a part of one", () =>
  Effect.gen(function* () {
    const store = yield* SpendStore.SpendStore
    for (let at = 0; at <= ATTEMPTS_KEPT; at++)
      yield* settle(store, [], spend("1", 1, { at: "1970-01-01T06:00:00.000Z" }))
    expect(yield* SpendStore.totals({ since: "1970-01-01" })).toMatchObject([{ requests: ATTEMPTS_KEPT + 1 }])
    expect((yield* Effect.flip(SpendStore.totals({ since: 1 }))).message).toContain("whole UTC days")
  }).pipe(Effect.provide(SpendStore.layerMemory()))
)

it.effect.each([
  [SpendStore.layerSqlite(""), "file must be the name of a file"],
  [SpendStore.layerPostgres({ url: "db:5432" }), "options.url must be a URL"],
  [SpendStore.layerRedis({ url: "redis://127.0.0.1:1", prefix: "a b" }), "options.prefix must be a name"]
] as const)("bad options are named: %#", ([layer, message]) =>
  Effect.map(Effect.flip(Effect.scoped(Layer.build(layer))), (error) => expect(error.message).toContain(message))
)
