import { assert, describe, expectTypeOf, it } from "@effect/vitest"
import { Cause, Context, Deferred, Effect, Fiber, Layer, Option, Redacted, Schema, TestClock } from "effect"
import {
  Agent,
  DurableAgent,
  Message,
  ModelAdapter,
  ModelError,
  OutputPolicy,
  RunError,
  TestModel,
  Tool
} from "../../../src/index.js"
import { call, failure, lookUp, makeLookup, reply, requestCount } from "../agent/kit.js"

const key = "order-7"
const plain = Agent.make({ name: "plain" })

const inMemory = (
  agent: Agent.Agent<unknown, ModelAdapter.ModelAdapter>,
  replies: Array<TestModel.Reply>,
  retries?: number
) =>
  Effect.provide(
    DurableAgent.layerMemory({ agents: [agent], retries }).pipe(Layer.provideMerge(TestModel.withResponses(replies)))
  )

const reasonOf = <A, R>(effect: Effect.Effect<A, DurableAgent.AwaitError, R>) =>
  Effect.map(failure("DurableError", effect), ({ reason }) => reason)

describe("a result", () => {
  class Due extends Schema.Class<Due>("Due")({ on: Schema.Date }) {}
  const typed = Agent.make({ name: "typed", tools: [makeLookup().lookup], output: OutputPolicy.typed(Due) })
  const replies = [reply(lookUp("a"), lookUp("b")), reply("{}"), reply('{"on":"2027-01-02"}')]

  it.effect("is that of a plain run, with the same requests", () =>
    Effect.gen(function* () {
      const options = { history: [Message.user("Hi"), Message.assistant("Hello")], sessionId: "s", metadata: { a: 1 } }
      const result = yield* DurableAgent.run(typed, "When?", { key, ...options, settings: { temperature: 0 } })
      expectTypeOf(result.output).toEqualTypeOf<Due>()
      assert.instanceOf(result.output, Due)
      const { runId } = result
      assert.deepEqual(result, yield* Agent.run(typed, "When?", { runId, ...options, settings: { temperature: 0 } }))
      const sent = yield* TestModel.requests
      assert.deepEqual(sent.slice(0, 3), sent.slice(3))
    }).pipe(inMemory(typed, [...replies, ...replies]))
  )

  it.effect("that no longer fits the reader's schema is an error, never a value of the wrong type", () =>
    Effect.gen(function* () {
      yield* DurableAgent.run(typed, "When?", { key })
      const output = OutputPolicy.typed(Schema.Struct({ on: Schema.Number }))
      const { message } = yield* failure("SetupError", DurableAgent.await(Agent.make({ name: "typed", output }), key))
      assert.include(message, "does not fit this output policy")
    }).pipe(inMemory(typed, replies))
  )

  const returning = (value: unknown) => {
    const finish = { name: "finish", parameters: Schema.Struct({}), handler: () => Effect.succeed(value) }
    const agent = Agent.make({ name: "fn", output: OutputPolicy.withFunction(OutputPolicy.text(), finish) })
    return DurableAgent.run(agent, "Go", { key }).pipe(inMemory(agent, [reply(call("finish"))]))
  }

  it.effect("of an output function is kept if it is JSON or nothing, and refused by name if not", () =>
    Effect.gen(function* () {
      for (const value of [{ ids: [1] }, null, undefined]) assert.deepEqual((yield* returning(value)).output, value)
      for (const value of [new Date(), [new (class Order {})()], 1n]) {
        assert.match((yield* failure("SetupError", returning(value))).message, /function finish .* plain JSON/)
      }
    })
  )
})

describe("a key", () => {
  it.effect("starts one run, refuses another request, and is free again once the run is removed", () =>
    Effect.gen(function* () {
      const ask = (metadata = { a: 1, b: 2 }) => DurableAgent.run(plain, "Hi", { key, metadata })
      const results = [...(yield* Effect.all([ask(), ask()], { concurrency: 2 })), yield* ask({ b: 2, a: 1 })]
      assert.deepEqual(
        results.map(({ output }) => output),
        ["One", "One", "One"]
      )
      assert.equal(yield* reasonOf(ask({ a: 1, b: 3 })), "keyInUse")
      assert.equal(yield* reasonOf(DurableAgent.run(plain, "Bye", { key, metadata: { a: 1, b: 2 } })), "keyInUse")

      yield* DurableAgent.remove(plain, key)
      for (const use of [DurableAgent.await, DurableAgent.poll, DurableAgent.cancel]) {
        assert.equal(yield* reasonOf<unknown, DurableAgent.Runs>(use(plain, key)), "unknownKey")
      }
      assert.equal((yield* ask()).output, "Two")
    }).pipe(inMemory(plain, ["One", "Two"]))
  )

  it.effect("that is used again after remove gives a new runId, and tools new idempotency keys", () => {
    const keys = new Set<string>()
    const pay = Tool.make({
      name: "pay",
      run: (_, { idempotencyKey }) => Effect.sync(() => void keys.add(idempotencyKey))
    })
    const agent = Agent.make({ name: "payer", tools: [pay] })
    const once = Effect.gen(function* () {
      const runId = yield* DurableAgent.start(agent, "Pay", { key })
      assert.equal(yield* DurableAgent.start(agent, "Pay", { key }), runId)
      assert.equal((yield* DurableAgent.await(agent, key)).runId, runId)
      return yield* Effect.as(DurableAgent.remove(agent, key), runId)
    })
    return Effect.gen(function* () {
      assert.notEqual(yield* once, yield* once)
      assert.equal(keys.size, 2)
    }).pipe(inMemory(agent, [reply(call("pay")), "Paid.", reply(call("pay")), "Paid."]))
  })
})

describe("a failure", () => {
  const overloaded = new ModelError.ApiError({ kind: "overloaded", message: "Busy." })
  const refused = new ModelError.ApiError({ kind: "authentication", message: "No.", statusCode: 401 })
  const exhausted = (...errors: Array<ModelError.ModelError>) =>
    new ModelError.FallbackExhausted({
      failures: errors.map((error) => ({ modelName: "m", providerName: "p", error }))
    })

  const requestsUntilEnd = (replies: Array<TestModel.Reply>, retries?: number) =>
    Effect.gen(function* () {
      const fiber = yield* Effect.fork(DurableAgent.run(plain, "Hi", { key }))
      yield* TestClock.adjust("1 hour")
      const ended = yield* Effect.match(Fiber.join(fiber), { onSuccess: (r) => r.output, onFailure: (e) => e._tag })
      return [ended, yield* requestCount]
    }).pipe(inMemory(plain, replies, retries))

  it.effect("is tried again in a compaction too", () => {
    const agent = Agent.make({
      name: "long",
      compact: () => Effect.as(ModelAdapter.request("Sum up"), [Message.user("Short")])
    })
    return Effect.gen(function* () {
      const running = yield* Effect.fork(DurableAgent.run(agent, "word ".repeat(200_000), { key: "k" }))
      yield* TestClock.adjust("1 minute")
      assert.equal((yield* Fiber.join(running)).output, "Hi")
    }).pipe(inMemory(agent, [overloaded, "A summary", "Hi"]))
  })

  it.effect("is tried again if it is retryable, a bounded number of times", () =>
    Effect.gen(function* () {
      assert.deepEqual(yield* requestsUntilEnd([overloaded, exhausted(refused, overloaded), "Hi"]), ["Hi", 3])
      assert.deepEqual(yield* requestsUntilEnd(Array(9).fill(overloaded)), ["ApiError", 6])
      assert.deepEqual(yield* requestsUntilEnd([overloaded, "Hi"], 0), ["ApiError", 1])
      assert.deepEqual(yield* requestsUntilEnd([refused, "Hi"]), ["ApiError", 1])
      assert.deepEqual(yield* requestsUntilEnd([exhausted(refused), "Hi"]), ["FallbackExhausted", 1])
    })
  )

  it.effect("is not tried again sooner than the provider asks", () =>
    Effect.gen(function* () {
      yield* DurableAgent.start(plain, "Hi", { key })
      yield* TestClock.adjust("89 seconds")
      assert.equal(yield* requestCount, 1)
      yield* TestClock.adjust("1 second")
      assert.equal(yield* requestCount, 2)
    }).pipe(inMemory(plain, [new ModelError.ApiError({ kind: "rate_limit", message: "", retryAfter: 90_000 }), "Hi"]))
  )

  const strict = Agent.make({ name: "strict", output: OutputPolicy.typed(Schema.Struct({ n: Schema.Int })) })

  it.effect("keeps its class, its fields and the run's progress", () =>
    Effect.gen(function* () {
      const error = yield* failure("OutputRetryLimitExceeded", DurableAgent.run(strict, "Hi", { key }))
      assert.instanceOf(error, RunError.OutputRetryLimitExceeded)
      assert.deepEqual([Redacted.value(error.lastOutput), error.cost?.total, error.messages.length], ["b", "0.2", 4])
      const limited = DurableAgent.run(strict, "Hi", { key: "cheap", limits: { maxCost: 0.05 } })
      assert.include(yield* failure("RunLimitExceeded", limited), { allowed: "0.05", used: "0.1" })
    }).pipe(inMemory(strict, [reply("a"), reply("b"), reply("c")]))
  )

  it.effect.each([
    [() => Effect.sync(() => JSON.parse("{") as unknown), /SyntaxError[^]*DurableAgent\.test\.ts/],
    [() => Effect.interrupt, /interrupted itself/]
  ] as const)("that is a defect of a tool reaches whoever awaits the run (%#)", ([run, expected]) => {
    const agent = Agent.make({ name: "frail", tools: [Tool.make({ name: "fall", run })] })
    return Effect.gen(function* () {
      const cause = yield* Effect.flip(Effect.sandbox(DurableAgent.run(agent, "Hi", { key })))
      assert.isTrue(Cause.isDie(cause))
      assert.match(Cause.pretty(cause), expected)
    }).pipe(inMemory(agent, [reply(call("fall"))]))
  })
})

it.effect("a run outlives those who await it, and ends with its bill when it is cancelled", () =>
  Effect.gen(function* () {
    const [entered, left] = [yield* Deferred.make<void>(), yield* Deferred.make<void>()]
    const run = () =>
      Deferred.succeed(entered, void 0).pipe(
        Effect.andThen(Effect.never),
        Effect.ensuring(Deferred.succeed(left, void 0))
      )
    const agent = Agent.make({ name: "stuck", tools: [Tool.make({ name: "wait", run })] })
    yield* Effect.gen(function* () {
      yield* Effect.race(DurableAgent.run(agent, "Hi", { key }), Deferred.await(entered))
      assert.deepEqual(yield* DurableAgent.poll(agent, key), Option.none())
      assert.equal(yield* reasonOf(DurableAgent.remove(agent, key)), "stillRunning")
      yield* DurableAgent.cancel(agent, key)
      assert.equal((yield* failure("RunCancelled", DurableAgent.await(agent, key))).cost?.total, "0.1")
      assert.isTrue(yield* Deferred.isDone(left))
    }).pipe(inMemory(agent, [reply(call("wait"))]))
  })
)

it.effect("what tools require is asked of the runner, and not of the caller", () => {
  class Shop extends Context.Tag("Shop")<Shop, string>() {}
  const agent = Agent.make({ name: "needy", tools: [Tool.make({ name: "which", run: () => Shop })] })
  const runner = DurableAgent.layerMemory({ agents: [agent, plain] })
  expectTypeOf<Layer.Layer.Context<typeof runner>>().toEqualTypeOf<Shop | ModelAdapter.ModelAdapter>()
  const model = TestModel.withResponses([reply(call("which")), "Done."])
  return DurableAgent.run(agent, "Hi", { key }).pipe(
    Effect.map(({ messages }) => assert.include(messages[2]!.parts[0], { content: "the runner's" })),
    Effect.provideService(Shop, "the caller's"),
    Effect.provide(Layer.provide(runner, [model, Layer.succeed(Shop, "the runner's")]))
  )
})

describe("bad input is refused by name", () => {
  const url = "postgres://127.0.0.1:1/unused"
  const twin = Tool.make({ name: "twin", run: () => Effect.void })
  const build = (layer: Layer.Layer<DurableAgent.Runs, ModelError.SetupError, ModelAdapter.ModelAdapter>) =>
    Effect.provide(Effect.void, layer)

  it.effect.each<
    [string, Effect.Effect<unknown, DurableAgent.AwaitError, DurableAgent.Runs | ModelAdapter.ModelAdapter>]
  >([
    ["agent.name must be a name", DurableAgent.start(Agent.make(), "Hi", { key })],
    ["options.key must be a string that is not empty", DurableAgent.start(plain, "Hi", { key: "" })],
    ["options must be an object", DurableAgent.run(plain, "Hi", undefined as never)],
    ["key must be a string", DurableAgent.await(plain, undefined as never)],
    ["prompt must be", DurableAgent.start(plain, 7 as never, { key })],
    ["options.onCheckpoint is not a known field", DurableAgent.start(plain, "Hi", { key, onCheckpoint: 1 } as never)],
    ["extraHeaders would be stored", DurableAgent.start(plain, "Hi", { key, settings: { extraHeaders: { a: "b" } } })],
    ['"twin" is used twice', DurableAgent.start({ ...plain, tools: [twin, twin] }, "Hi", { key })],
    ['No runner has the agent "other"', DurableAgent.start({ ...plain, name: "other" }, "Hi", { key })],
    ['Two agents are named "plain"', build(DurableAgent.layerMemory({ agents: [plain, plain] }))],
    ["options.agents[0].name must be", build(DurableAgent.layerMemory({ agents: [{ ...plain, name: "a\0" }] }))],
    ["options.retries must be", build(DurableAgent.layerMemory({ agents: [plain], retries: -1 }))],
    ["options.agents must be a list of at least one agent", build(DurableAgent.layerRunner({ url, agents: [] }))],
    ["options.takeoverAfter must be", build(DurableAgent.layerRunner({ url, agents: [plain], takeoverAfter: 15 }))],
    ["options.url must be", build(DurableAgent.layerClient({ url: "postgres://me:se#cret@127.0.0.1:1/unused" }))]
  ])("%s", ([expected, effect]) =>
    Effect.map(failure("SetupError", effect), ({ message }) => {
      assert.include(message, expected)
      assert.notInclude(message, "cret")
    }).pipe(inMemory(plain, []))
  )
})
