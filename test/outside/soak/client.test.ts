import { expect, it } from "@effect/vitest"
import { Array as Arr, Context, Effect, Layer, Stream } from "effect"
import {
  CacheAutopilot,
  Message,
  ModelAdapter,
  type ModelError,
  type ModelRequest,
  UndiciHttpClient
} from "../../../src/index.js"
import { changing } from "../../programs/gateway/kit.js"
import { withEnv } from "../../support/clouds.js"
import { anthropic, chat, scriptedModel } from "../../support/provider.js"
import { atRest, MEMORY_SLACK, readGauges, REQUESTS } from "./gauges.js"
import { type Script, scriptsOf, serve, type Server } from "./server.js"

const CONCURRENCY = 32

const SCRIPTS = scriptsOf(chat)

interface Scenario {
  /** Of every hundred requests. */
  readonly share: number
  readonly script: Script
  readonly call: (request: ModelRequest.ModelRequest, id: string) => Effect.Effect<unknown, ModelError.ModelError>
  readonly outcome: string
}

const scenariosFor = (model: ModelAdapter.Service, impatient: ModelAdapter.Service, server: Server) => {
  const plain = model.request
  const streamed: Scenario["call"] = (request) => Stream.runDrain(model.stream(request))
  const stopsEarly: Scenario["call"] = (request) => Stream.runDrain(Stream.take(model.stream(request), 1))
  // The race interrupts the call once the server has it.
  const interrupted =
    (call: Scenario["call"]): Scenario["call"] =>
    (request, id) =>
      Effect.raceFirst(server.arrival(id), call(request, id))
  const scenarios: ReadonlyArray<Scenario> = [
    { share: 44, script: "plain", call: plain, outcome: "ok" },
    { share: 30, script: "stream", call: streamed, outcome: "ok" },
    { share: 4, script: "refuse", call: plain, outcome: "invalid_request" },
    { share: 4, script: "throttle", call: streamed, outcome: "rate_limit" },
    { share: 4, script: "fail", call: plain, outcome: "server" },
    { share: 2, script: "cut", call: streamed, outcome: "transport" },
    { share: 1, script: "garble", call: streamed, outcome: "ResponseParseError" },
    { share: 1, script: "linger", call: streamed, outcome: "ok" },
    { share: 1, script: "stall", call: (request) => Stream.runDrain(impatient.stream(request)), outcome: "timeout" },
    { share: 1, script: "silence", call: impatient.request, outcome: "timeout" },
    { share: 2, script: "stream", call: stopsEarly, outcome: "ok" },
    { share: 2, script: "stall", call: stopsEarly, outcome: "ok" },
    { share: 2, script: "stall", call: interrupted(streamed), outcome: "ok" },
    { share: 2, script: "silence", call: interrupted(plain), outcome: "ok" }
  ]
  return scenarios.flatMap((scenario) => Arr.replicate(scenario, scenario.share))
}

const play = ({ script, call, outcome }: Scenario, id: string) =>
  call(
    // No two requests are alike, so that anything which remembers them grows.
    {
      messages: [Message.user(id)],
      context: { sessionId: id },
      settings: { extraHeaders: { "x-script": script, "x-id": id } }
    },
    id
  ).pipe(
    Effect.match({
      onSuccess: () => "ok",
      onFailure: (error) => (error._tag === "ApiError" ? error.kind : error._tag)
    }),
    Effect.map((got) => expect(got, script).toBe(outcome))
  )

it.scopedLive(
  "requests with failures and interruptions mixed in leave memory, sockets and timers flat",
  () =>
    Effect.gen(function* () {
      const server = yield* serve(({ headers }) => [headers["x-id"], SCRIPTS[headers["x-script"] as Script]])
      const http = Layer.succeedContext(yield* Layer.build(UndiciHttpClient.layer))
      const modelWith = (idleTimeout: number) =>
        Layer.build(Layer.provide(chat.layer({ baseUrl: server.origin, maxRetries: 0, idleTimeout }), http)).pipe(
          Effect.map(Context.get(ModelAdapter.ModelAdapter))
        )
      // Only calls that are meant to time out have a short limit, so that a busy machine changes no outcome.
      const scenarios = scenariosFor(yield* modelWith(600_000), yield* modelWith(50), server)
      const before = yield* readGauges

      let sent = 0
      const checkpoint = (count: number) =>
        Effect.gen(function* () {
          const caller = Effect.whileLoop({
            while: () => sent < count,
            // 37 shares no factor with 100, so this takes each in turn and mixes them.
            body: () => play(scenarios[(sent * 37) % scenarios.length]!, String(sent++)),
            step: () => {}
          })
          yield* Effect.all(Arr.replicate(caller, CONCURRENCY), { concurrency: "unbounded" })
          yield* atRest(before.sockets)
          return { requests: sent, ...(yield* readGauges), unfinished: server.unfinished() }
        })
      // The first fifth warms up: compiled code and the connection pool grow for a while.
      const early = yield* checkpoint(REQUESTS / 5)
      const last = yield* checkpoint(REQUESTS)
      console.table({ before, early, last })

      expect(last.unfinished).toBe(0)
      expect(last.sockets).toBeLessThanOrEqual(before.sockets)
      expect(last.timers).toBeLessThanOrEqual(early.timers)
      expect(last.heap - early.heap).toBeLessThan(MEMORY_SLACK)
      expect(last.buffers - early.buffers).toBeLessThan(MEMORY_SLACK)
    }).pipe(withEnv()),
  900_000
)

/** Its first reply, as that to every request and as if it had written a long prompt to the cache. */
const cachingEverything = changing((model) => {
  const first = Effect.runSync(Effect.cached(model.request({ messages: [Message.user("Hi")] })))
  const cached = { inputTokens: 5000, cacheWriteTokens: 5000 }
  return { request: () => Effect.map(first, (reply) => ({ ...reply, usage: { ...reply.usage, ...cached } })) }
})

it.live("the autopilot remembers a prompt in less than 800 bytes", () =>
  Effect.gen(function* () {
    const heapAfter = (from: number, to: number) =>
      Effect.forEach(Arr.range(from, to), (id) => ModelAdapter.request(`Prompt ${id}`), { discard: true }).pipe(
        Effect.zipRight(readGauges),
        Effect.map(({ heap }) => heap)
      )
    const early = yield* heapAfter(1, 5000)
    const each = ((yield* heapAfter(5001, 10_000)) - early) / 5000
    expect(each).toBeGreaterThan(100)
    expect(each).toBeLessThan(800)
  }).pipe(
    Effect.provide(
      CacheAutopilot.layer().pipe(Layer.provide(cachingEverything), Layer.provide(scriptedModel(anthropic).layer))
    )
  )
)
