import { KeyValueStore } from "@effect/platform"
import { assert, describe, it } from "@effect/vitest"
import { Effect, Fiber, Schema, Stream } from "effect"
import {
  Agent,
  FunctionModel,
  Message,
  ModelAdapter,
  ModelError,
  ModelResponse,
  OutputPolicy,
  type Part,
  Session,
  TestModel,
  Tool,
  Usage
} from "../../../src/index.js"
import { hurried } from "../../support/outcomes.js"
import {
  Answer,
  call,
  eventsOf,
  failure,
  lookUp,
  makeLookup,
  PARIS,
  reply,
  requestCount,
  returnsIn,
  scripted
} from "./kit.js"

const agent = Agent.make()
const busy = new ModelError.ApiError({ kind: "overloaded", message: "Busy." })
const thought = (text: string): Part.Thinking => ({ type: "thinking", text })
const texts = (messages: ReadonlyArray<Message.Message>) =>
  messages.flatMap(({ parts }) => parts.map((part) => ("text" in part ? part.text : part.type)))

describe("a session", () => {
  it.effect("carries the history and the bill, and a typed run leaves the next one plain", () =>
    Effect.gen(function* () {
      const session = yield* Session.make(agent, { id: "s" })
      assert.deepEqual((yield* session.run("one", { output: OutputPolicy.typed(Answer) })).output, { answer: "Paris" })
      assert.equal((yield* session.run("two")).output, "plain text")
      const [, second] = yield* TestModel.requests
      assert.notProperty(second, "output")
      assert.include(second?.context, { sessionId: "s", conversationId: "s" })
      assert.deepEqual(texts(second!.messages), ["one", PARIS, "two"])
      assert.nestedInclude((yield* eventsOf(session.stream("three"))).at(-1), { "result.cost.total": "0.1" })
      assert.lengthOf(yield* session.history, 6)
      assert.equal((yield* session.totals).cost?.total, "0.3")
    }).pipe(scripted(reply(PARIS), reply("plain text"), reply("ok")))
  )

  it.effect("lets concurrent runs take turns", () =>
    Effect.gen(function* () {
      const session = yield* Session.make(agent)
      yield* Effect.all([session.run("a"), session.run("b")], { concurrency: 2 })
      assert.deepEqual(texts(yield* session.history), ["a", "1", "b", "3"])
    }).pipe(Effect.provide(FunctionModel.layer(({ messages }) => Effect.as(Effect.yieldNow(), `${messages.length}`))))
  )

  it.effect.each(["failure", "defect", "interruption", "abandoned stream"])(
    "is usable after a %s, and remembers the tool that ran",
    (ending) =>
      Effect.gen(function* () {
        const started = yield* Effect.makeLatch()
        const work = ending === "failure" ? Effect.void : ending === "defect" ? Effect.die("A bug.") : Effect.never
        const tool = Tool.make({ name: "work", run: () => Effect.zipRight(started.open, work) })
        const session = yield* Session.make(Agent.make({ tools: [tool] }), { history: [Message.user("before")] })
        const lost = ending === "abandoned stream" ? Stream.runDrain(session.stream("lost")) : session.run("lost")
        const fiber = yield* lost.pipe(Effect.asVoid, scripted(reply(call("work")), busy), Effect.fork)
        yield* started.await
        const exit = yield* work === Effect.never ? Fiber.interrupt(fiber) : Fiber.await(fiber)
        assert.equal(exit._tag, "Failure")

        yield* session.run("again").pipe(scripted(reply("ok")))
        const history = yield* session.history
        assert.deepEqual(texts(history), ["before", "lost", "toolCall", "toolResult", "again", "ok"])
        const [result] = returnsIn(history)
        if (ending === "failure") assert.include(result, { content: null })
        else assert.nestedInclude(result, { "content.status": "interrupted" })
        assert.equal((yield* session.totals).cost?.total, "0.2")
      })
  )

  it.effect("drops the reasoning that follows an edit of its history", () =>
    Effect.gen(function* () {
      const turn = (n: number) => [Message.user(`q${n}`), Message.assistant(thought(`t${n}`), `a${n}`)]
      const history = [...turn(1), ...turn(2)]
      const session = yield* Session.make(agent, { history })
      yield* session.setHistory([...history, ...turn(3)])
      assert.includeMembers(texts(yield* session.history), ["t1", "t2", "t3"])
      yield* session.setHistory(history.with(2, Message.user("edited")))
      assert.deepEqual(texts(yield* session.history), ["q1", "t1", "a1", "edited", "a2"])
    })
  )
})

describe("near the model's limit", () => {
  const counted = (inputTokens: number, response = reply("long")) => ({
    ...response,
    usage: Usage.make({ inputTokens })
  })
  const window = (contextWindow: number, ...replies: Array<TestModel.Reply>) =>
    Effect.provide(TestModel.withResponses(replies, { profile: { contextWindow } }))

  it.effect("the provider's count refuses a request that cannot fit, and sends one that can", () =>
    Effect.gen(function* () {
      const session = yield* Session.make(agent)
      yield* session.run("a")
      yield* session.run("b")
      assert.isAbove((yield* failure("ContextLimitExceeded", session.run("c"))).tokens, 199_000)
      assert.equal(yield* requestCount, 2)
      yield* session.setHistory([])
      assert.equal((yield* session.run("d")).output, "ok")
    }).pipe(window(200_000, counted(180_000), counted(199_000), "ok"))
  )

  it.effect("the history is compacted between steps, on the bill, and loses its stale reasoning", () =>
    Effect.gen(function* () {
      const decisions: Array<string> = []
      const session = yield* Session.make(Agent.make({ tools: [makeLookup().lookup] }), {
        history: [Message.user("old"), Message.assistant("older")],
        compact: (messages, { decision, anchored }) =>
          Effect.map(ModelAdapter.request("Summarise."), (summary) => {
            decisions.push(`${decision} ${anchored}`)
            return [Message.user(ModelResponse.text(summary)), ...messages.slice(2)]
          })
      })
      const result = yield* session.run("new")
      assert.deepEqual(decisions, ["compact true"])
      assert.deepEqual(texts(yield* session.history), ["summary", "new", "toolCall", "toolResult", "fresh", "ok"])
      assert.deepEqual([result.cost?.total, result.diagnostics[0]?.kind], ["0.3", "historyCompacted"])
    }).pipe(
      window(
        200_000,
        counted(180_000, reply(thought("stale"), lookUp("a"))),
        reply("summary"),
        reply(thought("fresh"), "ok")
      )
    )
  )

  it.effect("a small window is compacted when it is three quarters full, not before every request", () =>
    Effect.gen(function* () {
      const sizes: Array<number> = []
      const compact: Session.Compact = (messages) =>
        Effect.sync(() => (sizes.push(messages.length), messages.slice(-1)))
      const session = yield* Session.make(agent, { compact })
      yield* Effect.forEach(["a", "b", "c"], (prompt) => session.run(prompt))
      assert.deepEqual(sizes, [5])
    }).pipe(window(8192, counted(1000), counted(3500), "ok"))
  )

  const compactions: Array<[string, Session.Compact]> = [
    ["ExtensionError", () => Effect.fail("No.")],
    ["ContextLimitExceeded", Effect.succeed],
    ["ExtensionError", () => Effect.succeed([])]
  ]
  it.effect.each(compactions)(
    "a compaction that fails, frees nothing or leaves nothing loses no history: %#",
    ([tag, compact]) =>
      Effect.gen(function* () {
        const session = yield* Session.make(agent, { compact })
        yield* session.run("a")
        assert.equal((yield* Effect.flip(session.run("b")))._tag, tag)
        assert.deepEqual(texts(yield* session.history), ["a", "long"])
      }).pipe(window(200_000, counted(199_000)))
  )
})

describe("a stored session", () => {
  const memory = Effect.provide(KeyValueStore.layerMemory)
  const open = Session.stored(agent, "ada")

  it.effect("comes back with its history, anchors and bill, until it is removed", () =>
    Effect.gen(function* () {
      const first = yield* open
      yield* first.run("a")
      yield* failure("OutputRetryLimitExceeded", first.run("b", { output: OutputPolicy.typed(Answer, { retries: 0 }) }))
      const second = yield* open
      assert.deepEqual(yield* second.history, yield* first.history)
      assert.property((yield* second.history)[1], "contextAnchor")
      assert.equal((yield* second.totals).cost?.total, "0.2")
      yield* Session.remove("ada")
      assert.deepEqual(yield* (yield* open).history, [])
    }).pipe(scripted(reply("1"), reply("2")), memory)
  )

  it.effect("that is damaged or newer is refused, and left as it is", () =>
    Effect.gen(function* () {
      const store = yield* KeyValueStore.KeyValueStore
      yield* store.set("heddle-session-ada", '{"version":1,"mess')
      assert.include((yield* failure("SetupError", open)).message, "The session is not valid JSON")
      yield* store.set("heddle-session-ada", '{"version":3}')
      assert.include((yield* failure("SetupError", open)).message, "The session has version 3")
      assert.equal(yield* store.size, 1)
    }).pipe(memory)
  )

  it.effect("refuses a history that it could not read back", () =>
    Effect.gen(function* () {
      const session = yield* open
      yield* session.run("a")
      const error = yield* failure("SetupError", session.setHistory([{ role: "user", content: "Hi" } as never]))
      assert.include(error.message, "history[0].parts")
      assert.lengthOf(yield* (yield* open).history, 2)
    }).pipe(scripted("1"), memory)
  )
})

it.effect("a stored session needs an id, which may be long", () =>
  Effect.gen(function* () {
    for (const id of [undefined, ""]) {
      assert.match((yield* Effect.flip(Session.stored(agent, id as string))).message, /id must be a string/)
    }
    const id = "é".repeat(200)
    yield* (yield* Session.stored(agent, id)).run("Hi")
    assert.lengthOf(yield* (yield* Session.stored(agent, id)).history, 2)
    assert.lengthOf(yield* (yield* Session.stored(agent, `${id}!`)).history, 0)
  }).pipe(Effect.provide([TestModel.withText("ok"), KeyValueStore.layerMemory]))
)

it.effect("a stored session keeps the application's own fields on its messages", () =>
  Effect.gen(function* () {
    const first = { ...Message.user("Before"), shownAt: "noon" }
    yield* (yield* Session.stored(Agent.make(), "own", { history: [first] })).run("Hi")
    assert.deepEqual((yield* (yield* Session.stored(Agent.make(), "own")).history)[0], first)
  }).pipe(Effect.provide([TestModel.withText("ok"), KeyValueStore.layerMemory]))
)

it.effect("a tool that gives a promise is named, with the fix", () =>
  Effect.gen(function* () {
    const run = (() => Promise.resolve(1)) as never
    const tools = [Tool.make({ name: "fetch", parameters: Schema.Struct({}), run })]
    const cause = yield* Effect.flip(Effect.sandbox(Agent.run(Agent.make({ tools }), "Hi")))
    assert.match(String(cause), /The tool fetch must return an Effect/)
  }).pipe(Effect.provide(FunctionModel.layer(() => reply(call("fetch", {})))))
)

describe("a tool's work on its own session", () => {
  type Work = (
    session: Session.Session<string, KeyValueStore.KeyValueStore | ModelAdapter.ModelAdapter, never>
  ) => Effect.Effect<unknown, unknown, KeyValueStore.KeyValueStore | ModelAdapter.ModelAdapter>
  const resultOf = (work: Work, isStored = true) =>
    Effect.gen(function* () {
      const touch = Tool.make({ name: "touch", description: "Touches.", run: (): ReturnType<Work> => work(session) })
      const made = Agent.make({ tools: [touch] })
      const session: Parameters<Work>[0] = yield* isStored ? Session.stored(made, "s") : Session.make(made, { id: "s" })
      return JSON.stringify(returnsIn((yield* hurried(session.run("Go"))).messages))
    }).pipe(scripted(reply(call("touch")), "done"))
  const inStore = Effect.provide(KeyValueStore.layerMemory)

  it.effect.each<[string, Work, boolean]>([
    ["a removal", () => Session.remove("s"), true],
    ["a run", (session) => session.run("Again"), true],
    ["an edit", (session) => session.setHistory([]), true],
    ["an edit in memory", (session) => session.setHistory([]), false]
  ])("fails if the tool waits for %s", ([, work, isStored]) =>
    Effect.map(inStore(resultOf(work, isStored)), (result) => assert.include(result, "its own session"))
  )

  it.effect("is done after the run if the tool forks it, however long the tool takes", () =>
    Effect.gen(function* () {
      let removal: Fiber.Fiber<unknown, unknown> | undefined
      const start = Effect.map(Effect.forkDaemon(Session.remove("s")), (fiber) => void (removal = fiber))
      yield* resultOf(() => Effect.zipRight(start, Effect.sleep("1 minute")))
      yield* Fiber.join(removal!)
      assert.deepEqual(yield* (yield* Session.stored(agent, "s")).history, [])
    }).pipe(inStore)
  )

  it.effect("does not include a session of the same id in another store", () =>
    Effect.map(inStore(resultOf(() => Effect.as(inStore(Session.remove("s")), "removed"))), (result) =>
      assert.include(result, '"removed"')
    )
  )
})
