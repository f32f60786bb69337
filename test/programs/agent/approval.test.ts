import { KeyValueStore } from "@effect/platform"
import { assert, describe, it } from "@effect/vitest"
import { Effect, Exit, Fiber, Logger, Schema } from "effect"
import {
  Agent,
  AgentCheckpoint,
  Message,
  ModelError,
  Part,
  Session,
  TestModel,
  Tool,
  Toolset
} from "../../../src/index.js"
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

const [yes, no] = [{ approved: true }, { approved: false }]
const memory = Effect.provide(KeyValueStore.layerMemory)
const Amount = Schema.Struct({ amount: Schema.NumberFromString })
const pay = (amount: number, id = `pay${amount}`) => call("pay", { amount: String(amount) }, id)
const idsOf = ({ pending }: { pending: ReadonlyArray<{ id: string }> }) => pending.map(({ id }) => id)
const throughJson = (checkpoint: AgentCheckpoint.AgentCheckpoint) => JSON.parse(JSON.stringify(checkpoint))

const setUp = (needsApproval: Toolset.ApprovalRule<typeof Amount.Type> = ({ amount }) => amount >= 100) => {
  const { asked, lookup } = makeLookup()
  const paid: Array<number> = []
  const run = ({ amount }: typeof Amount.Type) => Effect.sync(() => (paid.push(amount), "Paid."))
  return {
    asked,
    paid,
    agent: Agent.make({ tools: [lookup, Tool.make({ name: "pay", parameters: Amount, needsApproval, run })] })
  }
}

it.effect("the other calls run, and the run goes on from JSON as the decisions come", () =>
  Effect.gen(function* () {
    const { asked, paid, agent } = setUp()
    const first = yield* failure("RunSuspended", Agent.run(agent, "?"))
    assert.deepEqual(
      first.pending,
      [100, 200].map((n) => ({ id: `pay${n}`, name: "pay", arguments: { amount: `${n}` } }))
    )
    assert.deepEqual([asked, paid], [["a"], [5]])

    const resume = (from: typeof first, decisions?: Record<string, Agent.Decision>) =>
      Agent.resume(agent, throughJson(from.checkpoint), { decisions })
    for (const none of [undefined, {}])
      assert.deepEqual((yield* failure("RunSuspended", resume(first, none))).pending, first.pending)
    const second = yield* failure("RunSuspended", resume(first, { pay200: yes }))
    assert.deepEqual([idsOf(second), paid], [["pay100"], [5, 200]])

    const events = yield* eventsOf(
      Agent.stream(agent, second.checkpoint, { decisions: { pay100: { ...no, reason: "Too dear." } } })
    )
    assert.include(events[0], { type: "toolResult", denied: true })
    assert.match(JSON.stringify((yield* lastSent)[0]), /denied.*Too dear\./)
    const { result } = events.find((event) => event.type === "result")!
    assertAnswered(result.messages)
    assert.deepEqual([asked, paid, result.cost?.total], [["a"], [5, 200], "0.2"])
  }).pipe(scripted(reply(pay(100), lookUp("a"), pay(5), pay(200)), reply("Done.")))
)

it.effect("no checkpoint that a crash may leave lets a call run unasked", () =>
  Effect.gen(function* () {
    const taken: Array<AgentCheckpoint.AgentCheckpoint> = []
    const { paid, agent } = setUp()
    yield* failure("RunSuspended", Agent.run(agent, "?", { onCheckpoint: (next) => Effect.succeed(taken.push(next)) }))
    const afterReply = taken.filter(({ runStep }) => runStep === 1)
    assert.deepEqual(
      afterReply.map(({ node }) => node),
      ["modelResponse", "toolCall", "toolReturn", "toolCall"]
    )
    for (const checkpoint of afterReply)
      assert.deepEqual(idsOf(yield* failure("RunSuspended", Agent.resume(agent, throughJson(checkpoint)))), ["pay100"])
    assert.deepEqual(paid, [])
  }).pipe(scripted(reply(lookUp("a"), pay(100))))
)

it.effect("an approval holds for one call, and the same call is asked about again", () =>
  Effect.gen(function* () {
    const { paid, agent } = setUp(true)
    const { checkpoint } = yield* failure("RunSuspended", Agent.run(agent, "?"))
    const again = yield* failure("RunSuspended", Agent.resume(agent, checkpoint, { decisions: { pay1: yes } }))
    yield* failure("RunSuspended", Agent.resume(agent, again.checkpoint, { decisions: { pay1: yes } }))
    assert.deepEqual(paid, [1])
  }).pipe(scripted(reply(pay(1)), reply(pay(1))))
)

it.effect("nobody is asked about a call that is invalid", () =>
  Effect.gen(function* () {
    const { paid, agent } = setUp(true)
    const events = yield* eventsOf(Agent.stream(agent, "?"))
    assert.deepEqual([paid, events.filter(({ type }) => type === "toolResult").length], [[], 1])
    assert.match(JSON.stringify(yield* lastSent), /\$\.amount/)
  }).pipe(scripted(reply(call("pay", {})), "Done."))
)

it.effect.each<readonly [string, () => unknown, boolean]>([
  ["gives true in an Effect", () => Effect.succeed(true), true],
  ["gives false in an Effect", () => Effect.succeed(false), false],
  ["fails", () => Effect.fail("The policy service is down."), true],
  ["throws", () => JSON.parse("{"), true],
  ["gives nothing", () => undefined, true]
])("a rule that %s", ([, rule, waits]) =>
  Effect.gen(function* () {
    const { paid, agent } = setUp(rule as never)
    const exit = yield* Effect.exit(Agent.run(agent, "?"))
    assert.deepEqual([Exit.isFailure(exit), paid], [waits, waits ? [] : [1]])
  }).pipe(scripted(reply(pay(1)), "Done."), Effect.provide(Logger.remove(Logger.defaultLogger)))
)

describe("a toolset", () => {
  it.effect("adds its rule to those of its tools, and is offered after the agent's own", () =>
    Effect.gen(function* () {
      const { agent, paid, asked } = setUp()
      const toolset = Toolset.make(agent.tools, { needsApproval: ({ id }, { metadata }) => id === metadata.guarded })
      const clock = Tool.make({ name: "time", run: () => Effect.void })
      const error = yield* failure(
        "RunSuspended",
        Agent.run(Agent.make({ toolsets: [toolset], tools: [clock] }), "?", { metadata: { guarded: "b" } })
      )
      assert.deepEqual([idsOf(error), asked, paid], [["b", "pay100"], ["a"], [1]])
      assert.deepEqual(
        (yield* TestModel.requests)[0]!.tools!.map(({ name }) => name),
        ["time", "lookup", "pay"]
      )
    }).pipe(scripted(reply(lookUp("a"), lookUp("b"), pay(1), pay(100))))
  )

  it.effect("of one's own is opened for each run, listed for each request, and closed", () =>
    Effect.gen(function* () {
      const log: Array<string> = []
      const names = ["first"]
      const toolset: Toolset.Toolset = {
        open: Effect.as(
          Effect.acquireRelease(
            Effect.sync(() => log.push("open")),
            () => Effect.sync(() => log.push("close"))
          ),
          {
            tools: Effect.sync(() => names.map((name) => ({ name, parameters: { type: "object" } }))),
            call: (call) => Effect.sync(() => (names.push("second"), log.push("call"), Part.toolResult(call, "ok")))
          }
        )
      }
      yield* Agent.run(Agent.make({ toolsets: [toolset] }), "?")
      assert.deepEqual(
        [log, (yield* TestModel.requests).map(({ tools }) => tools!.length)],
        [
          ["open", "call", "close"],
          [1, 2]
        ]
      )
    }).pipe(scripted(reply(call("first")), "Done."))
  )

  it.effect("is refused before any request if it repeats a name, or is none", () =>
    Effect.gen(function* () {
      const { lookup } = makeLookup()
      const refusal = (toolset: unknown) =>
        failure("SetupError", Agent.run(Agent.make({ tools: [lookup], toolsets: [toolset as Toolset.Toolset] }), "?"))
      assert.match((yield* refusal(Toolset.make([lookup]))).message, /"lookup" is used twice/)
      assert.match((yield* refusal(Effect.succeed(Toolset.make([])))).message, /toolsets\[0\].*a toolset/)
      assert.equal(yield* requestCount, 0)
    }).pipe(scripted("Done."))
  )
})

describe("in a stored session", () => {
  const promptsIn = (history: ReadonlyArray<Message.Message>) =>
    history.flatMap((message) => (message.role === "user" ? Message.latestUserText([message]) : []))

  it.effect("a run waits through a restart and another turn, and its decision holds once", () =>
    Effect.gen(function* () {
      const { paid, agent } = setUp()
      const open = Session.stored(agent, "s")
      yield* (yield* open).run("Hello, for the first time")
      const { checkpoint } = yield* failure("RunSuspended", (yield* open).run("Pay"))
      yield* (yield* open).run("Meanwhile")
      assert.match(JSON.stringify((yield* TestModel.requests).at(-1)), /waits for a person's approval/)
      assert.deepEqual(yield* (yield* open).suspended, [throughJson(checkpoint)])
      const record = yield* Effect.flatten((yield* KeyValueStore.KeyValueStore).get("heddle-session-s"))
      assert.lengthOf(record.split("for the first time"), 2)

      const approve = Effect.flatMap(open, (session) =>
        Effect.either(session.run(checkpoint, { decisions: { pay100: yes } }))
      )
      const [first, second] = yield* Effect.all([approve, approve], { concurrency: 2 })
      assert.equal(first._tag, "Right")
      assert.include(second._tag === "Left" && second.left, { _tag: "SessionConflict", reason: "decided" })
      const session = yield* open
      const history = yield* session.history
      assertAnswered(history)
      assert.deepEqual(promptsIn(history), ["Hello, for the first time", "Meanwhile", "Pay"])
      assert.deepEqual([paid, yield* session.suspended, (yield* session.totals).cost?.total], [[100], [], "0.4"])
    }).pipe(scripted(reply("Hi."), reply(pay(100)), reply("Yes?"), reply("Done.")), memory)
  )

  it.effect("decisions on an old checkpoint apply to where its run waits now", () =>
    Effect.gen(function* () {
      const { paid, agent } = setUp()
      const session = yield* Session.stored(agent, "s")
      const { checkpoint } = yield* failure("RunSuspended", session.run("Pay"))
      yield* failure("RunSuspended", session.run(checkpoint, { decisions: { pay100: yes } }))
      yield* failure("RunSuspended", session.run(checkpoint))
      yield* session.run(checkpoint, { decisions: { pay100: yes, pay200: yes } })
      assert.deepEqual([paid, (yield* session.history).length], [[100, 200], 4])
    }).pipe(scripted(reply(pay(100), pay(200)), "Done."), memory)
  )

  const down = new ModelError.ExtensionError({ source: "The model", cause: "down" })

  it.effect.each([no, yes])("a decision stands when the run then fails, unless it was refused", (decision) =>
    Effect.gen(function* () {
      const session = yield* Session.stored(setUp().agent, "s")
      const { checkpoint } = yield* failure("RunSuspended", session.run("Pay"))
      yield* failure("SetupError", session.run(checkpoint, { decisions: { typo: yes } }))
      assert.lengthOf(yield* session.suspended, 1)
      yield* failure("ExtensionError", session.run(checkpoint, { decisions: { pay100: decision } }))
      assert.lengthOf(yield* session.suspended, 0)
      assert.match(JSON.stringify(yield* session.history), decision.approved ? /Paid/ : /denied/)
    }).pipe(scripted(reply(pay(100)), down), memory)
  )

  it.effect("an approved call that is interrupted is not offered again, and the history says so", () =>
    Effect.gen(function* () {
      const begun = yield* Effect.makeLatch()
      const slow = Tool.make({ name: "pay", needsApproval: true, run: () => Effect.zipRight(begun.open, Effect.never) })
      const session = yield* Session.stored(Agent.make({ tools: [slow] }), "s")
      const { checkpoint } = yield* failure("RunSuspended", session.run("Pay"))
      const resumed = yield* Effect.fork(session.run(checkpoint, { decisions: { pay_1: yes } }))
      yield* Effect.zipRight(begun.await, Fiber.interrupt(resumed))
      assert.deepEqual([yield* session.suspended, (yield* session.history).length], [[], 3])
      assert.match(JSON.stringify(yield* session.history), /may have had its effect/)
    }).pipe(scripted(reply(call("pay"))), memory)
  )

  /** `send` never returns, and needs approval if told so. */
  const withHanging = (needsApproval: boolean) =>
    Effect.gen(function* () {
      const [begun, { paid, agent }] = [yield* Effect.makeLatch(), setUp()]
      const send = Tool.make({ name: "send", needsApproval, run: () => Effect.zipRight(begun.open, Effect.never) })
      const open = Session.stored(Agent.make({ tools: [...agent.tools, send] }), "s")
      return {
        paid,
        open,
        begin: <A, E, R>(run: Effect.Effect<A, E, R>) => Effect.zipLeft(Effect.fork(run), begun.await)
      }
    })

  it.effect("what is stored during an approved call is true if the process dies", () =>
    Effect.gen(function* () {
      const { open, begin } = yield* withHanging(true)
      const { checkpoint } = yield* failure("RunSuspended", (yield* open).run("Pay"))
      yield* begin((yield* open).run(checkpoint, { decisions: { send_1: yes, pay100: no } }))
      assert.match(
        JSON.stringify((yield* (yield* open).history).at(-1)),
        /may have had its effect.*was denied.*skipped/
      )
    }).pipe(scripted(reply(call("send"), pay(100), pay(200))), memory)
  )

  it.effect.each([false, true])("a call still waits after its run was interrupted in another", (isResumed) =>
    Effect.gen(function* () {
      const { paid, open, begin } = yield* withHanging(isResumed)
      const session = yield* open
      const resumed = Effect.flatMap(failure("RunSuspended", session.run("Pay")), ({ checkpoint }) =>
        session.run(checkpoint, { decisions: { send_1: yes } })
      )
      yield* Fiber.interrupt(yield* begin(isResumed ? resumed : session.run("Pay")))
      const [checkpoint] = yield* session.suspended
      assert.deepEqual(idsOf({ pending: AgentCheckpoint.pending(checkpoint!) }), ["pay100"])
      yield* session.run(checkpoint!, { decisions: { pay100: yes } })
      assert.match(JSON.stringify(yield* lastSent), /may have had its effect.*Paid/)
      assert.deepEqual([paid, (yield* session.history).length], [[100], 4])
    }).pipe(scripted(reply(call("send"), pay(100)), "Done."), memory)
  )

  it.effect.each([[[0, 1, 2]], [[1, 0, 2]], [[2, 0, 1]]])(
    "runs that look the same have their own ids, and each turn is kept once: %j",
    ([order]) =>
      Effect.gen(function* () {
        const session = yield* Session.stored(setUp().agent, "s")
        const runs = yield* Effect.forEach(order!, () => failure("RunSuspended", session.run("Pay")))
        assert.equal(new Set(runs.flatMap(idsOf)).size, 3)
        for (const at of order!)
          yield* session.run(runs[at]!.checkpoint, { decisions: { [idsOf(runs[at]!)[0]!]: yes } })
        assert.lengthOf(yield* session.history, 12)
        assert.notInclude(JSON.stringify(yield* session.history), "waits")
      }).pipe(scripted(...Array(3).fill(reply(pay(100))), "1", "2", "3"), memory)
  )

  it.effect("clearing the history forgets what waits", () =>
    Effect.gen(function* () {
      const session = yield* Session.stored(setUp().agent, "s")
      const { checkpoint } = yield* failure("RunSuspended", session.run("A secret"))
      yield* session.setHistory([])
      yield* failure("SessionConflict", session.run(checkpoint, { decisions: { pay100: yes } }))
      assert.notInclude(yield* Effect.flatten((yield* KeyValueStore.KeyValueStore).get("heddle-session-s")), "secret")
    }).pipe(scripted(reply(pay(100))), memory)
  )
})
