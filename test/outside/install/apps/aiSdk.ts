import { generateText, Output, stepCountIs, streamText, tool } from "ai"
import { createClient, toAiSdkModel } from "heddle/promise"
import assert from "node:assert/strict"
import { z } from "zod"

const replies = [{ toolCalls: [{ name: "add", arguments: { n: 1 } }] }, { json: { sum: 2 } }, "Streamed"]
const model = toAiSdkModel(createClient({ model: "anthropic/claude-sonnet-5-6", simulator: { replies } }))

const result = await generateText({
  model,
  prompt: "Add",
  tools: { add: tool({ inputSchema: z.object({ n: z.number() }), execute: async ({ n }) => n + 1 }) },
  output: Output.object({ schema: z.object({ sum: z.number() }) }),
  stopWhen: stepCountIs(2)
})
assert.deepEqual(result.output, { sum: 2 })
assert.match(JSON.stringify(result.finalStep.providerMetadata?.heddle?.cost), /"total":"0\.0/)
assert.equal(await streamText({ model, prompt: "Hi" }).text, "Streamed")

// @ts-expect-error -- the model has the SDK's own type
export const mistake = model.generate

console.log("ok")
