import { expect, it } from "@effect/vitest"
import { Effect, type Layer } from "effect"
import { GatewayStore } from "../../../../src/services/gatewayStore.js"

const HOUR = 3_600_000

/** Runs `read` until it gives what `holds` for. */
const eventually = <A, E>(read: Effect.Effect<A, E>, holds: (value: A) => boolean) =>
  Effect.repeat(Effect.delay(read, "10 millis"), { until: holds })

/** What every store has to do. `fresh` gives an empty one. */
export const storeSuite = (fresh: () => Layer.Layer<GatewayStore, unknown>) => {
  const test = (name: string, body: (store: GatewayStore["Type"]) => Effect.Effect<unknown, unknown>) =>
    it.live(name, () => Effect.provide(Effect.flatMap(GatewayStore, body), fresh()))

  test("gives back a text as it was, from its own shelf alone", ({ replies, stickyProviders }) =>
    Effect.gen(function* () {
      const text = `é😀\0\r\n${"x".repeat(2 ** 20)}`
      yield* replies.set("a", "old", HOUR)
      yield* replies.set("a", text, HOUR)
      expect(yield* Effect.all([replies.get("a"), replies.get("b"), stickyProviders.get("a")])).toEqual([
        text,
        undefined,
        undefined
      ])
    }))

  test("counts each of many concurrent requests once, for each key", ({ count }) =>
    Effect.gen(function* () {
      const windows = yield* Effect.replicateEffect(count("a", HOUR), 200, { concurrency: "unbounded" })
      expect(windows.map(({ count }) => count).sort((a, b) => a - b)).toEqual(windows.map((_, at) => at + 1))
      expect(windows.every(({ leftMillis }) => leftMillis > 0 && leftMillis <= HOUR)).toBe(true)
      expect((yield* count("b", HOUR)).count).toBe(1)
    }))

  test("adds money exactly, however small or large", ({ charge, used }) =>
    Effect.gen(function* () {
      yield* Effect.replicateEffect(charge("a", { usd: "0.1", tokens: 3 }, HOUR), 300, { concurrency: "unbounded" })
      yield* charge("a", { usd: "90000000000.000000000000000000001", tokens: 0 }, HOUR)
      expect(yield* used("a")).toEqual({ usd: "90000000030.000000000000000000001", tokens: 900 })
      expect(yield* used("b")).toEqual({ usd: "0", tokens: 0 })
    }))

  test("forgets texts and meters when their time is up, and a busy window still ends", (store) =>
    Effect.gen(function* () {
      yield* store.replies.set("lasting", "text", HOUR)
      yield* store.replies.set("brief", "text", 50)
      yield* store.charge("brief", { usd: "1", tokens: 1 }, 50)
      yield* store.count("brief", 200)
      yield* eventually(store.count("brief", 200), ({ count }) => count === 1)
      expect(
        yield* Effect.all([store.replies.get("brief"), store.used("brief"), store.replies.get("lasting")])
      ).toEqual([undefined, { usd: "0", tokens: 0 }, "text"])
    }))
}
