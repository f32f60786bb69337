import { afterEach, expect, it, vi } from "@effect/vitest"
import { Deferred, Effect, Exit, Fiber, Scope, Stream, TestClock } from "effect"
import { once } from "node:events"
import { request } from "node:http"
import OpenAI from "openai"
import { chat, type Scripted, sseBody, sseText, silence, textFrames } from "../../support/provider.js"
import { configOf, row, serve, until, user } from "./kit.js"

afterEach(() => void vi.useRealTimers())

const after = (wait: Effect.Effect<unknown>, status: number, text: string): Scripted => ({
  ...sseBody(Stream.as(wait, text)),
  status
})

it.scoped.each([
  { routes: ["chat", "other"], outcome: "ok" },
  { routes: ["chat"], outcome: expect.stringContaining("is limiting the rate") }
] as const)("a silent stream is sent comments, and can still fall back or fail: $routes", ({ routes, outcome }) =>
  Effect.gen(function* () {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] })
    const gate = yield* Deferred.make<void>()
    const { url, sent } = yield* serve(configOf(routes.map((name) => row(name))), { chat: after(gate, 429, "{}") })
    const { completions } = new OpenAI({ baseURL: `${url}/v1`, apiKey: "none", maxRetries: 0 }).chat
    const stream = completions.stream({ model: "acme/tiny", messages: [{ role: "user", content: "Hi" }] })
    const connected = stream.emitted("connect")
    const ended = stream.finalContent().catch((error: Error) => error.message)
    yield* until(() => sent.length === 1)
    vi.advanceTimersByTime(45_000)
    yield* Effect.promise(() => connected)
    yield* Deferred.succeed(gate, undefined)
    expect([yield* Effect.promise(() => ended), vi.getTimerCount()]).toEqual([outcome, 0])
  })
)

it.scoped("the time until a stream's body was read counts towards its first comment", () =>
  Effect.gen(function* () {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] })
    const { url, sent } = yield* serve(configOf([row("chat")]), { chat: silence })
    const headers = { "content-type": "application/json", expect: "100-continue" }
    const outgoing = request(`${url}/v1/chat/completions`, { method: "POST", headers }).on("error", () => {})
    yield* Effect.promise(() => once(outgoing, "continue"))
    yield* TestClock.adjust("30 seconds")
    outgoing.end(JSON.stringify({ model: "acme/tiny", messages: [user("Hi")], stream: true }))
    yield* until(() => sent.length === 1)
    vi.advanceTimersByTime(15_000)
    const [response] = yield* Effect.promise(() => once(outgoing, "response"))
    expect(String(yield* Effect.promise(() => once(response, "data")))).toBe(": keep-alive\n\n")
    outgoing.destroy()
  })
)

it.scoped("a shutdown waits for a reply that takes nine minutes", () =>
  Effect.gen(function* () {
    const scope = yield* Scope.make()
    const late = after(Effect.sleep("9 minutes"), 200, sseText(textFrames(chat, "ok")))
    const { ask, sent, logs } = yield* Scope.extend(serve(configOf([row("chat")]), { chat: late }), scope)
    const running = yield* Effect.fork(ask({ stream: true }))
    yield* until(() => sent.length === 1)
    const stopping = yield* Effect.fork(Scope.close(scope, Exit.void))
    yield* until(() => logs.at(-1).message === "draining")
    yield* TestClock.adjust("9 minutes")
    expect(yield* Fiber.join(running)).toMatchObject({ content: "ok", isDone: true })
    yield* Fiber.join(stopping)
  })
)
