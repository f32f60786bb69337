import { sha256 } from "../../../../schema/internal/digest.js"
import { isObject, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, objectOf } from "../../../../schema/internal/wire.js"
import type { CacheLayout, CacheRules, Point, Prompt, UserTurn } from "../protocol.js"
import { isBlank } from "../request/content.js"
import type { Report } from "../request/report.js"

export const breakpoint = ({ ttl }: Point): JsonObject => ({ prompt_cache_breakpoint: { mode: "explicit", ttl } })

const LIFETIMES = ["30m", "12h"]

/**
 * A cache hit is certain only at one of the request's breakpoints, so placement assumes no look-back. Unless the mode
 * is explicit, the provider's own point on the newest message takes one of the four writes.
 */
export const breakpointLayout = ({ providerName, profile, settings }: Prompt, instructions?: false): CacheLayout => {
  // Codex is not known to take breakpoints, and caches without them.
  if (providerName === "codex") return { slots: 0 }
  const typed = profile.protocol === "openai-chat" ? settings.openAiChat : settings.openAiResponses
  const raw = settings.extraBody?.prompt_cache_options
  const { mode } = objectOf(raw === undefined ? typed?.promptCacheOptions : raw)
  const conversation = mode === "explicit" ? undefined : true
  return { lookBack: 0, keepsOldPoints: true, options: { instructions, conversation } }
}

/**
 * The text of content that can go as a plain string. Automatic points come and go, and a message has to keep its form
 * when they do.
 */
export const plainText = (parts: UserTurn["parts"], { automaticPoints }: Prompt): string | undefined => {
  const [first] = parts
  if (parts.length !== 1 || first?.type !== "text" || first.cachePoint !== undefined) return undefined
  return automaticPoints === undefined || isBlank(first) ? first.text : undefined
}

export const checkBreakpoint: NonNullable<CacheRules["check"]> = ({ ttl, position }, previous, report) => {
  if (previous === undefined) {
    report.reject(
      "cachePointFirst",
      `The cache point at ${position} has nothing before it in its message. Put it after the content to cache.`
    )
  } else if (ttl !== undefined && !LIFETIMES.includes(ttl)) {
    report.reject(
      "perPointTtl",
      `The cache point at ${position} has a ttl that this model does not take. Use "30m" or "12h", or cachePoint() without one.`
    )
  }
}

const nonBlank = (value: Json | undefined): string | undefined =>
  (typeof value === "string" && value.trim()) || undefined

export const DERIVED_KEY_PREFIX = "hd_"

/** At most 64 characters. A hash, unlike a cut, keeps long ids with a common beginning apart. */
const deriveKey = (sessionId: string): string =>
  DERIVED_KEY_PREFIX + (/^[\w.-]{1,61}$/.test(sessionId) ? sessionId : sha256(sessionId).slice(0, 61))

/** `null` in an `extraBody` removes a field and keeps it from being filled in. */
const orFill = (value: Json | undefined, fill: string | undefined): Json | undefined =>
  value === null ? undefined : (value ?? fill)

/** Other fields, such as `prewarm`, are left for the provider to check. */
const areValid = (options: Json, lifetimes: ReadonlyArray<Json>): boolean =>
  isObject(options) &&
  lifetimes.includes(options.ttl ?? "30m") &&
  (options.mode === "explicit" || (options.mode ?? "implicit") === "implicit")

/** Fills in the cache key and retention where no layer set them, and rejects options that the model does not take. */
export const finishCacheFields = (body: JsonObject, prompt: Prompt, report: Report): JsonObject => {
  const { profile, modelName, metadata = {} } = prompt
  const sessionId = profile.derivesCacheKey === true ? nonBlank(prompt.context?.sessionId) : undefined
  const key = orFill(
    body.prompt_cache_key,
    nonBlank(metadata["heddle.prompt_cache_key"]) ?? (sessionId && deriveKey(sessionId))
  )
  let retention = orFill(body.prompt_cache_retention, nonBlank(metadata["heddle.prompt_cache_retention"]))
  const options = body.prompt_cache_options ?? undefined
  const lifetimes = profile.protocol === "openai-chat" ? ["30m"] : LIFETIMES

  if (isPresent(options) && profile.cacheBreakpoints !== true) {
    report.reject(
      "cacheOptionsUnsupported",
      `${modelName} does not take prompt_cache_options. Leave promptCacheOptions out for this model.`
    )
  } else if (isPresent(options) && !areValid(options, lifetimes)) {
    report.reject(
      "invalidCacheOptions",
      'prompt_cache_options is not valid. Its mode must be "implicit" or "explicit", and its ttl "30m" or, on Responses, "12h".'
    )
  }
  if (isPresent(retention) && profile.supportsCacheRetention === false) {
    report.settingDropped("promptCacheRetention", `${modelName} refuses it`)
    retention = undefined
  }
  return { ...body, prompt_cache_key: key, prompt_cache_retention: retention, prompt_cache_options: options }
}
