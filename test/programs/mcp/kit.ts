import { Server } from "@modelcontextprotocol/sdk/server/index.js"
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js"
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js"
import { CallToolRequestSchema, type CallToolResult, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js"
import { Effect } from "effect"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { vi } from "vitest"
import { Part, type Tool, type Toolset } from "../../../src/index.js"

export const tool = (name: string, inputSchema: unknown = { type: "object" }) => ({ name, inputSchema })

export const text = (text: string) => ({ type: "text" as const, text })

export const eventually = (check: () => unknown) =>
  Effect.promise(() => vi.waitFor(check, { timeout: 20_000, interval: 10 }))

/** A run's view of a toolset. */
export const opened = (toolset: Toolset.Toolset) =>
  Effect.map(toolset.open, (open) => ({
    tools: open.tools,
    names: Effect.map(open.tools, (tools) => tools.map(({ name }) => name)),
    call: (name: string, args: Part.ToolCall["arguments"] = {}) =>
      open.call(Part.toolCall({ id: "1", name, arguments: args }), {} as Tool.Call)
  }))

export const listen = (listener: RequestListener) =>
  Effect.gen(function* () {
    const http = createServer(listener).listen(0, "127.0.0.1")
    const stop = () => http.close().closeAllConnections()
    yield* Effect.addFinalizer(() => Effect.sync(stop))
    yield* Effect.promise(() => once(http, "listening"))
    const host = `127.0.0.1:${(http.address() as AddressInfo).port}`
    return { host, url: `http://${host}/mcp`, stop }
  })

interface Behaviour {
  list: (cursor: string | undefined) => { tools: Array<object>; nextCursor?: string }
  call: (
    name: string,
    extra: { args: unknown; signal: AbortSignal; toolsChanged: () => Promise<void> }
  ) => CallToolResult | Promise<CallToolResult>
  /** Answers a request in the server's place, if it returns anything. */
  intercept: (request: IncomingMessage, response: ServerResponse) => unknown
}

/** A server of the official SDK on loopback. A test may change its `behaviour` as it goes. */
export const httpServer = (given: Partial<Behaviour> = {}) =>
  Effect.gen(function* () {
    const behaviour: Behaviour = {
      list: () => ({ tools: [tool("read"), tool("write")] }),
      call: (name) => ({ content: [text(`ran ${name}`)] }),
      intercept: () => undefined,
      ...given
    }
    const sessions = new Map<string, StreamableHTTPServerTransport>()
    const calls: Array<string> = []
    const requests: Array<IncomingMessage> = []

    const newSession = async () => {
      const server = new Server({ name: "test", version: "1" }, { capabilities: { tools: { listChanged: true } } })
      server.setRequestHandler(ListToolsRequestSchema, ({ params }) => behaviour.list(params?.cursor))
      server.setRequestHandler(
        CallToolRequestSchema,
        ({ params: { name, arguments: args } }, { signal, sendNotification }) => {
          calls.push(name)
          const toolsChanged = () => sendNotification({ method: "notifications/tools/list_changed" })
          return behaviour.call(name, { args, signal, toolsChanged })
        }
      )
      const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, transport),
        onsessionclosed: (id) => void sessions.delete(id)
      })
      await server.connect(transport as Transport)
      return transport
    }

    const address = yield* listen(async (request, response) => {
      requests.push(request)
      if (behaviour.intercept(request, response)) return
      const id = request.headers["mcp-session-id"] as string | undefined
      const transport = id === undefined ? await newSession() : sessions.get(id)
      await (transport?.handleRequest(request, response) ?? response.writeHead(404).end())
    })
    return { ...address, behaviour, sessions, calls, requests }
  })
