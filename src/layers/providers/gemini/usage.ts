import type { JsonObject } from "../../../schema/internal/json.js"
import { countOf, isPresent, objectsOf } from "../../../schema/internal/wire.js"
import * as Usage from "../../../schema/Usage.js"
import type { Metering } from "../shared/reply/reply.js"

/** Gemini counts thoughts apart from the answer, and what its own tools read apart from the prompt. */
export const readUsage = (counters: JsonObject): Metering | undefined => {
  // Vertex sends this object with every chunk, and counts only with the last.
  if (!isPresent(counters.promptTokenCount ?? counters.candidatesTokenCount ?? counters.totalTokenCount))
    return undefined
  const count = (name: string): number => countOf(counters[name]) ?? 0
  const images = objectsOf(counters.candidatesTokensDetails).find(({ modality }) => modality === "IMAGE")
  const usage = Usage.make({
    inputTokens: count("promptTokenCount") + count("toolUsePromptTokenCount"),
    cacheReadTokens: count("cachedContentTokenCount"),
    outputTokens: count("candidatesTokenCount") + count("thoughtsTokenCount"),
    reasoningTokens: count("thoughtsTokenCount"),
    imageOutputTokens: countOf(images?.tokenCount),
    totalTokens: count("totalTokenCount")
  })
  return { usage, cacheReported: countOf(counters.cachedContentTokenCount) !== undefined }
}
