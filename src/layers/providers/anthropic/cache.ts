import type { JsonObject } from "../../../schema/internal/json.js"
import { isPresent, objectOf, textOf } from "../../../schema/internal/wire.js"
import type { ModelSettings } from "../../../schema/ModelSettings.js"
import type { Part } from "../../../schema/Part.js"
import { cacheControl, fitCacheLayout, originOf } from "../shared/claude/cache.js"
import type { CacheRules, Point, Protocol } from "../shared/protocol.js"

const holds = ({ type }: Part): boolean => type !== "thinking" && type !== "opaque"

const topLevelPoint = ({ anthropicCache, extraBody }: ModelSettings): boolean | string | undefined => {
  const raw = extraBody?.cache_control
  return raw === undefined ? anthropicCache : raw !== null && (textOf(objectOf(raw).ttl) ?? true)
}

export const cacheRules: CacheRules = {
  holds,
  layout: ({ settings }) => ({
    marksTools: true,
    options: {
      tools: settings.anthropicCacheToolDefinitions,
      instructions: settings.anthropicCacheInstructions,
      conversation: topLevelPoint(settings) || settings.anthropicCacheMessages
    }
  }),
  check: ({ position }, previous, report) => {
    if (previous === undefined) {
      report.reject(
        "cachePointFirst",
        `The cache point at ${position} has nothing before it in its message. Put it after the content to cache; for instructions and tools, set anthropicCacheInstructions or anthropicCacheToolDefinitions.`
      )
    } else if (!holds(previous)) {
      report.reject(
        "cachePointTarget",
        `The cache point at ${position} follows a ${previous.type} part, which cannot hold one. Put it after text, a file, a tool call or a tool result.`
      )
    }
  }
}

export const CACHE_OPTIONS = [
  "anthropicCache",
  "anthropicCacheInstructions",
  "anthropicCacheToolDefinitions",
  "anthropicCacheMessages"
] as const

export const pointOf = (settings: ModelSettings, name: (typeof CACHE_OPTIONS)[number]): Point | undefined => {
  const option = settings[name]
  return option ? { ttl: option === true ? undefined : option, position: `settings.${name}` } : undefined
}

export const markFor = (point: Point | undefined): JsonObject | undefined =>
  point && cacheControl({ ...point, ttl: point.ttl ?? "5m" })

/** Marks the block at `at`, unless it has a point of its own. */
export const markBlock = (
  blocks: ReadonlyArray<JsonObject>,
  at: number,
  point: Point | undefined
): ReadonlyArray<JsonObject> => {
  const block = blocks[at]
  return point === undefined || block === undefined
    ? blocks
    : blocks.with(at, { ...block, cache_control: block.cache_control ?? markFor(point) })
}

export const checkCacheLayout: Protocol["finishBody"] = (body, { settings }, report) => {
  if (isPresent(body.cache_control) && settings.anthropicCacheMessages) {
    report.reject(
      "cacheModeConflict",
      `Automatic caching (${originOf(body.cache_control) ?? "extraBody.cache_control"}) and settings.anthropicCacheMessages both mark the end of the conversation. Switch one of them off; the Anthropic presets turn anthropicCacheMessages on.`
    )
  }
  return fitCacheLayout(body, report)
}
