// The least that a gateway can do: it parses a request to find its model, sends the same bytes on, and pipes the reply.
import { Agent, createServer, request } from "node:http"

export const serve = (upstream) => {
  const agent = new Agent({ keepAlive: true })
  const relay = (incoming, outgoing) => {
    const chunks = []
    const onReply = (reply) => reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers))
    const onEnd = () => {
      const body = Buffer.concat(chunks)
      if (JSON.parse(body).model === undefined) return outgoing.writeHead(400).end()
      request(upstream + incoming.url, { method: "POST", headers: incoming.headers, agent }, onReply).end(body)
    }
    incoming.on("data", (chunk) => chunks.push(chunk)).on("end", onEnd)
  }
  createServer({ keepAliveTimeout: 600_000 }, relay).listen()
}
