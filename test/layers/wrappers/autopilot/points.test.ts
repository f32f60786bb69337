import { describe, expect, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Stream, TestClock } from "effect"
import {
  Agent,
  CacheAutopilot,
  Message,
  ModelAdapter,
  Part,
  Pricing,
  ProfileOverrideModel,
  Session,
  TestModel
} from "../../../../src/index.js"
import { CLAUDE, fly, GPT, long, marksIn, pass, settle, tools } from "./kit.js"

const text = () => "Fine."
const counts = ({ cacheReadTokens, cacheWriteTokens }: { cacheReadTokens: number; cacheWriteTokens: number }) =>
  [cacheReadTokens, cacheWriteTokens].map((tokens) => Math.round(tokens / 5000))

describe("which requests are marked", () => {
  it.scoped("a one-off request pays for no write", () =>
    Effect.gen(function* () {
      const { ask, bodies } = yield* fly()
      const { usage } = yield* ask({ instructions: long("rules"), messages: [Message.user(long("text"))] })
      expect([marksIn(bodies[0]), usage.cacheWriteTokens]).toEqual([[], 0])
    })
  )

  it.scoped.each([
    {
      what: "tools",
      fields: { tools },
      turns: [
        [0, 1],
        [1, 0],
        [1, 0]
      ]
    },
    {
      what: "history",
      fields: {},
      turns: [
        [0, 0],
        [0, 1],
        [1, 0]
      ]
    }
  ])("a request with $what is marked", ({ fields, turns }) =>
    Effect.gen(function* () {
      const turn = (yield* fly({ replies: text })).conversation(long("task"), fields)
      expect((yield* Effect.all([turn, turn, turn])).map(counts)).toEqual(turns)
    })
  )

  it.scoped.each([
    {
      where: "instructions",
      request: (question: string) => ({ instructions: long("manual"), messages: [Message.user(question)] })
    },
    {
      where: "a system message",
      request: (question: string) => ({ messages: [Message.system(long("manual")), Message.user(question)] })
    },
    { where: "a user's part", request: (question: string) => ({ messages: [Message.user(long("manual"), question)] }) }
  ])("a prefix in $where that was seen lately is marked, and the question after it is not", ({ request }) =>
    Effect.gen(function* () {
      const { ask } = yield* fly()
      const replies = yield* Effect.forEach(["a", "b", "c"], (name) => ask(request(long(name))))
      expect(replies.map(({ usage }) => counts(usage))).toEqual([
        [0, 0],
        [0, 1],
        [1, 0]
      ])
    })
  )

  it.scoped("a prefix that was seen long ago is not", () =>
    Effect.gen(function* () {
      const { ask } = yield* fly()
      const request = { instructions: long("manual"), messages: [Message.user("Why?")] }
      yield* ask(request)
      yield* TestClock.adjust("2 hours")
      expect((yield* ask(request)).usage.cacheWriteTokens).toBe(0)
    })
  )

  it.scoped("examples that stand before a changing question are read", () =>
    Effect.gen(function* () {
      const { ask } = yield* fly()
      const shots = [Message.user(long("example")), Message.assistant(long("answer"))]
      const replies = yield* Effect.forEach(["a", "b", "c"], (it) => ask({ messages: [...shots, Message.user(it)] }))
      expect(counts(replies[2]!.usage)).toEqual([2, 0])
    })
  )

  it.scoped("an agent whose writes are never read stops paying for them, and another agent does not", () =>
    Effect.gen(function* () {
      const { ask } = yield* fly({ replies: text })
      const call = (agentName: string, time: number) =>
        ask({ tools, instructions: long(`It is ${time}`), messages: [Message.user("Hi")], context: { agentName } })
      for (let time = 0; time < 100; time++) yield* Effect.zipRight(call("clock", time), TestClock.adjust("1 minute"))
      const last = yield* Effect.all([call("clock", 100), call("other", 101)])
      expect(last.map(({ usage }) => counts(usage))).toEqual([
        [0, 0],
        [0, 1]
      ])
    })
  )

  it.scoped.each([
    {
      own: "a point",
      fields: { messages: [Message.user(long("a"), Part.cachePoint({ ttl: "1h" }), "b")] },
      marks: ["1h"]
    },
    { own: "a setting", fields: { settings: { anthropicCacheToolDefinitions: true } }, marks: ["5m"] },
    { own: "a top-level mark", fields: { extraBody: { cache_control: { type: "ephemeral" } } }, marks: ["default"] },
    { own: "a setting switched off", fields: { settings: { anthropicCacheMessages: false } }, marks: [] },
    { own: 'cache: "off"', fields: { settings: { cache: "off" } }, marks: [] }
  ])("a request with $own is left as it is", ({ fields, marks }) =>
    Effect.gen(function* () {
      const { ask, bodies } = yield* fly()
      yield* ask({ tools, instructions: long("rules"), messages: [Message.user(long("a"))], ...fields })
      expect(marksIn(bodies[0])).toEqual(marks)
    })
  )

  it.scoped.each([CLAUDE, GPT])(
    "on %s, many calls that led nowhere leave a conversation under way, and a wish for caching, marked",
    (model) =>
      Effect.gen(function* () {
        const { ask, conversation } = yield* fly({ model, replies: text })
        const extract = (at: number, settings = {}) =>
          ask({ tools, messages: [Message.user(long(`${at}`, 3000))], settings })
        yield* Effect.zipRight(
          Effect.forEach(Array.from({ length: 130 }), (_, at) => extract(at)),
          TestClock.adjust("1 hour")
        )
        const turns = yield* Effect.replicateEffect(conversation(long("task")), 3)
        expect(turns.map(counts)).toEqual([
          [0, 0],
          [0, 1],
          [1, 0]
        ])
        expect(counts((yield* extract(130, { cache: "auto" })).usage)).toEqual([0, 1])
      })
  )

  it.scoped("replicas that each see only one turn of a conversation go on marking", () =>
    Effect.gen(function* () {
      const { adapter } = yield* fly({ isOff: true, replies: text })
      const inner = Layer.succeed(ModelAdapter.ModelAdapter, adapter)
      const replicas = yield* Effect.forEach([0, 1], () => Layer.build(Layer.provide(CacheAutopilot.layer(), inner)))
      const talk = (at: number) => {
        const first = [Message.user(long(`${at}`, 600)), Message.assistant("Fine."), Message.user("And?")]
        const turns = [first, [...first, Message.assistant("Fine."), Message.user("So?")]]
        return Effect.forEach(turns, (messages, turn) =>
          Effect.provide(ModelAdapter.request({ messages }), replicas[(at + turn) % 2]!)
        )
      }
      yield* Effect.zipRight(
        Effect.forEach(Array.from({ length: 130 }), (_, at) => talk(at)),
        TestClock.adjust("1 hour")
      )
      expect((yield* talk(130))[1]!.usage.cacheReadTokens).toBeGreaterThan(600)
    })
  )

  it.scoped("a slow conversation gets an hour, though quick calls keep sending the short tools that it shares", () =>
    Effect.gen(function* () {
      const { ask, conversation } = yield* fly({ replies: text })
      const turn = conversation(long("task"))
      const quick = Effect.flatMap(TestClock.currentTimeMillis, (now) =>
        ask({ tools, messages: [Message.user(`At ${now}`)] })
      )
      const wait = Effect.replicateEffect(Effect.zipRight(quick, TestClock.adjust("4 minutes")), 2)
      const turns = yield* Effect.replicateEffect(Effect.zipLeft(turn, wait), 8)
      expect(turns.at(-1)!.cacheReadTokens).toBeGreaterThan(5000)
    })
  )

  it.scoped("a request that fails is not remembered as seen", () =>
    Effect.gen(function* () {
      const { ask } = yield* fly({ replies: ({ call }) => (call === 1 ? { error: { status: 400 } } : "Fine.") })
      const request = { messages: [Message.user(long("once"))] }
      yield* Effect.flip(ask(request))
      expect((yield* ask(request)).usage.cacheWriteTokens).toBe(0)
    })
  )

  it.scoped("a malformed request gets the model's own error", () =>
    Effect.gen(function* () {
      const { ask } = yield* fly()
      for (const request of [undefined, { messages: [{ role: "user" }] }])
        expect((yield* Effect.flip(ask(request)))._tag).toBe("MappingError")
    })
  )

  it.scoped.each([
    [{ profile: { contextWindow: 100_000 } }, true],
    [{ profile: { promptCache: false } }, false],
    [{ settings: { cache: "off" } }, false]
  ] as const)("beneath the override %j, it marks: %s", ([override, marks]) =>
    Effect.gen(function* () {
      const { bodies, conversation } = yield* fly({ replies: text, above: ProfileOverrideModel.layer(override) })
      yield* conversation(long("task"))
      expect(marksIn(bodies[0]).length > 0).toBe(marks)
    })
  )

  it.effect("an unknown option is refused", () =>
    Effect.gen(function* () {
      const layer = Layer.provide(CacheAutopilot.layer({ keepwarm: true } as never), TestModel.layer())
      expect((yield* Effect.flip(Effect.provide(Effect.void, layer))).message).toMatch(/keepwarm/)
    })
  )
})

describe("lifetimes", () => {
  const afterPauses = (setup: Parameters<typeof fly>[0], minutes: number) =>
    Effect.gen(function* () {
      const flight = yield* fly({ replies: text, ...setup })
      const turn = flight.conversation(long("task"), { tools, context: { agentName: "slow" } })
      const usages = yield* Effect.replicateEffect(Effect.zipLeft(turn, TestClock.adjust(`${minutes} minutes`)), 8)
      return { ...flight, usages, marks: flight.bodies.map((body) => [...new Set(marksIn(body))].join()) }
    })

  it.scoped("start at five minutes, and stay there while pauses are short", () =>
    Effect.map(afterPauses({}, 2), ({ marks }) => expect(new Set(marks)).toEqual(new Set(["5m"])))
  )

  it.scoped("become an hour for an agent that pauses for longer, and for no other", () =>
    Effect.gen(function* () {
      const { marks, usages, conversation, bodies } = yield* afterPauses({}, 12)
      expect([marks[0], marks.at(-1), counts(usages.at(-1)!)]).toEqual(["5m", "1h", [1, 0]])
      yield* conversation(long("another"), { tools, context: { agentName: "quick" } })
      expect(marksIn(bodies.at(-1))).not.toContain("1h")
    })
  )

  it.scoped("stay short where an hour would not cover the pauses", () =>
    Effect.map(afterPauses({}, 90), ({ marks }) => expect(marks).not.toContain("1h"))
  )

  it.scoped("stay short at rates at which an hour does not pay", () => {
    const prices = { input: "2", output: "10", cacheRead: "0.1", cacheWrite: "2.5", cacheWrite1h: "200" }
    return Effect.map(afterPauses({ services: Pricing.layer({ [CLAUDE]: prices }) }, 12), ({ marks }) =>
      expect(marks).not.toContain("1h")
    )
  })

  it.scoped("become 12 hours on GPT-5.6", () =>
    Effect.map(afterPauses({ model: GPT }, 50), ({ usages }) => expect(counts(usages.at(-1)!)).toEqual([1, 0]))
  )

  it.scoped("are learnt for the opening of one-off requests too", () =>
    Effect.gen(function* () {
      const { ask } = yield* fly()
      const call = (at: number) => ask({ instructions: long("manual"), messages: [Message.user(long(`${at}`))] })
      for (let at = 0; at < 8; at++) yield* Effect.zipRight(call(at), TestClock.adjust("15 minutes"))
      expect(counts((yield* call(8)).usage)).toEqual([1, 0])
    })
  )

  it.scoped("give way to a mark that only the provider's layer knows of", () =>
    Effect.gen(function* () {
      const { marks } = yield* afterPauses({ provider: { extraBody: { cache_control: { type: "ephemeral" } } } }, 12)
      expect(marks.join()).not.toContain("1h")
    })
  )
})

describe("calls that start together", () => {
  const questions = Array.from({ length: 50 }, (_, at) => `Question ${at}`)

  it.scoped.each([
    {
      kind: "with tools",
      model: CLAUDE,
      request: (it: string) => ({ tools, instructions: long("manual"), messages: [Message.user(it)] })
    },
    {
      kind: "with no tools",
      model: CLAUDE,
      request: (it: string) => ({ instructions: long("manual"), messages: [Message.user(it)] })
    },
    {
      kind: "on one document",
      model: CLAUDE,
      request: (it: string) => ({ tools, messages: [Message.user(long("manual"), it)] })
    },
    {
      kind: "with their own point",
      model: CLAUDE,
      request: (it: string) => ({ messages: [Message.user(long("manual"), Part.cachePoint(), it)] })
    },
    {
      kind: "on GPT-5.6",
      model: GPT,
      request: (it: string) => ({ instructions: long("manual"), messages: [Message.user(it)] })
    }
  ])("$kind pay for one write", ({ model, request }) =>
    Effect.gen(function* () {
      const { ask } = yield* fly({ model, latency: "1 second" })
      const calls = yield* Effect.fork(
        Effect.forEach(questions, (it) => ask(request(it)), { concurrency: "unbounded" })
      )
      for (let second = 0; second < 3; second++) yield* Effect.all([settle, TestClock.adjust("1 second"), settle])
      const writes = (yield* Fiber.join(calls)).filter(({ usage }) => usage.cacheWriteTokens > 1000)
      expect(writes).toHaveLength(1)
    })
  )

  const shared = (question: string) => ({ tools, instructions: long("manual"), messages: [Message.user(question)] })

  it.scoped("wait only briefly for a first call that hangs, and those of another prefix do not wait", () =>
    Effect.gen(function* () {
      const { ask, bodies } = yield* fly({
        before: (body) => (JSON.stringify(body).includes("first") ? Effect.never : undefined)
      })
      yield* Effect.fork(ask(shared("first")))
      yield* settle
      const second = yield* Effect.fork(ask(shared("second")))
      yield* ask({ ...shared("third"), instructions: long("other") })
      expect(bodies).toHaveLength(2)
      yield* TestClock.adjust("8 seconds")
      expect((yield* Fiber.join(second)).usage.cacheWriteTokens).toBeGreaterThan(5000)
    })
  )

  it.scoped("have another write if the first is interrupted", () =>
    Effect.gen(function* () {
      const { ask } = yield* fly({
        before: (body) => (JSON.stringify(body).includes("first") ? Effect.never : undefined)
      })
      const first = yield* Effect.fork(ask(shared("first")))
      yield* settle
      const rest = yield* Effect.fork(Effect.all([ask(shared("a")), ask(shared("b"))], { concurrency: 2 }))
      yield* Effect.zipRight(settle, Fiber.interrupt(first))
      expect((yield* Fiber.join(rest)).map(({ usage }) => counts(usage)).sort()).toEqual([
        [0, 1],
        [1, 0]
      ])
    })
  )

  it.scoped("go on at a stream's first event", () =>
    Effect.gen(function* () {
      const { adapter, ask } = yield* fly({ replies: text })
      const pull = yield* Stream.toPull(adapter.stream(shared("first")))
      yield* pull
      expect(counts((yield* ask(shared("second"))).usage)).toEqual([1, 0])
    })
  )

  it.scoped("do not wait for a prefix that is too short to be cached", () =>
    Effect.gen(function* () {
      const { ask, bodies } = yield* fly({ latency: "1 second" })
      yield* Effect.forkAll(["a", "b"].map((it) => ask({ ...shared(it), instructions: "Be brief." })))
      yield* settle
      expect(bodies).toHaveLength(2)
    })
  )
})

describe("on GPT-5.6", () => {
  it.scoped("sessions that share an opening share its cache, under one key", () =>
    Effect.gen(function* () {
      const { adapter, bodies } = yield* fly({ model: GPT })
      const agent = Agent.make({ instructions: long("manual") })
      const firstTurn = (question: string) => Effect.flatMap(Session.make(agent), (session) => session.run(question))
      const runs = yield* Effect.provideService(
        Effect.forEach(["a", "b"], firstTurn),
        ModelAdapter.ModelAdapter,
        adapter
      )
      expect(runs.map(({ usage }) => counts(usage))).toEqual([
        [0, 1],
        [1, 0]
      ])
      expect(bodies.map((body) => body.prompt_cache_key)).toEqual([
        expect.stringMatching(/^hd_/),
        bodies[0].prompt_cache_key
      ])
    })
  )

  it.scoped.each([
    { settings: { openAiResponses: { promptCacheKey: "mine" } } },
    { metadata: { "heddle.prompt_cache_key": "mine" } }
  ])("a caller's own key stays", (fields) =>
    Effect.gen(function* () {
      const { ask, bodies } = yield* fly({ model: GPT })
      yield* ask({ messages: [Message.user(long("a"))], context: { sessionId: "s" }, ...fields })
      expect(bodies[0].prompt_cache_key).toBe("mine")
    })
  )

  it.scoped("the provider's own write is switched off once one-off requests have shown that nothing reads it", () =>
    Effect.gen(function* () {
      const { ask } = yield* fly({ model: GPT })
      const call = (at: number) => ask({ messages: [Message.user(long(`${at}`, 1500))] })
      expect((yield* call(0)).usage.cacheWriteTokens).toBeGreaterThan(1500)
      yield* Effect.forEach(Array.from({ length: 200 }), (_, at) => call(at + 1))
      yield* TestClock.adjust("1 hour")
      expect((yield* call(201)).usage.cacheWriteTokens).toBe(0)
    })
  )
})

it.scoped("an earlier GPT model, which caches every prefix for free, is left alone", () =>
  Effect.gen(function* () {
    const { conversation, bodies } = yield* fly({ model: "openai/gpt-4.1", keepWarm: true })
    yield* conversation(long("task"), { tools, context: { sessionId: "s" } })
    yield* pass(6)
    expect(bodies.map((body) => [marksIn(body), body.prompt_cache_key])).toEqual([[[], "hd_s"]])
  })
)
