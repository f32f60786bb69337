import { Effect, Layer, Schema } from "effect"
import { Agent, CacheAutopilot, FallbackModel, OutputPolicy, Provider, Session, Tool } from "heddle"
import { findOrder, HANDBOOK, refundOrder } from "./shop.js"

const Order = Schema.Struct({ id: Schema.String })

const Answer = Schema.Struct({
  reply: Schema.String.annotations({ description: "What to tell the customer" }),
  needsHuman: Schema.Boolean
})

// An agent with tools caches its prompt by itself, in the way that suits each provider.
export const support = Agent.make({
  instructions: HANDBOOK,
  tools: [
    Tool.make({ name: "find_order", description: "Look up an order", parameters: Order, run: findOrder }),
    Tool.make({ name: "refund_order", description: "Refund an order", parameters: Order, run: refundOrder })
  ],
  output: OutputPolicy.typed(Answer)
})

// With the autopilot, customers share the cached handbook, for as long as their pauses call for.
const managed = (model: string) => Layer.provide(CacheAutopilot.layer(), Provider.layer(model))

export const Model = FallbackModel.layer([managed("anthropic/claude-sonnet-5-6"), managed("openai/gpt-5.6-terra")])

/** Each customer's history is kept in the `KeyValueStore` that the caller provides. */
export const answer = (customer: string, question: string) =>
  Effect.gen(function* () {
    const session = yield* Session.stored(support, customer)
    const { output, cost } = yield* session.run(question)
    return { ...output, dollars: cost?.total, saved: cost?.saved }
  })
