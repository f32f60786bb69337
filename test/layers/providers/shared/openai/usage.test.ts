import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Usage } from "../../../../../src/index.js"
import { replyTo, streamOf } from "../../../../support/outcomes.js"
import { chat, responses } from "../../../../support/provider.js"

describe.each([
  { protocol: chat, input: "prompt_tokens", output: "completion_tokens" },
  { protocol: responses, input: "input_tokens", output: "output_tokens" }
])("usage on $protocol.name", ({ protocol, input, output }) => {
  it.effect.each([
    {
      rule: "has cache reads and writes inside the input, and reasoning inside the output",
      more: {
        [`${input}_details`]: { cached_tokens: 600, cache_write_tokens: 300 },
        [`${output}_details`]: { reasoning_tokens: 20 }
      },
      counts: { cacheReadTokens: 600, cacheWriteTokens: 300, reasoningTokens: 20, totalTokens: 1050 },
      cache: true
    },
    ...["prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens"].map((field) => ({
      rule: `reads a vendor's ${field}`,
      more: { [field]: 600 },
      counts: { cacheReadTokens: 600 },
      cache: true
    })),
    { rule: "remembers a cache counter of 0", more: { [`${input}_details`]: { cached_tokens: 0 } }, cache: true },
    { rule: "finds output that only the total counts", more: { total_tokens: 1200 }, counts: { outputTokens: 200 } },
    { rule: "has a total of at least input plus output", more: { total_tokens: 7 }, counts: { totalTokens: 1050 } },
    {
      rule: "reads a count that is no count as 0",
      more: { [input]: -1, [output]: 1.5, [`${input}_details`]: null, total_tokens: 9 },
      counts: { inputTokens: 0, outputTokens: 0, totalTokens: 9 }
    }
  ])("$rule", ({ more, counts, cache = false }) =>
    Effect.gen(function* () {
      expect(
        yield* replyTo(protocol, { ...protocol.body(), usage: { [input]: 1000, [output]: 50, ...more } })
      ).toMatchObject({
        usage: Usage.make({ inputTokens: 1000, outputTokens: 50, ...counts }),
        usageReported: true,
        cacheUsageReported: cache
      })
    })
  )
})

describe("usage in a Chat stream", () => {
  const usage = (output: number) => ({ prompt_tokens: 5000, completion_tokens: output, cached_tokens: 4000 })

  it.effect.each([
    { place: "on the chunk", last: { choices: [], usage: usage(9) } },
    { place: "on the choice", last: { choices: [{ delta: {}, usage: usage(9) }] } },
    { place: "under x_groq", last: { choices: [], x_groq: { usage: usage(9) } } }
  ])("is the last that was reported, $place", ({ last }) =>
    Effect.gen(function* () {
      const first = { choices: [{ delta: { content: "a" } }], usage: usage(1) }
      const response = yield* streamOf(chat, [first, last, { choices: [], usage: null }, { usage: {} }, "[DONE]"])
      expect(response.usage).toEqual(Usage.make({ inputTokens: 5000, cacheReadTokens: 4000, outputTokens: 9 }))
    })
  )
})
