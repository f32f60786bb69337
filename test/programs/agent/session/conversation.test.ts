import { Error as Platform, KeyValueStore } from "@effect/platform"
import { assert, describe, it } from "@effect/vitest"
import { Effect, Fiber, Layer, TestClock } from "effect"
import { Agent, AgentCheckpoint, FunctionModel, Message, ModelError, Session, Tool } from "../../../../src/index.js"
import { assertAnswered, call, failure, lookUp, makeLookup, reply, returnsIn, scripted } from "../kit.js"

const Store = KeyValueStore.KeyValueStore
const memory = Effect.provide(KeyValueStore.layerMemory)
const busy = new ModelError.ApiError({ kind: "overloaded", message: "Busy." })

const agent = Agent.make({ tools: [makeLookup().lookup] })
const open = Session.stored(agent, "ada")
const ask = (prompt: string) => Effect.flatMap(open, (session) => session.run(prompt))

const texts = (messages: ReadonlyArray<Message.Message>) =>
  messages.flatMap(({ parts }) => parts.map((part) => ("text" in part ? part.text : part.type))).join(" ")
const saved = Effect.flatMap(open, ({ history, totals }) =>
  Effect.all([Effect.map(history, texts), Effect.map(totals, ({ cost }) => cost?.total)])
)

/** Answers with the number of messages that it was sent. */
const counting = Effect.provide(
  FunctionModel.layer(({ messages }) =>
    Message.latestUserText(messages) === "hang"
      ? Effect.never
      : Effect.as(Effect.yieldNow(), reply(`${messages.length}`))
  )
)

describe("a session that is opened for each request", () => {
  it.effect("keeps every turn and all the cost of runs that start at once", () =>
    Effect.gen(function* () {
      const store = yield* Store
      const withOwnLayer = (prompt: string) => Effect.provideService(ask(prompt), Store, { ...store })
      yield* Effect.forEach(["a", "b", "c"], withOwnLayer, { concurrency: 3 })
      assert.deepEqual(yield* saved, ["a 1 b 3 c 5", "0.3"])
      assert.equal(yield* store.size, 1)
    }).pipe(counting, memory)
  )

  it.effect("loses nothing to a run that hangs and times out", () =>
    Effect.gen(function* () {
      const hung = yield* Effect.fork(Effect.timeout(ask("hang"), "30 seconds"))
      yield* TestClock.adjust("1 second")
      const later = yield* Effect.fork(Effect.zipRight(ask("a"), ask("b")))
      assert.equal((yield* Effect.flatMap(Session.stored(agent, "bob"), (other) => other.run("x"))).output, "1")
      yield* TestClock.adjust("30 seconds")
      yield* Effect.all([Fiber.await(hung), Fiber.join(later)])
      assert.deepEqual(yield* saved, ["a 1 b 3", "0.2"])
    }).pipe(counting, memory)
  )

  it.effect("shows one holder the turns of another, and refuses an edit that has not seen them", () =>
    Effect.gen(function* () {
      const early = yield* open
      yield* ask("a")
      assert.equal((yield* early.totals).cost?.total, "0.1")
      yield* failure("SessionConflict", early.setHistory([]))
      yield* early.setHistory([...(yield* early.history), Message.user("note")])
      assert.deepEqual(yield* saved, ["a 1 note", "0.1"])
    }).pipe(counting, memory)
  )

  it.effect("does not wait for a session of the same id in another store", () => {
    const inner = Effect.provide(ask("inner"), Layer.fresh(KeyValueStore.layerMemory))
    const outer = Agent.make({ tools: [Tool.make({ name: "ask", run: () => Effect.asVoid(inner) })] })
    return Effect.flatMap(Session.stored(outer, "ada"), (session) => session.run("outer")).pipe(
      Effect.map(({ output }) => assert.equal(output, "Done.")),
      scripted(reply(call("ask")), "Inner.", "Done."),
      memory
    )
  })

  it.effect("is removed after the run that is under way", () =>
    Effect.gen(function* () {
      const running = yield* Effect.fork(Effect.timeout(ask("hang"), "30 seconds"))
      yield* TestClock.adjust("1 second")
      const removing = yield* Effect.fork(Session.remove("ada"))
      yield* TestClock.adjust("30 seconds")
      yield* Effect.all([Fiber.await(running), Fiber.join(removing)])
      assert.equal(yield* (yield* Store).size, 0)
    }).pipe(counting, memory)
  )
})

describe("when another process saves first", () => {
  const KEY = "heddle-session-ada"

  /** Runs "mine" with these replies, during the first of which the record becomes that of another's turn. */
  const overtaken = (other: "saves" | "removes", ...replies: Array<ReturnType<typeof reply> | ModelError.ApiError>) =>
    Effect.gen(function* () {
      const store = yield* Store
      const record = Effect.flatten(store.get(KEY))
      const before = yield* Effect.zipRight(counting(ask("first")), record)
      const theirs = yield* Effect.zipRight(counting(ask("theirs")), record)
      yield* store.set(KEY, before)
      const meanwhile = other === "saves" ? store.set(KEY, theirs) : store.remove(KEY)
      const model = FunctionModel.layer(() =>
        Effect.flatMap(meanwhile, () => {
          const next = replies.shift()!
          return next instanceof Error ? Effect.fail(next) : Effect.succeed(next)
        })
      )
      return yield* Effect.flip(Effect.provide(ask("mine"), model))
    })

  it.effect("the run fails with its reply, and only its cost is added", () =>
    Effect.gen(function* () {
      const error = yield* overtaken("saves", reply("late"))
      assert.equal(error._tag, "SessionConflict")
      assert.equal("messages" in error && texts(error.messages), "first 1 mine late")
      assert.deepEqual(yield* saved, ["first 1 theirs 3", "0.3"])
    }).pipe(memory)
  )

  it.effect("a run that fails by itself overwrites nothing", () =>
    Effect.gen(function* () {
      assert.equal((yield* overtaken("saves", busy))._tag, "ApiError")
      assert.deepEqual(yield* saved, ["first 1 theirs 3", "0.2"])
    }).pipe(memory)
  )

  it.effect("a turn that ran a tool is added after the other's", () =>
    Effect.gen(function* () {
      assert.equal((yield* overtaken("saves", reply(lookUp("a")), reply("late")))._tag, "SessionConflict")
      assert.deepEqual(yield* saved, ["first 1 theirs 3 mine toolCall toolResult late", "0.4"])
    }).pipe(memory)
  )

  it.effect("a session that it removed stays removed", () =>
    Effect.gen(function* () {
      assert.equal((yield* overtaken("removes", reply("late")))._tag, "SessionConflict")
      assert.equal(yield* (yield* Store).size, 0)
    }).pipe(memory)
  )
})

describe("a turn that fails", () => {
  it.effect("is left out if no tool ran", () =>
    Effect.gen(function* () {
      yield* failure("ApiError", ask("a"))
      assert.deepEqual(yield* saved, ["", "0.1"])
    }).pipe(scripted(reply(call("lookup", { wrong: 1 })), busy), memory)
  )

  it.effect("is saved as far as its tools' results", () =>
    Effect.gen(function* () {
      yield* failure("ApiError", ask("a"))
      assert.deepEqual(yield* saved, ["a toolCall toolResult", "0.2"])
    }).pipe(scripted(reply(lookUp("a")), { ...reply("half"), finishReason: "paused" }, busy), memory)
  )

  it.effect("for another cause keeps its results whole", () =>
    Effect.gen(function* () {
      const receipt = "Receipt. ".repeat(100)
      const session = yield* Session.make(
        Agent.make({ tools: [Tool.make({ name: "pay", run: () => Effect.succeed(receipt) })] })
      )
      yield* failure("ApiError", session.run("a"))
      assert.deepInclude(returnsIn(yield* session.history)[0], { content: receipt })
    }).pipe(scripted(reply(call("pay")), new ModelError.ApiError({ kind: "invalid_request", message: "No." })))
  )

  it.effect("to be saved after a tool has run is saved before the next", () =>
    Effect.gen(function* () {
      const store = yield* Store
      let isFull = true
      const full = new Platform.SystemError({ reason: "Unknown", module: "KeyValueStore", method: "set" })
      const set: typeof store.set = (key, value) => (isFull ? Effect.fail(full) : store.set(key, value))
      const session = yield* Effect.provideService(open, Store, { ...store, set })
      yield* failure("ExtensionError", session.run("a"))
      isFull = false
      yield* session.run("b")
      assert.deepEqual(yield* saved, ["a toolCall toolResult found b ok", "0.3"])
    }).pipe(scripted(reply(lookUp("a")), reply("found"), reply("ok")), memory)
  )

  it.effect("on a result that is too large leaves a session that can go on", () =>
    Effect.gen(function* () {
      const dump = Tool.make({ name: "dump", run: () => Effect.succeed("Dumped. ".repeat(100_000)) })
      const session = yield* Session.make(Agent.make({ tools: [dump] }))
      yield* failure("ContextLimitExceeded", session.run("a"))
      const { messages } = yield* session.run("b")
      assert.equal(texts(messages), "a toolCall toolResult b ok")
      assert.match(JSON.stringify(returnsIn(messages)), /Dumped\. .*could not take the rest/)
    }).pipe(scripted(reply(call("dump")), reply("ok")))
  )
})

describe("a run that replaces a prompt", () => {
  const replace = (rewindTo: number, prompt = "new") => Effect.flatMap(open, (it) => it.run(prompt, { rewindTo }))

  it.effect.each([
    [0, "new 1"],
    [2, "a 1 new 3"],
    [4, "a 1 b 3 new 5"]
  ] as const)("drops the turns from %i on", ([at, left]) =>
    Effect.gen(function* () {
      yield* Effect.forEach(["a", "b"], ask)
      yield* replace(at)
      assert.deepEqual([yield* saved, texts(yield* (yield* open).transcript)], [[left, "0.3"], left])
    }).pipe(counting, memory)
  )

  it.effect("drops nothing until its own turn is saved", () =>
    Effect.gen(function* () {
      yield* ask("a")
      const running = yield* Effect.fork(replace(0, "hang"))
      yield* TestClock.adjust("1 second")
      assert.equal((yield* saved)[0], "a 1")
      yield* Fiber.interrupt(running)
      assert.equal((yield* saved)[0], "a 1")
    }).pipe(counting, memory)
  )

  it.effect("drops no turn that its holder has not read", () =>
    Effect.gen(function* () {
      const early = yield* Effect.zipRight(ask("a"), open)
      yield* ask("b")
      yield* failure("SessionConflict", early.run("new", { rewindTo: 0 }))
      assert.deepEqual(yield* saved, ["a 1 b 3", "0.2"])
    }).pipe(counting, memory)
  )

  it.effect.each([-1, 1, 0.5, 3])("refuses the index %d", (at) =>
    Effect.gen(function* () {
      yield* ask("a")
      assert.match((yield* failure("SetupError", replace(at))).message, /rewindTo/)
    }).pipe(counting, memory)
  )
})

describe("a run that is resumed", () => {
  const suspendedAt = (step: number, prompt: string) =>
    Effect.flatMap(open, (session) =>
      failure(
        "RunSuspended",
        session.run(prompt, {
          onCheckpoint: ({ node, runStep }) =>
            node === "toolCall" && runStep === step ? AgentCheckpoint.suspend("Wait.") : Effect.void
        })
      )
    )
  const approve = (checkpoint: AgentCheckpoint.AgentCheckpoint, id: string) =>
    Effect.flatMap(open, (session) => session.run(checkpoint, { decisions: { [id]: { approved: true } } }))

  it.effect.each([
    ["meanwhile", "pay m meanwhile m"],
    ["pay", "pay m pay m"]
  ])("does not erase the turn %s, made while it waited", ([prompt, before]) =>
    Effect.gen(function* () {
      yield* ask("pay")
      const { checkpoint } = yield* suspendedAt(1, "pay")
      yield* ask(prompt!)
      yield* approve(checkpoint, "a")
      assert.deepEqual(yield* saved, [`${before} pay toolCall toolResult paid`, "0.4"])
    }).pipe(scripted(reply("m"), reply(lookUp("a")), reply("m"), reply("paid")), memory)
  )

  it.effect.each([
    ["removed", Session.remove("ada"), ""],
    ["cut", Effect.flatMap(open, (it) => Effect.flatMap(it.history, (all) => it.setHistory(all.slice(0, 2)))), "hi m "]
  ] as const)("does not bring back what was %s while it waited", ([, erase, left]) =>
    Effect.gen(function* () {
      yield* Effect.forEach(["hi", "secret"], ask)
      const { checkpoint } = yield* suspendedAt(1, "pay")
      yield* erase
      yield* approve(checkpoint, "a")
      assert.equal((yield* saved)[0], `${left}pay toolCall toolResult paid`)
    }).pipe(scripted("m", "m", reply(lookUp("a")), "paid"), memory)
  )

  it.effect("does not take the place of another run's turn that looks the same", () =>
    Effect.gen(function* () {
      for (const { checkpoint } of [yield* suspendedAt(1, "pay"), yield* suspendedAt(1, "pay")])
        yield* approve(checkpoint, "a")
      assert.equal((yield* saved)[0], "pay toolCall toolResult one pay toolCall toolResult two")
    }).pipe(scripted(reply(lookUp("a")), reply(lookUp("a")), "one", "two"), memory)
  )

  it.effect("changes nothing once it is complete", () =>
    Effect.gen(function* () {
      const session = yield* open
      yield* session.run("Paris", { runId: "j", onCheckpoint: AgentCheckpoint.save })
      yield* session.run("Rome")
      yield* session.run(yield* Effect.flatten(AgentCheckpoint.load("j")))
      assert.deepEqual(yield* saved, ["Paris 1 Rome 3", "0.2"])
    }).pipe(counting, memory)
  )

  it.effect.each([[[]], [["meanwhile"]]])("replaces what was kept of its turn: %j", ([prompts]) =>
    Effect.gen(function* () {
      const { checkpoint } = yield* scripted(reply(lookUp("a")), reply(lookUp("b")))(suspendedAt(2, "pay"))
      yield* scripted("m")(Effect.forEach(prompts!, ask))
      yield* scripted("paid")(approve(checkpoint, "b"))
      const history = yield* (yield* open).history
      assert.equal(
        texts(history),
        `${prompts!.map((prompt) => `${prompt} m `).join("")}pay toolCall toolResult toolCall toolResult paid`
      )
      assertAnswered(history)
    }).pipe(memory)
  )
})
