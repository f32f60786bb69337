import { Effect, Either, Layer, ManagedRuntime, Stream } from "effect"
import {
  Agent,
  Mcp,
  ModelAdapter,
  ModelResponse,
  OutputPolicy,
  Provider,
  SpendStore,
  Tool,
  UndiciHttpClient
} from "heddle"
import { model, options, Text, unreachable, ValibotText, type Way } from "./way.js"

const layerOf = (options: Provider.Options) => Layer.provide(Provider.layer(model, options), UndiciHttpClient.layer)

const runtime = ManagedRuntime.make(layerOf(options))

const run = async <A>(effect: Effect.Effect<A, unknown, ModelAdapter.ModelAdapter>, signal?: AbortSignal) =>
  Either.getOrThrowWith(await runtime.runPromise(Effect.either(effect), { signal }), (error) => error)

const shout = Tool.make({ name: "shout", parameters: Text, run: ({ text }) => Effect.succeed(text.toUpperCase()) })

export const way: Way = {
  request: (prompt, signal) => run(Effect.map(ModelAdapter.request(prompt), ModelResponse.text), signal),
  stream: (prompt, onText, signal) =>
    run(
      Stream.runForEach(ModelAdapter.stream(prompt), (event) =>
        Effect.sync(() => event.type === "partDelta" && onText(event.delta.text))
      ),
      signal
    ),
  agent: async (prompt) =>
    (await run(Agent.run(Agent.make({ tools: [shout], output: OutputPolicy.typed(Text) }), prompt))).output,
  unreachable: () => run(Effect.provide(ModelAdapter.request("Hi"), layerOf(unreachable))),
  lacking: [
    () => run(Agent.run(Agent.make({ output: OutputPolicy.typed(ValibotText) }), "Hi")),
    () => run(Layer.launch(SpendStore.layerRedis({ url: unreachable.baseUrl.replace("http", "redis") }))),
    () => run(Layer.launch(SpendStore.layerPostgres({ url: unreachable.baseUrl.replace("http", "postgres") }))),
    () => run(Effect.scoped(Mcp.http({ url: unreachable.baseUrl })))
  ]
}
