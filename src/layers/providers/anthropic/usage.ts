import type { JsonObject } from "../../../schema/internal/json.js"
import { countOf, isPresent, objectOf } from "../../../schema/internal/wire.js"
import * as Usage from "../../../schema/Usage.js"
import type { Metering } from "../shared/reply/reply.js"

/** A stream reports running totals: each counter replaces the one before, and those left out stand. */
export const updateCounters = (counters: JsonObject, update: JsonObject): JsonObject => ({
  ...counters,
  ...Object.fromEntries(Object.entries(update).filter(([, value]) => isPresent(value)))
})

/** Anthropic's `input_tokens` leaves out what was read from the cache or written to it. */
export const readUsage = (counters: JsonObject): Metering | undefined => {
  const input = countOf(counters.input_tokens)
  const output = countOf(counters.output_tokens)
  const read = countOf(counters.cache_read_input_tokens)
  const byLifetime = objectOf(counters.cache_creation)
  const written5m = countOf(byLifetime.ephemeral_5m_input_tokens)
  const written1h = countOf(byLifetime.ephemeral_1h_input_tokens)
  const statedWrites = countOf(counters.cache_creation_input_tokens)
  const cacheReported = (read ?? statedWrites ?? written5m ?? written1h) !== undefined
  if (!isPresent(counters.input_tokens ?? counters.output_tokens) && !cacheReported) return undefined

  const written = statedWrites ?? (written5m ?? 0) + (written1h ?? 0)
  const usage = Usage.make({
    inputTokens: (input ?? 0) + written + (read ?? 0),
    cacheReadTokens: read,
    cacheWriteTokens: written,
    cacheWrite1hTokens: written1h,
    outputTokens: output,
    reasoningTokens: countOf(objectOf(counters.output_tokens_details).thinking_tokens)
  })
  return { usage, cacheReported }
}
