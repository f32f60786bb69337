// A server for the AI SDK's useChat, with stored chats and a monthly budget for each customer. It runs offline:
//   npx tsx examples/chat-server.ts
import { HttpRouter, HttpServer, HttpServerRequest, HttpServerResponse } from "@effect/platform"
import { NodeHttpServer, NodeKeyValueStore, NodeRuntime } from "@effect/platform-node"
import { Config, Effect, Layer, Schema } from "effect"
import { Agent, Budget, Provider, Simulator, SpendStore, Tool, UiStream } from "heddle"
import { createServer } from "node:http"
import { HANDBOOK, refundOrder } from "./shop.js"

const Order = Schema.Struct({ id: Schema.String })
const refund = Tool.make({ name: "refund_order", parameters: Order, needsApproval: true, run: refundOrder })
const agent = Agent.make({ instructions: HANDBOOK, tools: [refund], settings: { maxTokens: 1000 } })

// Put your own sign-in here.
const customers = new Map(Object.entries({ "Bearer demo-ada": "ada", "Bearer demo-bob": "bob" }))

const chat = Effect.gen(function* () {
  const { headers } = yield* HttpServerRequest.HttpServerRequest
  const customer = customers.get(headers.authorization ?? "")
  if (customer === undefined) return HttpServerResponse.text("Please sign in.", { status: 401 })
  return yield* UiStream.serve(agent, { protocol: "aiSdk", user: customer, metadata: { customer } })
})

const replies: Simulator.Responder = ({ text, toolResults }) =>
  toolResults.length === 0 && /refund/i.test(text)
    ? { toolCalls: [{ name: "refund_order", arguments: { id: "7" } }] }
    : undefined

export const Server = Layer.unwrapEffect(
  Effect.gen(function* () {
    const port = yield* Config.withDefault(Config.integer("PORT"), 3000)
    const folder = yield* Config.withDefault(Config.string("CHAT_DATA"), "chat-data")
    const usd = yield* Config.withDefault(Config.number("MONTHLY_USD"), 5)
    return HttpRouter.empty.pipe(
      HttpRouter.all("/api/chat", chat),
      HttpServer.serve(),
      HttpServer.withLogAddress,
      Layer.provide(Budget.layer({ usd, per: "month", account: ({ metadata }) => metadata?.customer as string })),
      Layer.provide(Provider.layer("anthropic/claude-sonnet-5-6")),
      // Without the simulator, the requests go to Anthropic.
      Layer.provide([Simulator.layer({ replies }), SpendStore.layerSqlite(`${folder}/spend.db`)]),
      Layer.provide(NodeKeyValueStore.layerFileSystem(folder)),
      Layer.provideMerge(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port }))
    )
  })
)

if (process.argv[1] === import.meta.filename) NodeRuntime.runMain(Layer.launch(Server))
