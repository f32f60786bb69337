import { HttpClient } from "@effect/platform"
import { Clock, Context, type Duration, Effect, Layer, TestClock } from "effect"
import {
  CacheAutopilot,
  Ledger,
  Message,
  ModelAdapter,
  ModelResponse,
  Provider,
  Simulator
} from "../../../../src/index.js"
import { markOffline } from "../../../../src/services/internal/httpClientMarks.js"
import type { Wire } from "../../../programs/gateway/kit.js"

export const CLAUDE = "anthropic/claude-sonnet-5-6"
export const GPT = "openai/gpt-5.6-terra"

export const long = (topic: string, tokens = 5000) => `${topic}: ${"abc ".repeat(tokens)}`
export const tools = [{ name: "look", parameters: { type: "object" } }]

/** The lifetimes of a body's marks, in its order. */
export const marksIn = (body: Wire) =>
  [...JSON.stringify(body).matchAll(/"(?:cache_control|prompt_cache_breakpoint|cachePoint)":(\{.*?\})/g)].map(
    ([, mark]) => JSON.parse(mark!).ttl ?? "default"
  )

/** Replies are read through real promises, which the test clock does not wait for. */
export const settle = Effect.promise(() => new Promise((resolve) => setImmediate(resolve))).pipe(Effect.repeatN(8))

/** From one timer to the next, so that each renewal is answered before the next is due. */
export const pass = (minutes: number) =>
  Effect.gen(function* () {
    const end = (yield* Clock.currentTimeMillis) + minutes * 60_000
    for (let now = -1; now < end;) {
      yield* settle
      now = Math.min(end, ...(yield* TestClock.sleeps()))
      yield* TestClock.setTime(now)
    }
    yield* settle
  })

export const isRenewal = (body: Wire) => body.max_tokens <= 1 || body.prompt_cache_options?.prewarm === true

type Wrapper = Layer.Layer<ModelAdapter.ModelAdapter, unknown, ModelAdapter.ModelAdapter>

export interface Setup {
  readonly model?: string
  readonly provider?: object
  readonly keepWarm?: boolean
  /** Leaves the autopilot out. */
  readonly isOff?: boolean
  readonly above?: Wrapper
  readonly below?: Wrapper
  readonly replies?: Simulator.Responder
  readonly latency?: Duration.DurationInput
  /** Runs before the simulator gets a body. */
  readonly before?: (body: Wire) => Effect.Effect<unknown> | undefined
  readonly services?: Layer.Layer<never, unknown>
}

/** The autopilot over a real provider layer and the simulator. */
export const fly = ({ model = CLAUDE, keepWarm, above, below, replies, latency, before, ...setup }: Setup = {}) =>
  Effect.gen(function* () {
    const bodies: Array<Wire> = []
    const simulator = yield* Effect.provide(HttpClient.HttpClient, Simulator.layer({ replies, latency }))
    const http = HttpClient.tapRequest(simulator, ({ body }: Wire) => {
      bodies.push(JSON.parse(Buffer.from(body.body).toString()))
      return before?.(bodies.at(-1)) ?? Effect.void
    })
    const provider = Provider.layer(model, { apiKey: "dummy", ...setup.provider }).pipe(
      Layer.provide(Layer.succeed(HttpClient.HttpClient, markOffline(http)))
    )
    const stack = [below, setup.isOff ? undefined : CacheAutopilot.layer({ keepWarm }), above].reduce(
      (inner: Layer.Layer<ModelAdapter.ModelAdapter, unknown>, outer) => (outer ? Layer.provide(outer, inner) : inner),
      provider
    )
    const context = yield* Layer.build(
      Layer.provideMerge(stack, Layer.merge(Ledger.layerMemory(), setup.services ?? Layer.empty))
    )
    const adapter = Context.get(context, ModelAdapter.ModelAdapter)
    const ask = (request: Wire) => Effect.provide(adapter.request(request), context)
    /** Each call is the next turn. */
    const conversation = (opening: string, fields: object = { tools }) => {
      const messages: Array<Message.Message> = []
      return Effect.gen(function* () {
        messages.push(Message.user(messages.length === 0 ? opening : `Question ${messages.length}`))
        const response = yield* ask({ messages: [...messages], ...fields })
        messages.push(ModelResponse.toMessage(response))
        return response.usage
      })
    }
    const spent = Effect.provide(Ledger.entries, context)
    return { adapter, ask, conversation, bodies, spent, renewals: () => bodies.filter(isRenewal) }
  })
