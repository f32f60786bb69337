import { inspect } from "node:util"
import { KeyValueStore } from "@effect/platform"
import { assert, describe, it } from "@effect/vitest"
import { Effect, Fiber, Option, Schema } from "effect"
import { Agent, AgentCheckpoint, OutputPolicy, Tool } from "../../../src/index.js"
import {
  assertAnswered,
  call,
  eventsOf,
  failure,
  lastSent,
  lookUp,
  makeLookup,
  reply,
  requestCount,
  scripted
} from "./kit.js"

type Checkpoint = AgentCheckpoint.AgentCheckpoint
type Decisions = Record<string, Agent.Decision>

const [yes, no] = [{ approved: true }, { approved: false }]
const memory = Effect.provide(KeyValueStore.layerMemory)
const stored = Effect.flatten(AgentCheckpoint.load("j"))

const suspendingAt = (node: Checkpoint["node"]) => (checkpoint: Checkpoint) =>
  Effect.zipRight(
    AgentCheckpoint.save(checkpoint),
    checkpoint.node === node ? AgentCheckpoint.suspend("Ask Ada.") : Effect.void
  )

/** The recipe of the docs. */
const jobOf =
  (agent: Agent.Agent<unknown>, onCheckpoint = suspendingAt("toolCall")) =>
  (decisions?: Decisions) =>
    Effect.flatMap(
      AgentCheckpoint.load("j"),
      Option.match({
        onNone: () => Agent.run(agent, "A secret prompt", { runId: "j", onCheckpoint }),
        onSome: (checkpoint) => Agent.resume(agent, checkpoint, { onCheckpoint, decisions })
      })
    )

const setUp = (node: Checkpoint["node"] = "toolCall") => {
  const { asked, lookup } = makeLookup()
  const agent = Agent.make({ tools: [lookup], toolConcurrency: 1 })
  return { asked, agent, job: jobOf(agent, suspendingAt(node)) }
}

const pendingIds = (error: { pending: ReadonlyArray<{ id: string }> }) => error.pending.map(({ id }) => id)

it.effect.each(["modelResponse", "toolCall"] as const)("a run that is suspended at %s waits for a decision", (node) =>
  Effect.gen(function* () {
    const { asked, agent, job } = setUp(node)
    const first = yield* failure("RunSuspended", job())
    assert.deepEqual(first.pending, [{ id: "a", name: "lookup", arguments: { key: "a" } }])
    assert.deepEqual(yield* stored, first.checkpoint)
    assert.include(first.checkpoint, { node, status: "suspended", reason: "Ask Ada." })

    for (const again of [
      job(),
      job({}),
      Agent.resume(agent, yield* stored),
      eventsOf(Agent.stream(agent, yield* stored))
    ]) {
      const error = yield* failure("RunSuspended", Effect.asVoid(again as ReturnType<typeof job>))
      assert.deepEqual([error.reason, error.pending, error.cost?.total, asked], ["Ask Ada.", first.pending, "0.1", []])
    }
    assert.equal((yield* Agent.resume(agent, yield* stored, { decisions: { a: yes } })).output, "Done.")
    assert.deepEqual(asked, ["a"])
  }).pipe(scripted(reply(lookUp("a")), reply("Done.")), memory)
)

it.effect("decisions may come one at a time, or twice, and the model hears why a call was denied", () =>
  Effect.gen(function* () {
    const { asked, job } = setUp()
    yield* failure("RunSuspended", job())
    assert.deepEqual(pendingIds(yield* failure("RunSuspended", job({ b: yes }))), ["a", "c"])
    assert.deepEqual(pendingIds(yield* failure("RunSuspended", job({ a: { ...no, reason: "Too dear." } }))), ["c"])
    const all = { a: yes, b: yes, c: yes }
    assertAnswered((yield* job(all)).messages)
    assert.deepInclude((yield* lastSent)[0], {
      isError: true,
      content: "The call was denied, and was not run. Reason: Too dear."
    })
    assert.equal((yield* job(all)).output, "Done.")
    assert.deepEqual([asked, yield* requestCount], [["b", "c"], 2])
  }).pipe(scripted(reply(lookUp("a"), lookUp("b"), lookUp("c")), reply("Done.")), memory)
)

it.effect("no checkpoint that a crash may leave lets a call run unasked", () =>
  Effect.gen(function* () {
    const taken: Array<Checkpoint> = []
    const { agent } = setUp()
    const job = jobOf(agent, (checkpoint) => (taken.push(checkpoint), suspendingAt("toolCall")(checkpoint)))
    yield* failure("RunSuspended", job())
    yield* failure("RunSuspended", job({ a: yes }))
    const waiting = taken.filter(({ pendingToolCalls }) => pendingToolCalls.length > 0)
    assert.deepEqual(
      waiting.map(({ node, status }) => `${node} ${status}`),
      [
        "modelResponse running",
        "toolCall running",
        "toolCall suspended",
        "toolCall running",
        "toolReturn running",
        "toolCall suspended"
      ]
    )
    const failed = { ...waiting[1]!, node: "runFailed", status: "failed", resumeAt: "toolCall" } as const
    for (const checkpoint of [...waiting, failed]) {
      const { asked, job } = setUp()
      yield* AgentCheckpoint.remove("j")
      yield* AgentCheckpoint.save(checkpoint)
      yield* failure("RunSuspended", job())
      assert.deepEqual(asked, checkpoint === waiting[3] ? ["a"] : [])
    }
  }).pipe(scripted(reply(lookUp("a"), lookUp("b"))), memory)
)

describe("while an approved call is under way", () => {
  const refunding = Effect.gen(function* () {
    const [begun, done] = [yield* Effect.makeLatch(), yield* Effect.makeLatch()]
    const refunds: Array<string> = []
    const run = () => Effect.all([Effect.sync(() => refunds.push("a")), begun.open, done.await])
    const agent = Agent.make({ tools: [Tool.make({ name: "refund", run })] })
    const job = jobOf(agent)
    const { checkpoint } = yield* failure("RunSuspended", job())
    const first = yield* Effect.fork(job({ a: yes }))
    yield* begun.await
    return { agent, job, checkpoint, first, refunds, finish: done.open }
  })
  const script = scripted(reply(call("refund", {}, "a")), reply("Done."))

  it.effect("a second approval runs nothing, whether it loaded the checkpoint before the first or after", () =>
    Effect.gen(function* () {
      const { agent, job, checkpoint, first, refunds, finish } = yield* refunding
      const options = { onCheckpoint: suspendingAt("toolCall"), decisions: { a: yes } }
      yield* failure("ExtensionError", Agent.resume(agent, checkpoint, options))
      assert.match((yield* failure("SetupError", job({ a: yes }))).message, /already approved/)
      assert.include(yield* stored, { status: "running" })
      yield* finish
      assert.deepEqual([(yield* Fiber.join(first)).output, refunds], ["Done.", ["a"]])
    }).pipe(script, memory)
  )

  it.effect("and its run dies, a denial does not tell the model that it never ran", () =>
    Effect.gen(function* () {
      const { job, first } = yield* refunding
      yield* Fiber.interrupt(first)
      yield* job({ a: no })
      assert.match(JSON.stringify(yield* lastSent), /may have had its effect/)
    }).pipe(script, memory)
  )
})

it.effect("a decision holds for one call, even where a server gives all calls one id", () =>
  Effect.gen(function* () {
    const { asked, job } = setUp()
    assert.deepEqual(pendingIds(yield* failure("RunSuspended", job())), ["0"])
    const [second, third] = pendingIds(yield* failure("RunSuspended", job({ 0: yes })))
    yield* failure("RunSuspended", job({ 0: yes }))
    assert.deepEqual(
      AgentCheckpoint.pending(yield* stored).map(({ id }) => id),
      [second, third]
    )
    yield* job({ [second!]: no, [third!]: yes })
    assert.deepEqual(asked, ["a", "c"])
  }).pipe(
    scripted(
      reply(call("lookup", { key: "a" }, "0")),
      reply(call("lookup", { key: "b" }, "0"), call("lookup", { key: "c" }, "0")),
      reply("Done.")
    ),
    memory
  )
)

it.effect.each(
  [
    { decisions: { send: no, a: yes }, done: ["a"], output: "Not sent." },
    { decisions: { send: yes, a: no }, done: ["send"], output: "sent" },
    { decisions: { send: yes, a: yes }, done: ["send", "a"], output: "sent" }
  ].flatMap((it) => (["toolCall", "validateOutput"] as const).map((node) => ({ ...it, node })))
)("an output function waits at $node as a tool does: $done", ({ decisions, done, output, node }) =>
  Effect.gen(function* () {
    const { asked, lookup } = makeLookup()
    const handler = () => Effect.sync(() => (asked.push("send"), "sent"))
    const policy = OutputPolicy.withFunction(OutputPolicy.text(), {
      name: "send",
      parameters: Schema.Struct({}),
      handler
    })
    const job = jobOf(Agent.make({ tools: [lookup], output: policy, endStrategy: "graceful" }), suspendingAt(node))
    yield* failure("RunSuspended", job())
    yield* failure("RunSuspended", job({}))
    assert.deepEqual(asked, [])
    const result = yield* Effect.catchTag(job(decisions), "RunSuspended", () => job({}))
    assert.deepEqual([asked, result.output], [done, output])
  }).pipe(scripted(reply(call("send", {}, "send"), lookUp("a")), reply("Not sent.")), memory)
)

it.effect("a run that waits on no call goes on with empty decisions", () =>
  Effect.gen(function* () {
    const { job } = setUp("beforeModelRequest")
    yield* failure("RunSuspended", job())
    assert.deepEqual([(yield* failure("RunSuspended", job())).pending, yield* requestCount], [[], 0])
    assert.equal((yield* job({})).output, "Done.")
  }).pipe(scripted("Done."), memory)
)

it.effect("decisions that cannot be meant are refused, and run nothing", () =>
  Effect.gen(function* () {
    const { asked, agent, job } = setUp()
    yield* failure("RunSuspended", job())
    const refusal = (decisions: unknown) =>
      Effect.map(failure("SetupError", job(decisions as Decisions)), ({ message }) => message)
    assert.match(yield* refusal({ constructor: { approved: "no" } }), /^options\.decisions\.constructor\.approved/)
    assert.match(yield* refusal({ constructor: yes, typo: yes }), /"typo", which is no call of this run/)
    yield* failure("RunSuspended", job({}))
    assert.match(
      (yield* failure("SetupError", Agent.run(agent, "?", { decisions: {} } as never))).message,
      /needs a checkpoint/
    )
    assert.deepEqual(asked, [])
  }).pipe(scripted(reply(call("lookup", { key: "a" }, "constructor"))), memory)
)

it.effect("a suspension shows no prompt or arguments in logs", () =>
  Effect.gen(function* () {
    const error = yield* failure("RunSuspended", setUp().job())
    assert.notMatch(`${JSON.stringify(error)} ${inspect(error, { depth: null })}`, /secret/)
  }).pipe(scripted(reply(call("lookup", { key: "secret" }))), memory)
)
