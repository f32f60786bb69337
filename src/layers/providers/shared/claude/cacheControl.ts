import type { Json, JsonObject } from "../../../../schema/internal/json.js"
import { objectOf } from "../../../../schema/internal/wire.js"
import type { Point } from "../protocol.js"

const CACHEABLE_BLOCKS: ReadonlySet<unknown> = new Set([
  ...["text", "image", "document", "tool_use", "tool_result"],
  // Chat Completions has its own names for images and documents.
  ...["image_url", "file"]
])

export const isCacheable = (block: JsonObject): boolean => CACHEABLE_BLOCKS.has(block.type)

/** Messages are merged and moved on the way, so a place in the body would tell the caller little. */
const origins = new WeakMap<JsonObject, string>()

/** Where the caller asked for a mark. One from `extraBody` has no origin. */
export const originOf = (mark: Json | undefined): string | undefined => origins.get(objectOf(mark))

/** The value of a `cache_control` field. */
export const cacheControl = ({ ttl, position }: Point): JsonObject => {
  const mark = { type: "ephemeral", ttl }
  origins.set(mark, position)
  return mark
}
