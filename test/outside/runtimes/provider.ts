// An Anthropic server on loopback. A prompt's first word says how it behaves, and the whole prompt names the call.
import { EventEmitter, once } from "node:events"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"
import { anthropic, sseText, textFrames } from "../../support/provider.js"

interface Block {
  readonly type: string
  readonly text?: string
  readonly content?: string | ReadonlyArray<Block>
}

interface Body {
  readonly stream?: boolean
  readonly tools?: ReadonlyArray<{ readonly name: string }>
  readonly messages: ReadonlyArray<{ readonly content: string | ReadonlyArray<Block> }>
}

const textOf = (content: Block["content"] = ""): string =>
  typeof content === "string" ? content : content.map((block) => block.text ?? textOf(block.content)).join("")

const callTool = (response: ServerResponse, name: string, input: object) =>
  response.end(
    JSON.stringify({
      ...anthropic.body(),
      content: [{ type: "tool_use", id: `toolu_${name}`, name, input }],
      stop_reason: "tool_use"
    })
  )

/** Calls the first tool, and then gives its result as the output. */
const actAsAgent = (response: ServerResponse, { tools = [], messages }: Body) => {
  const text = textOf(messages.at(-1)!.content)
  if (messages.length === 1) return callTool(response, "shout", { text })
  const output = tools.find(({ name }) => name !== "shout")
  return output
    ? callTool(response, output.name, { text })
    : response.end(JSON.stringify(anthropic.body(JSON.stringify({ text }))))
}

export const startProvider = async () => {
  const events = new EventEmitter().setMaxListeners(0)
  const past = new Set<string>()
  const announce = (event: string) => void (past.add(event), events.emit(event))
  const until = async (event: string) => void (past.has(event) || (await once(events, event)))

  const answer = async (request: IncomingMessage, response: ServerResponse) => {
    const body = (await json(request)) as Body
    const prompt = textOf(body.messages[0]!.content)
    const [behaviour] = prompt.split(" ")
    const frames = textFrames(anthropic, "Echo: ", prompt)
    const begun = body.stream ? anthropic.opening.length + 1 : 0
    // A repeat is answered, so a runtime that sends a cut request again unasked, and pays twice, fails the check.
    const isRepeated = past.has(`asked ${prompt}`)
    response.once("close", () => announce(`closed ${prompt}`))
    response.setHeader("content-type", body.stream ? "text/event-stream" : "application/json")
    if (body.stream) await new Promise((sent) => response.write(sseText(frames.slice(0, begun)), sent))
    announce(`asked ${prompt}`)
    if (behaviour === "hold" || behaviour === "cut") await until(`release ${prompt}`)
    if (behaviour === "cut" && !isRepeated) return response.destroy()
    if (behaviour === "redirect") return response.writeHead(307, { location: "/elsewhere" }).end()
    if (behaviour === "agent") return actAsAgent(response, body)
    response.end(body.stream ? sseText(frames.slice(begun)) : JSON.stringify(anthropic.body(`Echo: ${prompt}`)))
  }

  // A program in another runtime follows its calls with GET /until/EVENT and GET /announce/EVENT.
  const server = createServer((request, response) => {
    const [, action, event = ""] = decodeURIComponent(request.url!).split("/")
    if (action === "until") void until(event).then(() => response.end())
    else if (action === "announce") response.end(announce(event))
    else void answer(request, response)
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return { url, until, announce, stop: () => server.close().closeAllConnections() }
}

export type Provider = Awaited<ReturnType<typeof startProvider>>
