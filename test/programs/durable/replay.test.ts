import { assert, describe, it } from "@effect/vitest"
import { Cause, Effect, Fiber, Option, Schema, TestClock } from "effect"
import {
  Agent,
  FunctionModel,
  Message,
  ModelAdapter,
  ModelError,
  OutputPolicy,
  TestModel,
  Tool
} from "../../../src/index.js"
import { makeStoredRun, readOutcome } from "../../../src/programs/durable/records.js"
import { makeWorker } from "../../../src/programs/durable/worker.js"
import { caughtLogs } from "../../support/observed.js"
import { call, failure, reply, requestCount, scripted } from "../agent/kit.js"
import { makeDesk, NO, payer, YES } from "./desk.js"
import { decideIn, dyingAtSuspension, journalOver, type Kept, outcomeOf } from "./journal.js"

type Records = Map<string, string>

/** Starts `agent` as a runner would that finds `records`, and adds to them. */
const resume = (agent: Agent.Agent<unknown, ModelAdapter.ModelAdapter>, records: Records, retries?: number) =>
  Effect.gen(function* () {
    const worker = yield* makeWorker({ agents: [agent], retries })
    const run = yield* makeStoredRun(agent, "Go", { key: "k" })
    return yield* Effect.fork(outcomeOf(worker, { ...run, runId: "run" }, { steps: records }))
  })

const takeOver = <A>(agent: Agent.Agent<A, ModelAdapter.ModelAdapter>, records: Records, retries?: number) =>
  Effect.gen(function* () {
    const fiber = yield* resume(agent, records, retries)
    yield* TestClock.adjust("1 hour")
    return yield* readOutcome(agent, yield* fiber)
  })

const makeAgent = () => {
  const effects: Array<string> = []
  const consult = Tool.make({
    name: "consult",
    run: () => Effect.as(ModelAdapter.request({ messages: [Message.user("Aside")] }), "Fine.")
  })
  const output = OutputPolicy.text().pipe(
    OutputPolicy.withFunction({
      name: "book",
      parameters: Schema.Struct({}),
      handler: (_, { step }) => Effect.sync(() => (effects.push(`output-${step}-0.1`), `booked at ${step}`))
    }),
    OutputPolicy.withValidator((value) => (value === "booked at 2" ? OutputPolicy.retry("Again.") : undefined))
  )
  return { effects, agent: Agent.make({ name: "agent", tools: [consult], output }) }
}

const byHistory = FunctionModel.layer(({ messages, tools }) => {
  if (tools === undefined) return reply("An aside.")
  return messages.length === 1 ? reply(call("consult"), call("consult")) : reply(call("book"))
})

it.effect("a run that is taken over after any step ends the same, with the same bill, and repeats nothing", () =>
  Effect.gen(function* () {
    const whole: Records = new Map()
    const expected = yield* takeOver(makeAgent().agent, whole)
    assert.deepEqual([expected.output, expected.cost?.total], ["booked at 3", "0.5"])
    const names = ["model-1.1", "tool-1-0.1", "tool-1-1.1", "model-2.1", "output-2-0.1", "model-3.1", "output-3-0.1"]
    assert.deepEqual([...whole.keys()], names)

    for (let kept = 1; kept <= whole.size; kept++) {
      const { agent, effects } = makeAgent()
      const before = yield* requestCount
      assert.deepEqual(yield* takeOver(agent, new Map([...whole].slice(0, kept))), expected)
      const outputs = names.slice(kept).filter((name) => name.startsWith("output"))
      assert.deepEqual(effects, outputs)
      assert.equal((yield* requestCount) - before, names.length - kept - outputs.length)
    }
  }).pipe(Effect.provide(byHistory))
)

const overloaded = new ModelError.ApiError({ kind: "overloaded", message: "Busy." })

it.effect("a takeover does not start the count of retries again", () =>
  Effect.gen(function* () {
    const [agent, records] = [Agent.make({ name: "agent" }), new Map<string, string>()]
    yield* failure("ApiError", takeOver(agent, records, 2))
    records.delete("model-1.3")
    yield* failure("ApiError", takeOver(agent, records, 2))
    assert.equal(yield* requestCount, 4)
  }).pipe(scripted(...Array<TestModel.Reply>(9).fill(overloaded)))
)

it.effect("a takeover waits out what is left of the wait before a retry", () =>
  Effect.gen(function* () {
    const [agent, records] = [Agent.make({ name: "agent" }), new Map<string, string>()]
    const first = yield* resume(agent, records)
    yield* TestClock.adjust("2 minutes")
    yield* Fiber.interrupt(first)
    yield* resume(agent, records)
    yield* TestClock.adjust("179 seconds")
    assert.equal(yield* requestCount, 1)
    yield* TestClock.adjust("1 second")
    assert.equal(yield* requestCount, 2)
  }).pipe(scripted(new ModelError.ApiError({ kind: "rate_limit", message: "", retryAfter: 300_000 }), "Hi"))
)

it.effect("a tool that its sibling's defect interrupts is not run again, and a replay ends with that defect", () =>
  Effect.gen(function* () {
    let waits = 0
    const wait = Tool.make({ name: "wait", run: () => Effect.suspend(() => (waits++, Effect.never)) })
    const fall = Tool.make({ name: "fall", run: () => Effect.delay(Effect.dieMessage("A bug."), "1 second") })
    const [agent, records] = [Agent.make({ name: "agent", tools: [wait, fall] }), new Map<string, string>()]
    const ending = Effect.map(Effect.flip(Effect.sandbox(takeOver(agent, records))), Cause.pretty)
    for (const end of [yield* ending, yield* ending]) assert.include(end, "A bug.")
    assert.deepEqual([waits, records.has("tool-1-0.1")], [1, true])
  }).pipe(scripted(reply(call("wait"), call("fall"))))
)

it.effect("a validator that fails is not run again, and what it spent first stays on the bill", () =>
  Effect.gen(function* () {
    const ask = ModelAdapter.request({ messages: [Message.user("Is it good?")] })
    const output = OutputPolicy.withValidator(OutputPolicy.text(), () => Effect.asVoid(Effect.zip(ask, ask)))
    const run = failure("ApiError", takeOver(Agent.make({ name: "agent", output }), new Map()))
    assert.deepEqual([(yield* run).cost?.total, (yield* run).cost?.total, yield* requestCount], ["0.2", "0.2", 3])
  }).pipe(scripted(reply("Answer"), reply("Perhaps"), overloaded))
)

it.effect("a changed agent keeps the recorded steps, and does the rest its own way", () =>
  Effect.gen(function* () {
    const records: Records = new Map()
    yield* takeOver(makeAgent().agent, records)
    const changed = { ...makeAgent().agent, instructions: "New.", limits: { maxCost: 0.35 } }
    const error = yield* failure("RunLimitExceeded", takeOver(changed, new Map([...records].slice(0, 3))))
    assert.equal(error.used, "0.4")
    const sent = (yield* TestModel.requests).slice(5)
    assert.deepEqual(
      sent.map(({ instructions, messages }) => [instructions, messages.length]),
      [["New.", 3]]
    )
  }).pipe(Effect.provide(byHistory))
)

const usage = {
  requests: 1,
  inputTokens: 3,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  cacheWrite1hTokens: 0,
  outputTokens: 1,
  reasoningTokens: 0,
  totalTokens: 4
}
const source = { modelName: "m", providerName: "p", usage }
const FIRST_VERSION = JSON.stringify({
  version: 1,
  content: {
    ended: { value: { parts: [{ type: "text", text: "Kept" }], finishReason: "stop", diagnostics: [], ...source } },
    spent: [{ at: "2027-01-02T03:04:05.000Z", outcome: "success", partial: false, ...source }]
  }
})

it.effect("a record of version 1 is read", () =>
  Effect.gen(function* () {
    const from = (record: string) => takeOver(Agent.make({ name: "agent" }), new Map([["model-1.1", record]]))
    assert.deepInclude(yield* from(FIRST_VERSION), { output: "Kept", usage })
  }).pipe(scripted())
)

describe("a run that waits for approval", () => {
  const open = (agent: Agent.Agent<unknown>, prompt: string) =>
    Effect.map(makeStoredRun(agent, prompt, { key: "k" }), (run) => {
      const kept: Kept = { steps: new Map() }
      const work = (as = agent, journal = journalOver(kept)) =>
        Effect.flatMap(makeWorker({ agents: [as] }), ({ work }) => work(run, journal))
      return {
        kept,
        work,
        finish: (as = agent) => Effect.flatMap(work(as), (outcome) => readOutcome(agent, Option.getOrThrow(outcome))),
        crash: Effect.exit(work(agent, dyingAtSuspension(kept)))
      }
    })

  it.effect("is replayed with the decisions that it had taken, and takes later ones afterwards", () =>
    Effect.gen(function* () {
      const { agent: desk, done } = makeDesk()
      const agent = Agent.make({ name: "boss", tools: [Agent.asTool(desk, { name: "clerk", model: payer() })] })
      const { kept, work, crash, finish } = yield* open(agent, "Go")
      yield* crash
      assert.deepEqual([yield* work(), yield* work()], [Option.none(), Option.none()])
      yield* decideIn(kept, { ann: YES })
      yield* crash
      assert.deepEqual(done, ["look", "ann"])
      yield* decideIn(kept, { bob: YES })
      const result = yield* finish()
      assert.deepEqual([result.cost?.total, result.usage.requests], ["0.4", 4])
      assert.deepEqual(yield* finish(), result)
      assert.deepEqual([done, yield* requestCount], [["look", "ann", "bob"], 2])
    }).pipe(scripted(reply(call("clerk", { prompt: "ann bob" })), reply("Done.")))
  )

  it.effect("still needs its decisions when the agent no longer asks for any", () =>
    Effect.gen(function* () {
      const { agent, tools, done } = makeDesk()
      const { kept, work, finish } = yield* open(agent, "ann")
      yield* work()
      const lax = { ...agent, tools: tools.map((tool) => ({ ...tool, needsApproval: false })) }
      assert.deepEqual(yield* work(lax), Option.none())
      yield* decideIn(kept, { ann: NO })
      assert.include((yield* finish(lax)).text, "Too much.")
      assert.deepEqual(done, ["look"])
    }).pipe(Effect.provide(payer()))
  )

  it.effect("is not set back by a runner that was frozen in an earlier round", () =>
    Effect.gen(function* () {
      const { agent, done } = makeDesk()
      const { kept, work } = yield* open(agent, "ann bob")
      yield* work()
      yield* decideIn(kept, { ann: YES })
      yield* work()
      const { pause } = kept
      const seen = [undefined]
      const late = { ...journalOver(kept), pause: Effect.sync(() => (seen.length > 0 ? seen.pop() : kept.pause)) }
      assert.deepEqual([yield* work(agent, late), kept.pause, done], [Option.none(), pause, ["look", "ann"]])
    }).pipe(Effect.provide(payer()))
  )
})

it.effect("a replay whose toolset cannot be opened can be cancelled, with the cost of its recorded steps", () =>
  Effect.gen(function* () {
    const steps: Records = new Map()
    yield* takeOver(makeAgent().agent, steps)
    const open = new ModelError.SetupError({ message: "The server is down." })
    const agent = { ...makeAgent().agent, toolsets: [{ open }] }
    const kept = { steps: new Map([...steps].slice(0, 3)), cancelled: true }
    const run = yield* makeStoredRun(agent, "Go", { key: "k" })
    const outcome = yield* outcomeOf(yield* makeWorker({ agents: [agent] }), run, kept)
    assert.equal((yield* failure("RunCancelled", readOutcome(agent, outcome))).cost?.total, "0.3")
  }).pipe(Effect.provide([byHistory, caughtLogs().layer]))
)
