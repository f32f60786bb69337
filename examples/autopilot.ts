// One conversation, billed three ways. A test clock stands in for the pauses.
import { Console, Effect, Layer, TestClock, TestContext } from "effect"
import { CacheAutopilot, Ledger, Message, ModelAdapter, ModelResponse, Provider, Simulator } from "heddle"
import { HANDBOOK } from "./shop.js"

/** The minutes after each turn. */
const PAUSES = [1, 1, 1, 8, 1, 1, 8, 1, 1, 30]

const conversation = Effect.gen(function* () {
  const messages: Array<Message.Message> = []
  for (const [turn, minutes] of PAUSES.entries()) {
    messages.push(Message.user(`Where is order ${turn}?`))
    messages.push(ModelResponse.toMessage(yield* ModelAdapter.request({ instructions: HANDBOOK, messages })))
    // In steps, so that each renewal is answered before time moves on.
    yield* Effect.repeatN(TestClock.adjust("15 seconds"), 4 * minutes - 1)
  }
  return Number((yield* Ledger.summary).total.cost?.total)
})

const Claude = Layer.provide(Provider.layer("anthropic/claude-sonnet-5-6"), Simulator.layer())

const billOn = (model: typeof Claude) =>
  Effect.provide(conversation, [model, Ledger.layerMemory(), TestContext.TestContext])

export const compareBills = Effect.gen(function* () {
  const plain = yield* billOn(Claude)
  yield* Console.log(`  As it is             $${plain.toFixed(4)}`)
  for (const [label, keepWarm] of [
    ["With the autopilot", false],
    ["With keepWarm too", true]
  ] as const) {
    const bill = yield* billOn(Layer.provide(CacheAutopilot.layer({ keepWarm }), Claude))
    yield* Console.log(
      `  ${label.padEnd(20)} $${bill.toFixed(4)}, which saves ${Math.round(100 * (1 - bill / plain))}%`
    )
  }
  yield* Console.log("")
})
