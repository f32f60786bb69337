import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { Host } from "./host.js"

const CLEAR_LINE = "\r\x1b[K"

/** Shows on a terminal how far `work` has read, once it has taken a while. `totalBytes` is 0 for a pipe. */
export const showingProgress = <A, E, R>(
  totalBytes: number,
  work: (onBytes: (count: number) => void) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R | Host> =>
  Effect.flatMap(Host, ({ stderr }) => {
    let bytes = 0
    const reading = work((count) => (bytes += count))
    if (!stderr.isTTY) return reading
    const show = Effect.sync(() => {
      const share = totalBytes > 0 ? ` (${Math.min(100, Math.floor((100 * bytes) / totalBytes))}%)` : ""
      stderr.write(`${CLEAR_LINE}Read ${Math.round(bytes / 1e6)} MB${share}`)
    })
    const showing = Effect.repeat(show, Schedule.spaced("250 millis")).pipe(
      Effect.ensuring(Effect.sync(() => stderr.write(CLEAR_LINE))),
      Effect.delay("500 millis"),
      Effect.zipRight(Effect.never)
    )
    return Effect.raceFirst(reading, showing)
  })
