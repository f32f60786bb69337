import { assert, it } from "@effect/vitest"
import { Effect } from "effect"
import { Agent } from "../../../../src/index.js"
import { THOROUGH } from "../../../support/thorough.js"
import { read, reader, STRATEGIES, textOf } from "./kit.js"

const STEPS = THOROUGH ? 500 : 120

it.effect.each(STRATEGIES)(
  `%s: ${STEPS} steps in a window of 40,000 tokens read four fifths of their input from the cache`,
  ([, compact]) =>
    Effect.gen(function* () {
      const agent = Agent.make({ instructions: textOf(500), tools: [read], compact, limits: { maxSteps: STEPS } })
      const { provide } = reader({ steps: STEPS, tokens: 2000, contextWindow: 40_000 })
      const { output, steps, usage, transcript } = yield* provide(Agent.run(agent, "Read every page."))
      assert.deepEqual([output, steps, transcript.length], ["Done.", STEPS, 2 * STEPS])
      assert.isAtLeast(usage.cacheReadTokens / usage.inputTokens, 0.8)
    })
)
