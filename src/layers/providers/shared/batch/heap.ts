// V8 lets a busy heap grow to four times what is alive, so a long job's garbage would take hundreds of megabytes.
import { getHeapSpaceStatistics } from "node:v8"
import { MIB } from "../../../http/body.js"

/** V8 starts a collection in the background once this much has been allocated outside its heap. */
const PRESSURE_BYTES = 65 * MIB

const LEAST_GROWTH_BYTES = 32 * MIB

/** Nothing is written to the buffer, so it takes no memory. An app's bundler would drop an unused `new ArrayBuffer`. */
export const askForCollection = (): void => void Buffer.allocUnsafeSlow(PRESSURE_BYTES)

let smallest = Infinity

/** Call it every few hundred items. It asks for a collection whenever the heap has grown by half. */
export const keepHeapSmall = (): void => {
  const used = getHeapSpaceStatistics().find(({ space_name }) => space_name === "old_space")?.space_used_size ?? 0
  smallest = Math.min(smallest, used)
  if (used < smallest + Math.max(LEAST_GROWTH_BYTES, smallest / 2)) return
  smallest = used
  askForCollection()
}
