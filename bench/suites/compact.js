import { Effect, Layer, Schema } from "effect"
import { Agent, Compact, Provider, Simulator, Tool } from "heddle"
import { row } from "../measure.js"

const STEPS = 500
const MODELS = ["anthropic/claude-sonnet-5-6", "openai/gpt-6.2-sol"]
const RESULT_TOKENS = [100, 500, 2000, 4000]

/** The simulator counts four bytes as a token. */
const textOf = (tokens, start) => `${start} `.padEnd(tokens * 4, "word ")

const cachedShare = (model, compact, resultTokens) => {
  const read = Tool.make({
    name: "read",
    parameters: Schema.Struct({ page: Schema.Int }),
    run: ({ page }) => Effect.succeed(textOf(resultTokens, `Page ${page}.`))
  })
  let page = 0
  const replies = ({ text }) => {
    if (text.includes("summarise the conversation")) return textOf(1000, `Read up to page ${page}.`)
    return ++page < STEPS ? { toolCalls: [{ name: "read", arguments: { page } }] } : "Done."
  }
  const agent = Agent.make({ instructions: textOf(500, "Read."), tools: [read], compact, limits: { maxSteps: STEPS } })
  const Model = Provider.layer(model, { profile: { contextWindow: 40_000 } })
  return Agent.run(agent, "Read every page.").pipe(
    Effect.map(({ usage }) => `${((100 * usage.cacheReadTokens) / usage.inputTokens).toFixed(1)}%`),
    Effect.provide(Layer.provide(Model, Simulator.layer({ replies })))
  )
}

export const run = async () => {
  for (const model of MODELS) {
    row(`Simulated, ${model.split("/")[1]}`, ...RESULT_TOKENS.map((tokens) => `${tokens} tokens`))
    for (const strategy of ["clearToolResults", "summarise"]) {
      const shares = Effect.forEach(RESULT_TOKENS, (tokens) => cachedShare(model, Compact[strategy](), tokens))
      row(strategy, ...(await Effect.runPromise(shares)))
    }
  }
}
