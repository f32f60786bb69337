// The least that any gateway can do: it pipes bytes, and reads none of them.
import { Agent, createServer, request } from "node:http"

export const serve = (upstream) => {
  const agent = new Agent({ keepAlive: true })
  const relay = (incoming, outgoing) => {
    const options = { method: "POST", headers: incoming.headers, agent }
    const onReply = (reply) => reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers))
    incoming.pipe(request(`${upstream}/chat/completions`, options, onReply))
  }
  createServer({ keepAliveTimeout: 600_000 }, relay).listen()
}
