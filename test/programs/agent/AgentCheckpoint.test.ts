import { Error as PlatformError, KeyValueStore } from "@effect/platform"
import { assert, describe, it } from "@effect/vitest"
import { Effect, Either, Option, Schema } from "effect"
import { Agent, AgentCheckpoint, FunctionModel, ModelError, OutputPolicy, Session } from "../../../src/index.js"
import { type ModelResponse, Tool } from "../../../src/index.js"
import { Answer, call, failure, lookUp, makeLookup, PARIS, reply, requestCount, returnsIn, scripted } from "./kit.js"

type Checkpoint = AgentCheckpoint.AgentCheckpoint

/** Goes by the history alone, as a real model does, so it answers a resumed run as it did the first. */
const playing = (...replies: Array<ModelResponse.ModelResponse>) =>
  Effect.provide(
    FunctionModel.layer(({ messages }) => replies[messages.filter(({ role }) => role === "assistant").length]!)
  )

const throughJson = (checkpoint: Checkpoint) => Either.getOrThrow(AgentCheckpoint.decode(JSON.stringify(checkpoint)))

const collector = () => {
  const taken: Array<Checkpoint> = []
  return { taken, onCheckpoint: (checkpoint: Checkpoint) => Effect.sync(() => taken.push(throughJson(checkpoint))) }
}

const Dated = Schema.Struct({ day: Schema.Date })

const setUp = (result: unknown) => {
  const { asked, lookup } = makeLookup()
  const handler = () => Effect.sync(() => (asked.push("send"), result))
  const output = OutputPolicy.withFunction(OutputPolicy.typed(Dated), { name: "send", parameters: Answer, handler })
  return { asked, agent: Agent.make({ tools: [lookup], output, endStrategy: "graceful" }) }
}

const opening = [reply(lookUp("a"), lookUp("b")), reply("nope"), reply(lookUp("c"))]
const send = reply(call("send", { answer: "x" }, "send"), lookUp("d"))

describe("a run that is killed after any checkpoint", () => {
  it.effect.each([
    { ending: "text", last: reply('{"day":"2026-03-01"}'), value: null },
    { ending: "the output tool", last: reply(lookUp("d"), call("output", { day: "2026-03-01" })), value: null },
    { ending: "a function's JSON", last: send, value: { ticket: 7 } },
    { ending: "a function's null", last: send, value: null },
    { ending: "a function without a result", last: send, value: undefined }
  ])("resumes to the same $ending, and repeats nothing that was recorded", ({ last, value }) =>
    Effect.gen(function* () {
      const model = playing(...opening, last)
      const whole = { ...setUp(value), ...collector() }
      const expected = yield* model(Agent.run(whole.agent, "?", { runId: "r", onCheckpoint: whole.onCheckpoint }))

      for (const { sequence } of whole.taken) {
        const { taken, onCheckpoint } = collector()
        const dying = (checkpoint: Checkpoint) =>
          checkpoint.sequence > sequence ? Effect.interrupt : onCheckpoint(checkpoint)
        yield* Effect.exit(model(Agent.run(setUp(value).agent, "?", { runId: "r", onCheckpoint: dying })))
        const checkpoint = taken.at(-1)!
        assert.equal(checkpoint.sequence, sequence)

        const { agent, asked } = setUp(value)
        const [result, requests] = yield* model(Effect.all([Agent.resume(agent, checkpoint), requestCount]))
        assert.deepEqual(result, expected)
        assert.equal(requests, expected.steps - checkpoint.runStep)
        const recorded = [...returnsIn(checkpoint.messages), ...checkpoint.returns].map(
          (part) => part && "toolCallId" in part && part.toolCallId
        )
        assert.deepEqual(
          asked,
          whole.asked.filter((id) => !recorded.includes(id))
        )
      }
    })
  )
})

describe("checkpoints", () => {
  const tooled = () => {
    const { asked, lookup } = makeLookup()
    return { asked, agent: Agent.make({ tools: [lookup], output: OutputPolicy.typed(Answer), toolConcurrency: 1 }) }
  }
  const model = playing(reply(lookUp("a"), lookUp("b")), reply(PARIS))

  it.effect("mark each node, as plain JSON", () =>
    Effect.gen(function* () {
      const taken: Array<Checkpoint> = []
      const onCheckpoint = (checkpoint: Checkpoint) => Effect.sync(() => taken.push(checkpoint))
      yield* Agent.run(tooled().agent, "?", { runId: "r", metadata: { policy: "answer" }, onCheckpoint })
      const request = "prepareModelRequest beforeModelRequest modelResponse"
      assert.equal(
        taken.map(({ node }) => node).join(" "),
        `runStart ${request} toolCall toolReturn toolReturn ${request} validateOutput runComplete`
      )
      assert.deepEqual(taken.map(throughJson), taken)
      assert.deepInclude(taken[5], { version: 1, checkpointId: "r:5", runId: "r", conversationId: "r", runStep: 1 })
      assert.deepInclude(taken[5], { pendingToolCalls: [lookUp("b")], metadata: { policy: "answer" } })
      assert.deepEqual([taken[5]?.status, taken.at(-1)?.status], ["running", "completed"])
    }).pipe(model)
  )

  it.effect("a sink may suspend the run, which goes on from the store, in a session too", () =>
    Effect.gen(function* () {
      const { agent, asked } = tooled()
      const onCheckpoint = (checkpoint: Checkpoint) =>
        Effect.zipRight(
          AgentCheckpoint.save(checkpoint),
          checkpoint.node === "toolReturn" ? AgentCheckpoint.suspend("approval") : Effect.void
        )
      const paused = yield* failure("RunSuspended", Agent.run(agent, "?", { onCheckpoint }))
      assert.deepEqual([paused.reason, asked], ["approval", ["a"]])

      const session = yield* Session.make(agent)
      const result = yield* session.run(yield* Effect.flatten(AgentCheckpoint.load(paused.runId)), {
        decisions: { b: { approved: true } }
      })
      assert.deepEqual([result.output, result.cost?.total, asked], [{ answer: "Paris" }, "0.2", ["a", "b"]])
      assert.lengthOf(yield* session.history, 4)
      yield* AgentCheckpoint.remove(paused.runId)
      assert.isTrue(Option.isNone(yield* AgentCheckpoint.load(paused.runId)))
    }).pipe(model, Effect.provide(KeyValueStore.layerMemory))
  )

  it.effect("a sink's failure fails the run", () =>
    Effect.gen(function* () {
      const onCheckpoint = ({ node }: Checkpoint) => (node === "toolCall" ? Effect.fail("Disk full.") : Effect.void)
      const { agent, asked } = tooled()
      const error = yield* failure("ExtensionError", Agent.run(agent, "?", { onCheckpoint }))
      assert.deepEqual([error.cause, asked], ["Disk full.", []])
    }).pipe(model)
  )

  it.effect("a failed run is tried again where it failed, with the retries that it has used", () =>
    Effect.gen(function* () {
      const { taken, onCheckpoint } = collector()
      const { agent } = tooled()
      yield* failure("ApiError", Agent.run(agent, "?", { onCheckpoint }))
      assert.deepInclude(taken.at(-1), { node: "runFailed", status: "failed", outputRetries: 1 })
      const error = yield* failure("OutputRetryLimitExceeded", Agent.resume(agent, taken.at(-1)!, { onCheckpoint }))
      assert.deepEqual([error.cost?.total, yield* requestCount], ["0.2", 3])
      assert.deepEqual(
        taken.map(({ sequence }) => sequence),
        [...taken.keys()]
      )
    }).pipe(scripted(reply("nope"), new ModelError.ApiError({ kind: "overloaded", message: "Busy." }), reply("no")))
  )

  it.effect("a call that runs again has the same idempotency key, and no other call has it", () =>
    Effect.gen(function* () {
      const keys: Array<string> = []
      const pay = Tool.make({ name: "pay", run: (_, call) => Effect.sync(() => keys.push(call.idempotencyKey)) })
      const agent = Agent.make({ tools: [pay] })
      const { taken, onCheckpoint } = collector()
      yield* Agent.run(agent, "?", { onCheckpoint })
      yield* Agent.run(agent, "?")
      yield* Agent.resume(
        agent,
        taken.find(({ node }) => node === "toolCall")!
      )
      assert.equal(new Set(keys).size, 4)
      assert.deepEqual(keys.slice(4), keys.slice(0, 2))
    }).pipe(playing(reply(call("pay"), call("pay")), reply("Paid.")))
  )

  it.effect("a newer version, a damaged record and another policy are refused by name", () =>
    Effect.gen(function* () {
      const { taken, onCheckpoint } = collector()
      const { agent } = tooled()
      yield* Agent.run(agent, "?", { onCheckpoint })
      const last = taken.at(-1)!
      const refusal = (effect: Effect.Effect<unknown, { _tag: string; message: string }, never>) =>
        Effect.map(Effect.flip(effect), ({ _tag, message }) => `${_tag}: ${message}`)
      const resumed = (checkpoint: unknown, output = OutputPolicy.typed(Dated)) =>
        refusal(model(Agent.resume(agent, checkpoint as Checkpoint, { output })))

      assert.match(yield* resumed({ ...last, version: 2 }), /^SetupError: The checkpoint has version 2.*Upgrade heddle/)
      assert.match(yield* resumed({ ...last, node: "elsewhere" }), /^SetupError: checkpoint\.node/)
      assert.match(yield* resumed(last), /^SetupError: .*Use the policy that the run had/)
      assert.match(yield* resumed(JSON.stringify(last).slice(0, 99)), /^SetupError: The checkpoint is not valid JSON/)
      assert.deepEqual(yield* AgentCheckpoint.decode(`\uFEFF${JSON.stringify(last, null, 2)}\r\n`), last)
    }).pipe(model)
  )

  it.effect("a write that is cut short loses no checkpoint, however often it happens", () =>
    Effect.gen(function* () {
      const { taken, onCheckpoint } = collector()
      yield* Agent.run(tooled().agent, "?", { runId: "r", onCheckpoint })
      const store = yield* KeyValueStore.KeyValueStore
      const crash = new PlatformError.SystemError({ module: "KeyValueStore", method: "set", reason: "Unknown" })
      const saveTorn = (checkpoint: Checkpoint, wholeWrites: number) =>
        Effect.provideService(Effect.ignore(AgentCheckpoint.save(checkpoint)), KeyValueStore.KeyValueStore, {
          ...store,
          set: (key, text) =>
            wholeWrites-- > 0 ? store.set(key, text) : Effect.zipRight(store.set(key, text.slice(0, 9)), crash)
        })

      for (const crashes of [
        [0, 1],
        [1, 0],
        [1, 1],
        [1, 2]
      ]) {
        yield* AgentCheckpoint.save(taken[0]!)
        let loaded = 0
        for (const [at, wholeWrites] of crashes.entries()) {
          yield* saveTorn(taken[at + 1]!, wholeWrites)
          const { sequence } = yield* Effect.flatten(AgentCheckpoint.load("r"))
          assert.oneOf(sequence, [loaded, at + 1])
          loaded = sequence
        }
      }
    }).pipe(model, Effect.provide(KeyValueStore.layerMemory))
  )
})

it.effect("a resumed run keeps its limits, unless it is given others", () =>
  Effect.gen(function* () {
    const agent = Agent.make({
      tools: [Tool.make({ name: "again", parameters: Schema.Struct({}), run: () => Effect.void })]
    })
    const kept: Array<Checkpoint> = []
    const onCheckpoint = (checkpoint: Checkpoint) => (kept.push(checkpoint), AgentCheckpoint.suspend("Wait"))
    yield* Effect.flip(Agent.run(agent, "Go", { limits: { maxSteps: 2 }, onCheckpoint }))
    const resumed = (limits = {}) => Effect.flip(Agent.resume(agent, throughJson(kept[0]!), { limits }))
    assert.include(yield* resumed(), { _tag: "RunLimitExceeded", allowed: "2" })
    assert.include(yield* resumed({ maxSteps: 3 }), { _tag: "RunLimitExceeded", allowed: "3" })
  }).pipe(Effect.provide(FunctionModel.layer(() => reply(call("again", {})))))
)
