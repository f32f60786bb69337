import { expect, it } from "@effect/vitest"
import { Effect, type Scope } from "effect"
import type { GatewayStore } from "../../../src/services/gatewayStore.js"

const HOUR = 3_600_000

/** Runs `read` until it gives what `holds` for. */
const eventually = <A, E>(read: Effect.Effect<A, E>, holds: (value: A) => boolean) =>
  Effect.repeat(Effect.delay(read, "10 millis"), { until: holds })

/** What every store has to do. `fresh` gives an empty one. */
export const storeSuite = (fresh: Effect.Effect<GatewayStore["Type"], unknown, Scope.Scope>) => {
  const test = (name: string, body: (store: GatewayStore["Type"]) => Effect.Effect<unknown, unknown>) =>
    it.scopedLive(name, () => Effect.flatMap(fresh, body))

  test("gives back a text as it was, from its own cache alone", ({ replies, stickyProviders }) =>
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

  test("gives those of many entries that it has, until they expire", ({ owners: entries }) =>
    Effect.gen(function* () {
      const many = new Map(Array.from({ length: 300 }, (_, at) => [`key${at}`, `text${at}`]))
      yield* entries.set(many, HOUR)
      yield* entries.set(new Map([["brief", "text"]]), 1)
      const read = entries.get(["absent", "brief", ...many.keys()])
      expect(yield* eventually(read, (texts) => !texts.has("brief"))).toEqual(many)
    }))

  test("counts each of many concurrent requests once, for each key", ({ count }) =>
    Effect.gen(function* () {
      const windows = yield* Effect.replicateEffect(count("a", HOUR), 200, { concurrency: "unbounded" })
      expect(windows.map(({ count }) => count).sort((a, b) => a - b)).toEqual(windows.map((_, at) => at + 1))
      expect(windows.every(({ leftMillis }) => leftMillis > 0 && leftMillis <= HOUR)).toBe(true)
      expect((yield* count("b", HOUR)).count).toBe(1)
    }))

  test("forgets texts when their time is up, and a busy window still ends", (store) =>
    Effect.gen(function* () {
      yield* store.replies.set("lasting", "text", HOUR)
      yield* store.replies.set("brief", "text", 50)
      yield* store.count("brief", 200)
      yield* eventually(store.count("brief", 200), ({ count }) => count === 1)
      expect(yield* Effect.all([store.replies.get("brief"), store.replies.get("lasting")])).toEqual([undefined, "text"])
    }))
}
