import { Effect } from "effect"
import { setImmediate } from "node:timers/promises"
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"

setFlagsFromString("--expose-gc")
const collectGarbage: () => void = runInNewContext("gc")

const count = (kind: string) => process.getActiveResourcesInfo().filter((name) => name === kind).length

/** Node lists only what keeps the process alive. The server's end of a connection does, even when the client's is idle. */
export const openSockets = () => count("TCPSocketWrap")

/** What the process holds. */
export const readGauges = Effect.promise(async () => {
  // What a finalizer lets go of is freed only by a later collection.
  for (let pass = 0; pass < 3; pass++) {
    await setImmediate()
    collectGarbage()
  }
  // Machine code grows for as long as the compiler finds work.
  const spaces = getHeapSpaceStatistics().filter(({ space_name }) => !space_name.startsWith("code"))
  const heap = spaces.reduce((sum, space) => sum + space.space_used_size, 0)
  return { heap, buffers: process.memoryUsage().external, sockets: openSockets(), timers: count("Timeout") }
})
