// Claude's rules on cache points, which hold at Anthropic and for every model on Bedrock.
import type { Json } from "../../../../schema/internal/json.js"
import type { Report } from "../request/report.js"

const SLOTS = 4

/** A cache point in a final body. */
export interface Slot {
  /** As in `messages[2].content[1]`. */
  readonly position: string
  readonly ttl: Json
}

/** How many of the oldest message points have to go. The `fixed` ones always stay. */
export const countOverLimit = (
  host: string,
  fixed: ReadonlyArray<Slot>,
  inMessages: ReadonlyArray<Slot>,
  report: Report
): number => {
  const free = SLOTS - fixed.length
  if (free < 0) {
    report.reject(
      "tooManyCachePoints",
      `${host} takes ${SLOTS} cache points, and there are ${fixed.length} outside the messages: ${fixed.map(({ position }) => position).join(", ")}. Remove ${-free} of them.`
    )
  }
  const dropped = inMessages.slice(0, Math.max(0, inMessages.length - free))
  for (const { position } of dropped)
    report.cachePointDropped("limit", position, `${host} takes ${SLOTS}, and newer ones win`)
  return dropped.length
}

export const checkLifetimeOrder = (host: string, ordered: ReadonlyArray<Slot>, report: Report): void => {
  const short = ordered.findIndex(({ ttl }) => ttl === "5m")
  const late = short < 0 ? undefined : ordered.slice(short).find(({ ttl }) => ttl === "1h")
  if (late === undefined) return
  report.reject(
    "cacheTtlOrder",
    `The 1h cache point at ${late.position} comes after the 5m point at ${ordered[short]!.position}, and ${host} takes longer lifetimes first (tools, system, messages). Make the earlier point "1h" or the later one "5m".`
  )
}
