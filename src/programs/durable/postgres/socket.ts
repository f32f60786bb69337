import { Socket } from "node:net"

/** Less than a call's own deadline, so that the next call does not get the same connection. */
const SILENCE_SECONDS = 8

/**
 * A socket that destroys itself when nothing passes either way, which gives every query a deadline. After a failover
 * the old connections are silent and not closed, and the pool takes back one whose query was merely given up.
 */
export const makeSocket = (): Socket => {
  const socket = new Socket().setKeepAlive(true, 5_000)
  return socket.setTimeout(SILENCE_SECONDS * 1000, () =>
    socket.destroy(new Error(`the connection was silent for ${SILENCE_SECONDS} seconds`))
  )
}
