import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { setTimeout } from "node:timers/promises"
// @ts-expect-error -- the benchmarks are plain JavaScript
import { readTrace, replay } from "../../../bench/autopilot/replay.js"
import { sharedPath } from "../support/shared.js"

const costOf = (trace: unknown, policy: object) =>
  // A replay keeps the worker busy, and vitest fails one that does not answer it.
  Effect.promise(() => setTimeout(100)).pipe(
    Effect.zipRight(replay(trace, policy) as Effect.Effect<{ cost: number }>),
    Effect.map(({ cost }) => cost)
  )

const TRACES = [
  { name: "mooncake-chat", most: [1.01, 1] },
  { name: "claude-code", most: [0.88, 0.81] }
]

it.effect.each(TRACES)("on $name, the autopilot's input costs at most $most of five-minute points", ({ name, most }) =>
  Effect.gen(function* () {
    const trace = readTrace(sharedPath(`traces/${name}.jsonl`))
    const base = yield* costOf(trace, { settings: { cache: "auto" } })
    expect((yield* costOf(trace, { autopilot: {} })) / base).toBeLessThanOrEqual(most[0]!)
    expect((yield* costOf(trace, { autopilot: { keepWarm: true } })) / base).toBeLessThanOrEqual(most[1]!)
  })
)
