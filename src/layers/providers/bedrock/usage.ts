import type { JsonObject } from "../../../schema/internal/json.js"
import { countOf, isPresent, objectsOf } from "../../../schema/internal/wire.js"
import * as Usage from "../../../schema/Usage.js"
import type { Metering } from "../shared/reply/reply.js"

/** Bedrock's `inputTokens` leaves out what was read from the cache or written to it. */
export const readUsage = (counters: JsonObject): Metering | undefined => {
  if (!isPresent(counters.inputTokens ?? counters.outputTokens)) return undefined
  const read = countOf(counters.cacheReadInputTokens)
  const written = countOf(counters.cacheWriteInputTokens)
  const usage = Usage.make({
    inputTokens: (countOf(counters.inputTokens) ?? 0) + (read ?? 0) + (written ?? 0),
    cacheReadTokens: read,
    cacheWriteTokens: written,
    cacheWrite1hTokens: countOf(objectsOf(counters.cacheDetails).find(({ ttl }) => ttl === "1h")?.inputTokens),
    outputTokens: countOf(counters.outputTokens),
    totalTokens: countOf(counters.totalTokens)
  })
  return { usage, cacheReported: (read ?? written) !== undefined }
}
