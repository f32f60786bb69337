import { describe, expect, it } from "@effect/vitest"
import { Effect, Exit, Fiber, Layer, Scope, Stream } from "effect"
import {
  Agent,
  Budget,
  ConcurrencyLimitedModel,
  Cost,
  FallbackModel,
  Message,
  ModelAdapter,
  type ModelRequest,
  ModelResponse,
  Part,
  Provider,
  Simulator,
  SpendStore,
  Usage
} from "../../../../src/index.js"
import { changing } from "../../../programs/gateway/kit.js"
import { scratchFile } from "../../../support/files.js"
import { CLAUDE, fly, GPT, isRenewal, long, pass, settle, type Setup, tools } from "./kit.js"

const warm = (setup: Setup = {}) => fly({ keepWarm: true, replies: () => "Fine.", ...setup })
const task = { tools, messages: [Message.user(long("task"))] }

it.scoped("nothing is sent that nobody asked for, by default", () =>
  Effect.gen(function* () {
    const { ask, bodies } = yield* fly()
    yield* Effect.zipRight(ask(task), pass(10))
    expect(bodies).toHaveLength(1)
  })
)

it.scoped.each([
  { model: CLAUDE, minutes: 12, renewals: 2, changed: { max_tokens: 0 } },
  {
    model: GPT,
    minutes: 45,
    renewals: 1,
    changed: { max_output_tokens: 16, store: false, prompt_cache_options: { prewarm: true } }
  }
])(
  "on $model, a paused conversation is still cached after $minutes minutes",
  ({ model, minutes, changed, ...expected }) =>
    Effect.gen(function* () {
      const { conversation, bodies, renewals } = yield* warm({ model })
      const turn = conversation(long("task"))
      yield* Effect.zipRight(turn, pass(minutes))
      expect(renewals()).toEqual(Array(expected.renewals).fill({ ...bodies[0], ...changed }))
      expect((yield* turn).cacheReadTokens).toBeGreaterThan(5000)
    })
)

it.scoped("a turn that is cancelled leaves the one before it to be renewed", () =>
  Effect.gen(function* () {
    const before = (body: unknown) => (JSON.stringify(body).includes("Oops") ? Effect.never : undefined)
    const { ask } = yield* warm({ before })
    const reply = ModelResponse.toMessage(yield* ask(task))
    const next = (words: string) => ask({ tools, messages: [...task.messages, reply, Message.user(words)] })
    yield* Effect.flatMap(Effect.fork(next("Oops")), (fiber) => Effect.zipRight(settle, Fiber.interrupt(fiber)))
    yield* pass(8)
    expect((yield* next("Go on")).usage.cacheReadTokens).toBeGreaterThan(5000)
  })
)

it.scoped("a renewal is a marked Spend, and the sum of savings is net of it", () =>
  Effect.gen(function* () {
    const { conversation, spent } = yield* warm()
    const turn = conversation(long("task"), { tools, context: { sessionId: "s", runId: "r" } })
    yield* Effect.all([turn, pass(6), turn])
    const entries = yield* spent
    expect(entries.map(({ renewal, sessionId, runId }) => [renewal, sessionId, runId])).toEqual([
      [undefined, "s", "r"],
      [true, "s", undefined],
      [undefined, "s", "r"]
    ])
    const { total, saved } = Cost.sum(entries.map(({ cost }) => cost!))
    const uncached = [entries[0]!, entries[2]!].map(({ usage }) => usage.inputTokens * 2e-6 + usage.outputTokens * 1e-5)
    expect(Number(saved)).toBeCloseTo(uncached[0]! + uncached[1]! - Number(total), 9)
  })
)

it.scoped("only a conversation's latest turn is renewed, and not for ever", () =>
  Effect.gen(function* () {
    const { conversation, renewals } = yield* warm()
    const turn = conversation(long("task"))
    yield* Effect.all([turn, turn, turn, pass(40)])
    const sent = renewals().map(({ messages }) => messages.length)
    yield* pass(20)
    expect([new Set(sent), renewals().length]).toEqual([new Set([5]), sent.length])
  })
)

it.scoped("an agent whose conversations never come back gets no more renewals", () =>
  Effect.gen(function* () {
    const { conversation, renewals } = yield* warm()
    const twoTurns = (at: number) => Effect.repeatN(conversation(long(`task ${at}`, 600)), 1)
    yield* Effect.zipRight(
      Effect.forEach(Array.from({ length: 25 }), (_, at) => twoTurns(at)),
      pass(30)
    )
    const before = renewals().length
    yield* Effect.zipRight(twoTurns(25), pass(6))
    expect([before > 0, renewals().length]).toEqual([true, before])
  })
)

it.scoped("a caller's own mark is renewed, once for all the calls that share it", () =>
  Effect.gen(function* () {
    const { ask, renewals } = yield* warm()
    const call = (question: string) => ask({ messages: [Message.user(long("manual"), Part.cachePoint(), question)] })
    yield* Effect.zipRight(Effect.forEach(["a", "b", "c", "d"], call, { concurrency: 4 }), pass(8))
    expect(renewals()).toHaveLength(1)
    expect((yield* call("e")).usage.cacheReadTokens).toBeGreaterThan(5000)
  })
)

it.scoped("a stream is renewed with a plain call, and an output format with one token", () =>
  Effect.gen(function* () {
    const { adapter, renewals } = yield* warm({ replies: () => "{}" })
    const output = { mode: "nativeJsonSchema", schema: { type: "object", properties: {} } } as const
    yield* Effect.zipRight(Stream.runDrain(adapter.stream({ ...task, output })), pass(5))
    expect(renewals().map(({ stream, max_tokens }) => [stream, max_tokens])).toEqual([[undefined, 1]])
  })
)

const search = { tools: [{ type: "web_search_20250305", name: "web_search" }] }

it.scoped.each([
  { what: "a one-off request", request: { messages: task.messages } },
  { what: "a prompt too short to be cached", request: { messages: [Message.user("Hi")], settings: { cache: "auto" } } },
  { what: "a provider's tool", request: { ...task, extraBody: search } },
  { what: "a provider's tool that the layer adds", request: task, setup: { provider: { extraBody: search } } },
  {
    what: "an MCP server",
    request: { ...task, extraBody: { mcp_servers: [{ type: "url", name: "a", url: "https://example.com" }] } }
  },
  {
    what: "compaction",
    request: { ...task, extraBody: { context_management: { edits: [{ type: "compact_20260112" }] } } }
  },
  {
    what: "a thinking budget",
    request: { ...task, settings: { thinking: { budgetTokens: 2000 } } },
    setup: { model: "anthropic/claude-haiku-4-5" }
  },
  { what: "a model with no price", request: task, setup: { model: "anthropic/claude-unknown-9" } }
])("$what is not renewed", ({ request, setup }) =>
  Effect.gen(function* () {
    const { ask, bodies, spent } = yield* warm(setup)
    yield* Effect.zipRight(ask(request), pass(6))
    expect([bodies.length, (yield* spent).length]).toEqual([1, 1])
  })
)

it.scoped("a limit in extraBody does not make a renewal write a reply", () =>
  Effect.gen(function* () {
    const { ask, bodies } = yield* warm({ provider: { extraBody: { max_tokens: 9000 } } })
    yield* Effect.zipRight(ask(task), pass(5))
    expect(bodies.map(({ max_tokens }) => max_tokens)).toEqual([9000, 0])
  })
)

describe("renewals stop", () => {
  const forgetful = changing((inner) => ({
    request: (request) =>
      inner.request(request.context?.renewal ? { ...request, instructions: `${Math.random()}` } : request)
  }))

  it.scoped("when one has renewed nothing, and on that model after three", () =>
    Effect.gen(function* () {
      const { conversation, renewals } = yield* warm({ below: forgetful })
      const counts = yield* Effect.forEach([1, 2, 3, 4], (at) =>
        Effect.map(
          Effect.zipRight(conversation(long(`task ${at}`), { tools, context: { agentName: `${at}` } }), pass(10)),
          () => renewals().length
        )
      )
      expect(counts).toEqual([1, 2, 3, 3])
    })
  )

  it.scoped.each([401, 529])("after a %i, with no second attempt", (status) =>
    Effect.gen(function* () {
      const { ask, bodies } = yield* warm({ replies: ({ call }) => (call > 1 ? { error: { status } } : "Fine.") })
      yield* Effect.zipRight(ask(task), pass(15))
      expect(bodies).toHaveLength(2)
    })
  )

  it.effect("when the layer closes", () =>
    Effect.gen(function* () {
      const scope = yield* Scope.make()
      const { ask, bodies } = yield* Scope.extend(warm(), scope)
      yield* Effect.all([ask(task), Scope.close(scope, Exit.void), pass(6)])
      expect(bodies).toHaveLength(1)
    })
  )

  it.scoped.each(["above", "below"])("at a budget %s the autopilot", (place) =>
    Effect.gen(function* () {
      const { ask, renewals, spent } = yield* warm({ [place]: Budget.layer({ tokens: 8000, account: "a" }) })
      yield* Effect.zipRight(ask(task), pass(15))
      expect(renewals()).toHaveLength(1)
      expect((yield* spent).map(({ accounts }) => accounts)).toEqual([["budget:a"], ["budget:a"]])
    })
  )
})

describe("a renewal that hangs does not delay a real call", () => {
  it.scoped.each([
    { limit: "no limit", setup: {} },
    { limit: "a limit of one call", setup: { below: ConcurrencyLimitedModel.layer(1) } },
    { limit: "a budget above with room for one", setup: { above: Budget.layer({ tokens: 14_000 }) } },
    { limit: "a budget below with room for one", setup: { below: Budget.layer({ tokens: 14_000 }) } }
  ])("under $limit", ({ setup }) =>
    Effect.gen(function* () {
      const { conversation, renewals, spent } = yield* warm({
        ...setup,
        before: (body) => (isRenewal(body) ? Effect.never : undefined)
      })
      const turn = conversation(long("task"))
      yield* Effect.zipRight(turn, pass(4.75))
      expect(renewals()).toHaveLength(1)
      const real = yield* Effect.fork(turn)
      yield* Effect.repeatN(settle, 3)
      expect((yield* Fiber.poll(real))._tag).toBe("Some")
      // One that was cut off is charged as the read that it most likely was.
      yield* pass(1.25)
      const { cost } = (yield* spent).find(({ renewal }) => renewal)!
      expect([cost?.input, cost?.estimatedRequests, cost?.saved]).toEqual(["0", 1, `-${cost?.total}`])
    })
  )
})

it.scoped("a run's own limits and result leave renewals out", () =>
  Effect.gen(function* () {
    const { adapter, renewals } = yield* warm()
    const agent = Agent.make({
      instructions: long("rules"),
      settings: { cache: "auto" },
      limits: { maxTotalTokens: 9000 }
    })
    const { usage } = yield* Effect.provideService(Agent.run(agent, "Hi"), ModelAdapter.ModelAdapter, adapter)
    yield* pass(10)
    expect([usage.requests, renewals().length]).toEqual([1, 2])
  })
)

it.scoped("a renewal does not fall back to a model that has no cache for it", () =>
  Effect.gen(function* () {
    const asked: Array<string> = []
    const replies: Simulator.Responder = ({ model, call }) => (
      asked.push(model),
      call === 2 ? { error: { status: 529 } } : "Fine."
    )
    const models = [CLAUDE, GPT].map((name) => Provider.layer(name))
    const { ask } = yield* warm({ below: Layer.provide(FallbackModel.layer(models), Simulator.layer({ replies })) })
    yield* Effect.zipRight(ask(task), pass(6))
    expect(asked).toEqual(["claude-sonnet-5-6", "claude-sonnet-5-6"])
  })
)

it.scoped("of two processes on one database, only the one that had the latest turn renews", () =>
  Effect.gen(function* () {
    const file = yield* scratchFile("spend.db")
    const [one, other] = yield* Effect.replicateEffect(warm({ services: SpendStore.layerSqlite(file) }), 2)
    yield* Effect.zipRight(one!.ask(task), pass(1))
    yield* other!.ask({ tools, messages: [...task.messages, Message.assistant("Fine."), Message.user("And?")] })
    yield* pass(6)
    expect([one!.renewals().length, other!.renewals().length]).toEqual([0, 1])
  })
)

it.scoped("a renewal sends the history as it was, though its caller has added to the list", () =>
  Effect.gen(function* () {
    const { ask, bodies, renewals } = yield* warm()
    const messages: Array<Message.Message> = [Message.user(long("manual"), Part.cachePoint())]
    yield* ask({ messages })
    messages.push(Message.assistant("Fine."), Message.user("And?"))
    yield* pass(5)
    expect(renewals()).toEqual([{ ...bodies[0], max_tokens: 0 }])
  })
)

describe("with prompts of 32 MiB", () => {
  const large = (name: string) => Message.user(name, "x".repeat(2 ** 24))

  /** The first part of each prompt that is renewed, in a model that does not read its prompts. */
  const renewedAfter = (requests: ReadonlyArray<ModelRequest.ModelRequest>) =>
    Effect.gen(function* () {
      const renewed: Array<unknown> = []
      const reply = ({ context, messages }: ModelRequest.ModelRequest) => {
        if (context?.renewal) renewed.push(messages[0]!.parts[0])
        return ModelResponse.fromText("Fine.", {
          usage: Usage.make({ inputTokens: 9000, [context?.renewal ? "cacheReadTokens" : "cacheWriteTokens"]: 9000 })
        })
      }
      const { ask } = yield* warm({
        below: changing(() => ({ request: (request) => Effect.sync(() => reply(request)) }))
      })
      yield* Effect.zipRight(Effect.forEach(requests, ask), pass(5))
      return renewed
    })

  it.scoped("the oldest are let go", () =>
    Effect.map(renewedAfter([..."abcde"].map((name) => ({ tools, messages: [large(name)] }))), (renewed) =>
      expect(new Set(renewed)).toEqual(new Set([..."cde"].map(Part.text)))
    )
  )

  it.scoped("one-off requests on a busy opening take the room of one, and leave a paused conversation kept", () => {
    const oneOffs = [..."abcdef"].map((name) => ({ instructions: long("manual"), messages: [large(name)] }))
    return Effect.map(renewedAfter([task, ...oneOffs]), (renewed) =>
      expect(renewed).toContainEqual(Part.text(long("task")))
    )
  })
})
