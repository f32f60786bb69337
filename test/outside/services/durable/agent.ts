// Imports are deep, since each runner process loads this.
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import * as OpenAiChat from "../../../../src/layers/providers/openai-chat/OpenAiChat.js"
import * as Agent from "../../../../src/programs/agent/Agent.js"
import * as OutputPolicy from "../../../../src/programs/agent/OutputPolicy.js"
import * as Tool from "../../../../src/programs/agent/Tool.js"

export const KEY = "sk-dummy-5d2c8e1a"

/** Its tool and its validator each tell the server at `origin` that they ran. */
export const shopAgent = (origin: string, name = "shop") => {
  const report = (body: object) =>
    Effect.promise(async (signal) =>
      (await fetch(`${origin}/effects`, { method: "POST", body: JSON.stringify(body), signal })).text()
    )
  const ship = Tool.make({
    name: "ship",
    parameters: Schema.Struct({ item: Schema.String }),
    run: ({ item }, { idempotencyKey }) => report({ step: `ship ${item}`, idempotencyKey })
  })
  const output = OutputPolicy.typed(Schema.Struct({ receipts: Schema.Array(Schema.String), due: Schema.Date }), {
    mode: "nativeJsonSchema"
  })
  return Agent.make({
    name,
    tools: [ship],
    output: OutputPolicy.withValidator(output, () => Effect.asVoid(report({ step: "validate" })))
  })
}

export const modelAt = (origin: string) =>
  OpenAiChat.layer({ model: "gpt-4o-mini", baseUrl: `${origin}/v1`, apiKey: KEY, maxRetries: 0 }).pipe(
    Layer.provide(FetchHttpClient.layer)
  )
