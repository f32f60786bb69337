// What `npm start` runs: the autopilot's saving, an agent, and the same agent with a clock in its prompt.
import { NodeRuntime } from "@effect/platform-node"
import { Console, Effect, Layer } from "effect"
import { Agent, AuditRecorder, Doctor, Provider, Session, Simulator } from "heddle"
import { compareBills } from "./autopilot.js"
import { HANDBOOK } from "./shop.js"
import { support } from "./support.js"

const QUESTIONS = ["Where is order 7?", "It came bent. Can I have my money back?", "Thank you!"]

const says = (reply: string) => ({ json: { reply, needsHuman: false } })
const calls = (name: string) => ({ toolCalls: [{ name, arguments: { id: "7" } }] })

const replies = [
  calls("find_order"),
  says("Your heddles have been delivered."),
  calls("refund_order"),
  says("I am sorry. I have refunded $42."),
  says("You are welcome.")
]

const simulated = Effect.provide([
  Layer.provide(Provider.layer("anthropic/claude-sonnet-5-6"), Simulator.layer({ replies })),
  AuditRecorder.layerMemory({ policy: "redactedPayloads" })
])

const showTurn = ({ output, usage, cost }: Agent.Result<{ readonly reply: string }>) =>
  Console.log(
    `  Agent:    ${output.reply}\n` +
      `            ${usage.cacheReadTokens} of ${usage.inputTokens} input tokens from the cache, ` +
      `cost $${cost?.total}, saved $${cost?.saved}\n`
  )

const healthy = Effect.gen(function* () {
  const session = yield* Session.make(support)
  for (const question of QUESTIONS) {
    yield* Console.log(`  Customer: ${question}`)
    yield* showTurn(yield* session.run(question))
  }
})

const withClock = Effect.gen(function* () {
  let history: Agent.RunOptions["history"]
  for (const [turn, question] of QUESTIONS.entries()) {
    const agent = { ...support, instructions: `The time is 09:3${turn}. ${HANDBOOK}` }
    history = (yield* Agent.run(agent, question, { history })).messages
  }
})

const diagnosis = AuditRecorder.snapshots.pipe(
  Effect.flatMap(Doctor.diagnose),
  Effect.flatMap((report) => Console.log(`${Doctor.toText(report).replace(/^(?=.)/gm, "  ")}\n`))
)

NodeRuntime.runMain(
  Effect.gen(function* () {
    yield* Console.log("SIMULATED: no request leaves this machine. Replies are scripted and token counts estimated.\n")
    yield* Console.log("1. Ten turns on claude-sonnet-5-6 from a client that marks nothing, with two coffee breaks\n")
    yield* compareBills
    yield* Console.log("2. A support agent on claude-sonnet-5-6, with no cache setting\n")
    yield* simulated(Effect.zipRight(healthy, diagnosis))
    yield* Console.log("3. The same conversation with the time in its system prompt, as the doctor sees it\n")
    yield* simulated(Effect.zipRight(withClock, diagnosis))
  })
)
