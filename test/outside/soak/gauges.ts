import { Effect } from "effect"
import { setImmediate, setTimeout } from "node:timers/promises"
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8"
import { runInNewContext } from "node:vm"

/** A shorter run still finds leaked sockets, timers and reservations, but only large heap leaks. */
export const REQUESTS = Number(process.env.SOAK_REQUESTS ?? 100_000)

/** Over 80,000 requests this is 26 bytes each, which is less than one closure. */
export const MEMORY_SLACK = 2 * 2 ** 20

setFlagsFromString("--expose-gc")
const collectGarbage: () => void = runInNewContext("gc")

const count = (kind: string) => process.getActiveResourcesInfo().filter((name) => name === kind).length

/** Node lists only what keeps the process alive. The server's end of a connection does, even when the client's is idle. */
const openSockets = () => count("TCPSocketWrap")

/** Waits in real time, and gives up after half a minute. The test's assertions then tell what is wrong. */
export const untilTrue = (holds: () => boolean) =>
  Effect.promise(async () => {
    for (const until = performance.now() + 30_000; !holds() && performance.now() < until;) await setTimeout(10)
  })

/** Idle connections close by themselves within seconds. */
export const atRest = (sockets: number) => untilTrue(() => openSockets() <= sockets)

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
