import { once } from "node:events"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"

/** Stands between a process and the database at `url`, on a loopback port. */
export const openProxy = async (url: string) => {
  const pairs: Array<readonly [Socket, Socket]> = []
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect(Number(new URL(url).port), "127.0.0.1")
    for (const socket of [near, far]) socket.on("error", () => {})
    near.pipe(far).pipe(near)
    pairs.push([near, far])
  }).listen(0, "127.0.0.1")
  await once(server, "listening")

  return {
    url: url.replace(/:\d+\//, `:${(server.address() as AddressInfo).port}/`),
    /** As in a failover: the connections so far stay open and say nothing more, and new ones work. */
    silence: () => {
      for (const [near, far] of pairs) {
        near.unpipe(far)
        far.unpipe(near).destroy()
      }
    },
    close: () => {
      server.close()
      for (const socket of pairs.flat()) socket.destroy()
    }
  }
}
