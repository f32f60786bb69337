import { HttpServer, HttpServerRequest, KeyValueStore } from "@effect/platform"
import { NodeHttpServer } from "@effect/platform-node"
import { Effect, Layer, Logger, ManagedRuntime, Schema, Stream } from "effect"
import { createServer } from "node:http"
import { onTestFinished } from "vitest"
import {
  Agent,
  FunctionModel,
  type ModelAdapter,
  type ModelRequest,
  ModelResponse,
  Part,
  Session,
  StreamEvent,
  Tool,
  UiStream
} from "../../../src/index.js"

/** As on some servers, every call has the same id. */
export const call = (name: string, args: Part.Json = {}) => Part.toolCall({ id: "call_0", name, arguments: args })

export type Reply = string | ModelResponse.ModelResponse["parts"] | Stream.Stream<StreamEvent.StreamEvent, unknown>

/** A model that gives these replies in order, and the requests that it got. */
export const scripted = (...replies: ReadonlyArray<Reply>) => {
  const requests: Array<ModelRequest.ModelRequest> = []
  const layer = FunctionModel.layerStream((request) => {
    const reply = replies[requests.push(request) - 1] ?? Stream.fail("The script has ended.")
    if (typeof reply !== "string" && Stream.StreamTypeId in reply) return reply
    return [StreamEvent.finalResult(ModelResponse.fromParts(typeof reply === "string" ? [Part.text(reply)] : reply))]
  })
  return { layer, requests }
}

const Order = Schema.Struct({ id: Schema.String })

/** `refunded` lists the refunds that were made. */
export const shop = (beforeRefund: Effect.Effect<unknown> = Effect.void) => {
  const refunded: Array<string> = []
  const refund = Tool.make({
    name: "refund",
    parameters: Order,
    needsApproval: true,
    run: ({ id }) => Effect.map(beforeRefund, () => (refunded.push(id), `Refunded ${id}`))
  })
  const find = Tool.make({
    name: "find",
    parameters: Order,
    run: ({ id }) => (id === "0" ? Effect.fail("SECRET table is missing") : Effect.succeed({ id }))
  })
  const tools = [refund, find]
  const clerk = Agent.asTool(Agent.make({ tools }), { name: "clerk" })
  const manager = Agent.asTool(Agent.make({ tools: [clerk] }), { name: "manager" })
  return { refunded, agent: Agent.make({ tools: [...tools, clerk, manager] }) }
}

export const newStore = () => Effect.runSync(Effect.provide(KeyValueStore.KeyValueStore, KeyValueStore.layerMemory))

/** Serves the agent on loopback until the test ends. The `authorization` header names the user. */
export const start = async (
  protocol: UiStream.ServeOptions["protocol"],
  agent: Agent.Agent<unknown>,
  model: Layer.Layer<ModelAdapter.ModelAdapter, unknown>,
  { store = newStore(), ...options }: Partial<UiStream.ServeOptions> & { store?: KeyValueStore.KeyValueStore } = {}
) => {
  const logs: Array<string> = []
  const app = Effect.flatMap(HttpServerRequest.HttpServerRequest, ({ headers }) =>
    UiStream.serve(agent, { protocol, user: headers.authorization!, ...options })
  )
  const node = createServer()
  const runtime = ManagedRuntime.make(
    HttpServer.serve(app).pipe(
      Layer.provideMerge(NodeHttpServer.layer(() => node, { host: "127.0.0.1", port: 0 })),
      Layer.provide(model),
      Layer.provideMerge(Layer.succeed(KeyValueStore.KeyValueStore, store)),
      Layer.provide(
        Logger.replace(
          Logger.defaultLogger,
          Logger.map(Logger.stringLogger, (line) => logs.push(line))
        )
      )
    )
  )
  onTestFinished(() => (node.closeAllConnections(), runtime.dispose()))
  const url = await runtime.runPromise(HttpServer.addressFormattedWith(Effect.succeed))
  return {
    url,
    logs,
    store,
    /** Settles when the next response has lost its connection, or ended. */
    nextClose: () => new Promise((resolve) => node.once("request", (_, response) => response.on("close", resolve))),
    load: async (user = "ada") =>
      (await (await fetch(`${url}?id=chat`, { headers: { authorization: user } })).json()) as never,
    post: async (body: unknown, user = "ada") => {
      const headers = { authorization: user, "content-type": "application/json" }
      const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })
      return { status: response.status, headers: response.headers, text: await response.text() }
    },
    history: () =>
      runtime.runPromise(Effect.flatMap(Session.stored(agent, UiStream.sessionId("ada", "chat")), (s) => s.history))
  }
}

export const textsOf = (messages: ModelRequest.ModelRequest["messages"]) =>
  messages.flatMap(({ parts }) => parts.flatMap((part) => (part.type === "text" ? part.text : [])))
