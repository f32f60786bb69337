import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { assert, it } from "@effect/vitest"
import { compiled } from "../../../support/sources.js"

const program = `
  import assert from "node:assert"
  import { Effect, Layer, Stream } from "effect"
  import { Agent, Provider, Simulator, TestModel } from ${JSON.stringify(compiled("index.js"))}

  assert.throws(() => new Function(""), EvalError)
  const node = (kind) => ({
    type: "object",
    properties: { child: { $ref: "#" }, kind: { const: kind }, day: { type: "string", format: "date" } },
    required: ["kind"],
    additionalProperties: false
  })
  const agent = Agent.make({ output: { schema: { anyOf: [..."abcdefgh"].map(node) } } })
  const answer = (day) => '{"child":'.repeat(200) + JSON.stringify({ kind: "h", day }) + ',"kind":"h"}'.repeat(200)

  const retried = await Agent.run(agent, "?").pipe(
    Effect.provide(TestModel.withResponses([answer("soon"), answer("2026-03-01")])),
    Effect.runPromise
  )
  const streamed = await Stream.runLast(Agent.stream(agent, "?")).pipe(
    Effect.flatten,
    Effect.provide(Provider.layer("openai/gpt-5.6-terra", { apiKey: "dummy" }).pipe(Layer.provide(Simulator.layer()))),
    Effect.runPromise
  )
  console.log(retried.steps, retried.text === answer("2026-03-01"), typeof streamed.result.output.kind)
`

it("an agent with a raw schema runs where code generation is forbidden", async () => {
  const flags = ["--disallow-code-generation-from-strings", "--input-type=module"]
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, "--eval", program], { env: {} })
  assert.equal(stdout, "2 true string\n")
})
