import { KeyValueStore } from "@effect/platform"
import { assert, describe, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Schema } from "effect"
import {
  Agent,
  AgentCheckpoint,
  Compact,
  DurableAgent,
  Message,
  ModelAdapter,
  ModelError,
  Session,
  Tool
} from "../../../../src/index.js"
import { assertAnswered, failure, returnsIn } from "../kit.js"
import { compactions, contents, follower, pay, read, reads, STRATEGIES, summariesIn } from "./kit.js"

type Strategy = Compact.Compact<ModelAdapter.ModelAdapter>

const Store = KeyValueStore.KeyValueStore
const small = Effect.provide([follower(5500), KeyValueStore.layerMemory])
const agent = Agent.make({ tools: [read, pay], limits: { maxSteps: 200 } })
const compact = Compact.summarise()
const jsonOf = JSON.stringify

const open = (strategy: Strategy | undefined = compact) => Session.stored(agent, "ada", { compact: strategy })

/** Opens the session anew for each prompt, as a server would. "yes" approves the oldest run that waits. */
const play = (script: ReadonlyArray<string>, strategy: Strategy = compact) =>
  Effect.forEach(script, (line) =>
    Effect.gen(function* () {
      const session = yield* open(strategy)
      if (line !== "yes") return yield* session.run(line.trim())
      const checkpoint = (yield* session.suspended)[0]!
      const decisions = { [AgentCheckpoint.pending(checkpoint)[0]!.id]: { approved: true } }
      return yield* session.run(checkpoint, { decisions })
    }).pipe(Effect.catchTag("RunSuspended", Effect.succeed))
  )

const stored = Effect.flatMap(open(), ({ history, transcript }) => Effect.all({ history, transcript }))

const withoutThinking = (messages: ReadonlyArray<Message.Message>) =>
  messages.map(({ role, parts }) => ({ role, parts: parts.filter(({ type }) => type !== "thinking") }))

/** A user's own, which leaves a summary that looks like a prompt. */
const own: Strategy = (messages) =>
  Effect.succeed([
    Message.user("So far so good."),
    messages.findLast(({ role }) => role === "user")!,
    ...(messages.at(-1)!.role === "tool" ? messages.slice(-2) : [])
  ])

describe.each([...STRATEGIES, ["a user's own compaction", own] as const])(
  "approval in a session, with %s",
  (_, strategy) => {
    it.effect.each([
      ["before it", ["a: read", `b: ${reads(9)}pay`, "yes"]],
      ["after it", ["a: read", `b: pay ${reads(9)}`, "yes"]],
      ["before it, and a turn meanwhile", ["a: read", `b: ${reads(9)}pay read`, "c: read", "yes"]],
      ["in a turn meanwhile", ["b: read read pay", `c: ${reads(9)}`, "yes", "d: read"]],
      ["at the start of a turn meanwhile", [`b: ${reads(5)}pay`, "c: read read", "yes"]],
      [
        "between several",
        [`b: ${reads(7)}pay ${reads(7)}pay read`, `c: ${reads(7)}pay`, "yes", "d: read", "yes", "yes"]
      ]
    ] as const)("leaves the transcript that no compaction would have, when that comes %s", ([, script]) =>
      Effect.gen(function* () {
        let changes = 0
        const counting: Strategy = (...given) =>
          Effect.tap(strategy(...given), (after) => after !== given[0] && changes++)
        const run = Effect.zipRight(play(script, counting), stored)
        const expected = yield* Effect.provide(run, [follower(1_000_000), KeyValueStore.layerMemory])
        const { history, transcript } = yield* small(run)
        assert.deepEqual(withoutThinking(transcript), withoutThinking(expected.history))
        assert.isAbove(changes, 0)
        assertAnswered(history)
        const ids = returnsIn(history).map((part) => "toolCallId" in part && part.toolCallId)
        assert.equal(new Set(ids).size, ids.length)
        assert.notInclude(jsonOf(history), "waits for a person")
        assert.deepEqual(history.at(-1)!.parts, expected.history.at(-1)!.parts)
      })
    )
  }
)

it.effect("a summary does not bring back what was removed while its run waited", () =>
  Effect.gen(function* () {
    const [, suspension] = yield* play(["secret: read", `b: ${reads(9)}pay`])
    assert(suspension && "checkpoint" in suspension)
    assert.include(jsonOf(summariesIn(suspension.messages)), "secret")
    yield* Session.remove("ada")
    yield* (yield* open()).run(suspension.checkpoint, { decisions: { "b-9": { approved: true } } })
    const saved = yield* stored
    assert.notInclude(jsonOf(saved), "secret")
    assert.lengthOf(saved.transcript, 22)
  }).pipe(small)
)

it.effect("a decision's id is not given out again once its call has been compacted away", () =>
  Effect.gen(function* () {
    const first = yield* failure("RunSuspended", Agent.run(agent, `a: pay ${reads(9)}pay`, { compact }))
    const decisions = { same: { approved: true } }
    const second = yield* failure("RunSuspended", Agent.resume(agent, first.checkpoint, { compact, decisions }))
    assert.notInclude(jsonOf(second.messages), "Paid.")
    assert.match(`${first.pending[0]!.id} ${second.pending[0]!.id}`, /^same same#\w+$/)
    yield* failure("RunSuspended", Agent.resume(agent, second.checkpoint, { compact, decisions }))
  }).pipe(Effect.provide(follower(5500, (_, at) => (at % 10 === 0 ? "same" : `call-${at}`))))
)

describe("a session's transcript", () => {
  it.effect.each([
    ["remove", Session.remove("ada"), 0],
    ["an empty history", Effect.flatMap(open(), (session) => session.setHistory([])), 1]
  ] as const)("leaves the store with %s", ([, forget, keys]) =>
    Effect.gen(function* () {
      yield* play([`a: ${reads(9)}`, `b: ${reads(9)}pay`])
      yield* forget
      assert.equal(yield* (yield* Store).size, keys)
      yield* play(["c: read"])
      assert.lengthOf((yield* stored).transcript, 4)
    }).pipe(small)
  )

  it.effect.each([["read"], [reads(9)]])("loses a turn that is taken back, and outlasts a rewrite: %#", ([calls]) =>
    Effect.gen(function* () {
      const [first] = yield* play([`a: ${reads(7)}`, `b: ${calls}`])
      const session = yield* open()
      const history = yield* session.history
      yield* session.setHistory(
        history.slice(
          0,
          history.findLastIndex((message) => jsonOf(message).includes('"b: '))
        )
      )
      assert.deepEqual(contents(yield* session.transcript), contents(first!.transcript))
      yield* session.setHistory([Message.user("My own summary.")])
      assert.deepEqual(contents(yield* session.transcript), contents(first!.transcript))
    }).pipe(small)
  )

  it.effect("is the same after its history has been cut short and put back", () =>
    Effect.gen(function* () {
      yield* play(["a: read", `b: ${reads(9)}`, "c: read"])
      const [session, before] = [yield* open(), yield* stored]
      yield* session.setHistory(before.history.slice(0, 1))
      yield* session.setHistory(before.history)
      assert.deepEqual(yield* stored, before)
    }).pipe(small)
  )

  it.effect("holds the steps of a run that was interrupted after a compaction", () =>
    Effect.gen(function* () {
      const latch = yield* Effect.makeLatch()
      const hang = Tool.make({
        name: "pay",
        parameters: Schema.Struct({ page: Schema.Int }),
        run: () => Effect.zipRight(latch.open, Effect.never)
      })
      const session = yield* Session.make(Agent.make({ tools: [read, hang], compact }))
      const running = yield* Effect.fork(session.run(`a: ${reads(9)}pay`))
      yield* Effect.zipRight(latch.await, Fiber.interrupt(running))
      assert.lengthOf(summariesIn(yield* session.history), 1)
      assert.lengthOf(returnsIn(yield* session.transcript), 10)
    }).pipe(small)
  )

  it.effect("that is damaged is refused, and the session still runs", () =>
    Effect.gen(function* () {
      yield* play([`a: ${reads(9)}`])
      yield* (yield* Store).set("log0-0-heddle-session-ada", "[{")
      assert.include((yield* failure("SetupError", stored)).message, "transcript is missing or damaged")
      assert.equal((yield* (yield* open()).run("b: read")).output, "b is done.")
    }).pipe(small)
  )
})

it.effect("a run that is resumed from its saved checkpoint has the whole transcript", () =>
  Effect.gen(function* () {
    const options = { compact, onCheckpoint: AgentCheckpoint.save }
    const prompt = `a: ${reads(9)}pay ${reads(8)}read`
    const { checkpoint } = yield* failure("RunSuspended", Agent.run(agent, prompt, { ...options, runId: "r" }))
    const loaded = yield* Effect.flatten(AgentCheckpoint.load("r"))
    assert.deepEqual(loaded, checkpoint)
    const result = yield* Agent.resume(agent, loaded, { ...options, decisions: { "a-9": { approved: true } } })
    assert.lengthOf(returnsIn(result.transcript), 19)
    yield* AgentCheckpoint.remove("r")
    assert.equal(yield* (yield* Store).size, 0)
  }).pipe(small)
)

it.effect("a durable run has the transcript, in its result and in its error", () => {
  const durable = Agent.make({ name: "reader", tools: [read], compact })
  return Effect.gen(function* () {
    const prompt = `a: ${reads(11)}read`
    const result = yield* DurableAgent.run(durable, prompt, { key: "1" })
    assert.isAtLeast(compactions(result), 1)
    assert.lengthOf(returnsIn(result.transcript), 12)
    const error = yield* failure(
      "RunLimitExceeded",
      DurableAgent.run(durable, prompt, { key: "2", limits: { maxSteps: 12 } })
    )
    assert.deepEqual(returnsIn(error.transcript), returnsIn(result.transcript))
    assert.notDeepEqual(error.messages, error.transcript)
  }).pipe(Effect.provide(Layer.provide(DurableAgent.layerMemory({ agents: [durable] }), follower(5500))))
})

describe.each(STRATEGIES)("a provider that has less room than its profile says, with %s", (_, compact) => {
  const overflow = new ModelError.ApiError({ kind: "invalid_request", message: "Too long.", contextOverflow: true })
  const refusingOver = (chars: number) =>
    Layer.map(follower(1_000_000), (services) => {
      const model = Context.get(services, ModelAdapter.ModelAdapter)
      const request: typeof model.request = (it) => (jsonOf(it.messages).length > chars ? overflow : model.request(it))
      return Context.make(ModelAdapter.ModelAdapter, { ...model, request })
    })
  const reader = Agent.make({ name: "reader", tools: [read], compact })

  it.effect("gets a shorter history", () =>
    Effect.gen(function* () {
      const result = yield* DurableAgent.run(reader, `a: ${reads(14)}read`, { key: "1" })
      assert.deepEqual([result.output, result.steps, returnsIn(result.transcript).length], ["a is done.", 16, 15])
      assert.isAtLeast(compactions(result), 1)
    }).pipe(Effect.provide(Layer.provide(DurableAgent.layerMemory({ agents: [reader] }), refusingOver(20_000))))
  )

  it.effect("fails the run with its own error if the task is too long", () =>
    Effect.provide(failure("ApiError", Agent.run(reader, "a: read")), refusingOver(10))
  )
})

const times = (count: number, ...lines: Array<string>) => Array.from({ length: count }, () => lines).flat()

it.effect.each([
  [
    "a run's checkpoints",
    (size: number) => Agent.run(agent, `a: ${reads(size * 6)}read`, { compact, onCheckpoint: AgentCheckpoint.save })
  ],
  ["a session's turns", (size: number) => play(times(size, `a: ${reads(6)}`))],
  [
    "a run that waits again and again",
    (size: number) => play([`a: ${`${reads(6)}pay `.repeat(size)}`, ...times(size, "yes")])
  ]
] as const)("what is written for %s grows linearly", ([, work]) =>
  Effect.gen(function* () {
    const bytesFor = (size: number) =>
      Effect.gen(function* () {
        const store = yield* Store
        let bytes = 0
        const set: typeof store.set = (key, text) => ((bytes += text.length), store.set(key, text))
        yield* Effect.provideService(
          Effect.asVoid<unknown, unknown, KeyValueStore.KeyValueStore | ModelAdapter.ModelAdapter>(work(size)),
          Store,
          { ...store, set }
        )
        return bytes
      }).pipe(small)
    assert.isBelow((yield* bytesFor(12)) / (yield* bytesFor(4)), 3.9)
  })
)
