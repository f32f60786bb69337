import { expect, it } from "@effect/vitest"
import { Context, Deferred, Effect, Fiber, Layer, Logger, Stream, TestClock } from "effect"
import {
  Budget,
  FunctionModel,
  Gateway,
  HookedModel,
  Message,
  type ModelAdapter,
  ModelError,
  ModelHooks,
  ModelResponse,
  Simulator,
  StreamEvent,
  TestModel,
  Usage
} from "../../../src/index.js"
import { chat, sseBody, sseText, status, textFrames } from "../../support/provider.js"
import { as, callerOf, changing, configOf, keyFor, row, type Script, serve, until, weather } from "./kit.js"

type Wrap = NonNullable<Gateway.Options<ModelAdapter.ModelAdapter>["wrap"]>

const two = configOf([row("chat"), row("other")])

const wrapped = (wrap: Wrap, source: Gateway.Source = two, script?: Script) => serve(source, script, {}, { wrap })

const hooked = (hook: ModelHooks.Hook) => () => Layer.provide(HookedModel.layer(), ModelHooks.layer(hook))

const BOTH = [{ stream: false }, { stream: true }]

it.scoped.each(BOTH)("a hook sees every attempt, with its route and its key: %j", ({ stream }) =>
  Effect.gen(function* () {
    const seen: Array<unknown> = []
    const wrap = hooked({
      beforeRequest: (it) => void seen.push([it.providerName, it.stream, it.contextMetadata.tenant]),
      onError: (_, error) => void seen.push(error._tag),
      afterResponse: (_, response) => void seen.push(ModelResponse.text(response))
    })
    const { ask } = yield* wrapped(wrap, { ...two, keys: [keyFor("a")] }, { chat: status(500) })
    expect((yield* ask({ stream }, as("a"))).content).toBe("ok")
    expect(seen).toEqual([["chat", stream, "a"], "ApiError", ["other", stream, "a"], "ok"])
  })
)

it.scoped("what a wrapper makes of the request is what the provider gets", () =>
  Effect.gen(function* () {
    const messages = [Message.user("[redacted]")]
    const { ask, sent } = yield* wrapped(() =>
      changing((inner) => ({ request: (it) => inner.request({ ...it, messages }) }))
    )
    yield* ask()
    expect(sent.map(({ body }) => body.messages)).toEqual([[{ role: "user", content: "[redacted]" }]])
  })
)

it.scoped.each(BOTH)("a route can be a test double: %j", ({ stream }) =>
  Effect.gen(function* () {
    const parts = [
      { type: "thinking", text: "Hm." },
      { type: "text", text: "Asking." },
      { type: "toolCall", id: "c1", name: "weather", arguments: { city: "Oslo" } }
    ] as const
    const usage = Usage.make({ inputTokens: 7, outputTokens: 3 })
    const { ask, sent, logs } = yield* wrapped(({ id }) =>
      id === "chat/tiny"
        ? FunctionModel.layer(() => new ModelError.ApiError({ kind: "overloaded", message: "Busy" }))
        : FunctionModel.layer(() => ModelResponse.fromParts(parts, { usage }))
    )
    const { content, json, frames, deltas } = yield* ask({ stream, tools: [weather] })
    const pieces = stream ? deltas : [json.choices[0].message]
    const calls = pieces.flatMap((it) => it.tool_calls ?? []).map((it) => it.function)
    expect([content, pieces.map((it) => it.reasoning ?? "").join("")]).toEqual(["Asking.", "Hm."])
    expect([calls[0].name, calls.map((it) => it.arguments).join("")]).toEqual(["weather", '{"city":"Oslo"}'])
    expect(json ?? frames.at(-1)).toMatchObject({ provider: "other", usage: { total_tokens: 10 } })
    expect(logs.at(-1)).toMatchObject({ attempts: [{ outcome: "overloaded" }, { outcome: "success" }], inputTokens: 7 })
    expect(sent).toEqual([])
  })
)

it.scoped("a route's stream that ends with no final result is not taken for whole", () =>
  Effect.gen(function* () {
    const { ask } = yield* wrapped(() => changing(() => ({ stream: () => Stream.make(StreamEvent.textDelta("he")) })))
    const { content, isDone, frames } = yield* ask({ stream: true })
    expect([content, isDone, frames.at(-1).error.code]).toEqual(["he", false, 502])
  })
)

it.scoped.each([
  { error: new Error("secret words"), status: 500, message: /hook or a wrapper/ },
  { error: new ModelError.MappingError({ reason: "policy", message: "Not here." }), status: 400, message: /^Not here/ }
])("a hook that fails ends the request with a $status, and no other route is paid for", ({ error, status, message }) =>
  Effect.gen(function* () {
    const { ask, called, logs } = yield* wrapped(hooked({ afterResponse: () => Effect.fail(error) }))
    const reply = yield* ask()
    expect([reply.status, reply.json.error.message, called()]).toEqual([
      status,
      expect.stringMatching(message),
      ["chat"]
    ])
    expect(JSON.stringify([reply, logs])).not.toContain("secret words")
    expect(logs.at(-1).attempts[0].errorType).toBe(status === 500 ? "A hook's afterResponse: Error" : undefined)
  })
)

it.scoped("a route's own budget sends requests on to the next route, and then gives 402", () =>
  Effect.gen(function* () {
    const { ask, called } = yield* wrapped(() => Budget.layer({ tokens: 15 }))
    expect((yield* Effect.replicateEffect(ask(), 3)).map(({ status }) => status)).toEqual([200, 200, 402])
    expect(called()).toEqual(["chat", "other"])
  })
)

it.scoped.each(BOTH)("a wrapper that hangs is held to the time limit: %j", ({ stream }) =>
  Effect.gen(function* () {
    const seen: Array<string> = []
    const wrap = hooked({ beforeRequest: (it) => (seen.push(it.providerName) === 1 ? Effect.never : undefined) })
    const { ask, logs } = yield* wrapped(wrap, { ...two, timeouts: { attempt: "5 seconds" } })
    const running = yield* Effect.fork(ask({ stream }))
    yield* until(() => seen.length === 1)
    yield* TestClock.adjust("6 seconds")
    expect((yield* Fiber.join(running)).content).toBe("ok")
    expect(logs.at(-1).attempts).toMatchObject([{ outcome: "timeout" }, { outcome: "success" }])
  })
)

it.scoped("a wrapped stream that has begun outlasts the time limit", () =>
  Effect.gen(function* () {
    const frames = textFrames(chat, "a", "b")
    const [start, rest] = [sseText(frames.slice(0, 2)), sseText(frames.slice(2))]
    const slow = sseBody(Stream.concat(Stream.make(start), Effect.delay(Effect.succeed(rest), "1 minute")))
    const config = { ...two, timeouts: { attempt: "5 seconds" } } as const
    const { url } = yield* wrapped(hooked({}), config, { chat: slow })
    const body = JSON.stringify({ model: "acme/tiny", messages: [{ role: "user", content: "Hi" }], stream: true })
    const init = { method: "POST", headers: { "content-type": "application/json" }, body }
    const response = yield* Effect.promise(() => fetch(`${url}/v1/chat/completions`, init))
    yield* TestClock.adjust("1 minute")
    expect(yield* Effect.promise(() => response.text())).toContain("[DONE]")
  })
)

it.scoped("a route that cannot be built is logged and passed over, and is tried again later", () =>
  Effect.gen(function* () {
    let isBroken = true
    const { ask, logs } = yield* wrapped(({ id }) =>
      id === "chat/tiny" && isBroken ? Layer.fail(new RangeError("secret words")) : TestModel.withText(id)
    )
    expect((yield* ask()).content).toBe("other/tiny")
    expect(logs.map(({ message }) => message)).toContain("wrap failed for chat/tiny with RangeError.")
    isBroken = false
    expect((yield* ask({ provider: { order: ["chat"] } })).content).toBe("chat/tiny")
  })
)

it.effect("a route is built once, on first use, and closes when the last request of its config ends", () =>
  Effect.gen(function* () {
    const events: Array<string> = []
    const gate = yield* Deferred.make<void>()
    let builds = 0
    const wrap: Wrap = () => {
      const name = `route ${++builds}`
      const open = Effect.zipRight(
        Effect.yieldNow(),
        Effect.sync(() => events.push(`${name} opens`))
      )
      const lifetime = Layer.scopedDiscard(
        Effect.acquireRelease(open, () => Effect.sync(() => events.push(`${name} closes`)))
      )
      const beforeRequest = () => (events.push("call"), name === "route 1" ? Deferred.await(gate) : undefined)
      return Layer.merge(hooked({ beforeRequest })(), lifetime)
    }
    yield* Effect.gen(function* () {
      const { ask, reload } = yield* wrapped(wrap)
      expect(events).toEqual([])
      const running = yield* Effect.fork(Effect.all([ask(), ask({ stream: true })], { concurrency: 2 }))
      yield* until(() => events.length === 3)
      yield* reload
      yield* ask()
      expect(events.splice(0)).toEqual(["route 1 opens", "call", "call", "route 2 opens", "call"])
      yield* Deferred.succeed(gate, undefined)
      yield* Fiber.join(running)
      yield* until(() => events.length === 1)
    }).pipe(Effect.scoped)
    expect(events).toEqual(["route 1 closes", "route 2 closes"])
  })
)

it.scoped("wrap may need services, which the gateway's layer then asks for", () =>
  Effect.gen(function* () {
    const seen: Array<string> = []
    const services = yield* Gateway.layerServer({ listen: 0 }, { wrap: () => HookedModel.layer() }).pipe(
      Layer.provide([Simulator.layer(), ModelHooks.layer({ beforeRequest: (it) => void seen.push(it.modelName) })]),
      Layer.provide(Logger.remove(Logger.defaultLogger)),
      Layer.build
    )
    yield* callerOf(Context.get(services, Gateway.Server).url).ask({ model: "anthropic/claude-sonnet-4-6" })
    expect(seen).toEqual(["claude-sonnet-4-6"])
  })
)

it.scoped("the log has a defect's class and place, and not its message", () =>
  Effect.gen(function* () {
    const beforeRequest = () => Effect.runSync(Effect.fail(new Error("secret words\n    at secret place")))
    const { ask, logs } = yield* wrapped(hooked({ beforeRequest }))
    expect((yield* ask()).status).toBe(500)
    expect(logs.at(-1).defect).toMatch(/Error\n {4}at /)
    expect(JSON.stringify(logs)).not.toContain("secret")
  })
)
