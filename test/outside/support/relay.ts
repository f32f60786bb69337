import { Effect } from "effect"
import { once } from "node:events"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"

/** `closed` drops every connection, as a server that has stopped does. `silent` holds every byte, as a lost network does. */
export type Line = "open" | "closed" | "silent"

/** Stands before the loopback server of `target`, so that one test can lose a server that others go on using. */
export const relayTo = (target: string) =>
  Effect.gen(function* () {
    const url = new URL(target)
    const port = Number(url.port)
    const sockets = new Set<Socket>()
    let line: Line = "open"
    const follow = (socket: Socket) =>
      line === "closed" ? socket.destroy() : line === "silent" ? socket.pause() : socket.resume()
    const set = (next: Line) =>
      Effect.sync(() => {
        line = next
        sockets.forEach(follow)
      })
    const forward = (from: Socket, to: Socket) => {
      sockets.add(from.setNoDelay())
      from.on("data", (bytes) => to.write(bytes)).on("error", () => {})
      follow(from.on("close", () => (sockets.delete(from), to.destroy())))
    }
    const server = createServer((client) => {
      const upstream = connect(port, "127.0.0.1")
      forward(client, upstream)
      forward(upstream, client)
    })
    yield* Effect.acquireRelease(
      Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening")),
      () => Effect.andThen(set("closed"), () => void server.close())
    )
    url.port = String((server.address() as AddressInfo).port)
    return { url: url.href, set }
  })
