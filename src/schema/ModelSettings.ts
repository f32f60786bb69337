import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { headerMapOf, HeaderValue, mergeHeaders } from "./internal/headers.js"
import { JsonObject, overlayDefined } from "./internal/json.js"

/** Any string, with the usual values offered by the editor. */
const oneOfOrOther = <const Known extends string>(): Schema.Schema<Known | (string & {})> => Schema.String

/** How much the model reasons before it answers. */
export const Thinking = Schema.Struct({
  effort: optional(oneOfOrOther<"off" | "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max">()),
  /** `adaptive`, `enabled` or `disabled` on Anthropic; `pro` on Responses. */
  mode: optional(oneOfOrOther<"adaptive" | "enabled" | "disabled" | "pro">()),
  budgetTokens: optional(Schema.NonNegativeInt),
  includeThoughts: optional(Schema.Boolean),
  /** How much of the reasoning Responses summarises. */
  summary: optional(oneOfOrOther<"auto" | "concise" | "detailed">())
})
export interface Thinking extends Schema.Schema.Type<typeof Thinking> {}

/** `true` means five minutes. */
const CacheOption = optional(Schema.Literal(true, false, "5m", "1h"))

const openAiFields = {
  promptCacheKey: optional(Schema.String),
  promptCacheRetention: optional(Schema.String),
  promptCacheOptions: optional(
    Schema.Struct({
      mode: optional(Schema.Literal("implicit", "explicit")),
      ttl: optional(Schema.Literal("30m", "12h"))
    })
  ),
  store: optional(Schema.Boolean),
  user: optional(Schema.String)
}

/** How a model should answer. A setting that the model cannot take is left out, with a diagnostic. */
export const ModelSettings = Schema.Struct({
  maxTokens: optional(Schema.NonNegativeInt),
  temperature: optional(Schema.Finite),
  topP: optional(Schema.Finite),
  topK: optional(Schema.NonNegativeInt),
  seed: optional(Schema.Int),
  presencePenalty: optional(Schema.Finite),
  frequencyPenalty: optional(Schema.Finite),
  logitBias: optional(Schema.Record({ key: Schema.String, value: Schema.Finite })),
  /** Where the model takes none, heddle cuts the text itself. */
  stopSequences: optional(Schema.Array(Schema.String)),
  serviceTier: optional(Schema.Literal("auto", "default", "flex", "priority")),
  parallelToolCalls: optional(Schema.Boolean),
  /** A tool's name forces that tool, and a list of names forces one of them. */
  toolChoice: optional(Schema.Union(oneOfOrOther<"auto" | "none" | "required">(), Schema.Array(Schema.String))),
  /** A tool that cannot be forced fails the request, in place of leaving the choice to the model. */
  strictToolChoice: optional(Schema.Boolean),
  thinking: optional(Thinking),
  /** `auto` places cache points for the target model, around the caller's own. `off` undoes an `auto` beneath it. */
  cache: optional(Schema.Literal("auto", "off")),
  /** Puts a cache point after the static instructions, on any model that takes points. */
  cacheInstructions: CacheOption,
  /** Top-level fields for the provider's request body. Its tools join the request's; other fields replace heddle's. */
  extraBody: optional(JsonObject),
  extraHeaders: optional(headerMapOf(HeaderValue)),
  /** The longest wait of one attempt for its reply, or for a stream's first event. It then fails as a `timeout`. */
  firstEventTimeoutMillis: optional(Schema.Positive),
  /** Lifts that limit for a stream whose provider is still sending pings. The layer's `idleTimeout` stays. */
  waitWhilePinged: optional(Schema.Boolean),
  openAiChat: optional(Schema.Struct(openAiFields)),
  openAiResponses: optional(
    Schema.Struct({
      ...openAiFields,
      truncation: optional(Schema.Literal("auto", "disabled")),
      textVerbosity: optional(Schema.Literal("low", "medium", "high")),
      include: optional(Schema.Array(Schema.String))
    })
  ),
  /** Lets Anthropic place a cache point at the end of each request. */
  anthropicCache: CacheOption,
  /** Puts a cache point after the static instructions. */
  anthropicCacheInstructions: CacheOption,
  /** Puts a cache point after the last tool. */
  anthropicCacheToolDefinitions: CacheOption,
  /** Puts a cache point on the last block of the conversation that can hold one. */
  anthropicCacheMessages: CacheOption,
  anthropicBetas: optional(Schema.Array(HeaderValue)),
  google: optional(
    Schema.Struct({
      /** The resource name of a cache that you made, as in `cachedContents/abc123`. */
      cachedContent: optional(Schema.NonEmptyString),
      /** Resumes a reply that ended in `CONTINUATION`. It is in that reply's `metadata.provider`. */
      continuationToken: optional(Schema.NonEmptyString),
      /** Further fields for Gemini's `generationConfig`, such as `imageConfig`, beside those that heddle writes. */
      generationConfig: optional(JsonObject)
    })
  ),
  /** Puts a cache point after the static instructions. `true` leaves the lifetime to Bedrock. */
  bedrockCacheInstructions: CacheOption,
  /** Puts a cache point after the last tool. */
  bedrockCacheToolDefinitions: CacheOption
})
export interface ModelSettings extends Schema.Schema.Type<typeof ModelSettings> {}

type Combiners = {
  readonly [Key in keyof ModelSettings]: (
    a: NonNullable<ModelSettings[Key]>,
    b: NonNullable<ModelSettings[Key]>
  ) => ModelSettings[Key]
}

const combiners: Combiners = {
  extraBody: overlayDefined,
  logitBias: overlayDefined,
  openAiChat: overlayDefined,
  openAiResponses: overlayDefined,
  google: overlayDefined,
  extraHeaders: mergeHeaders,
  anthropicBetas: (a, b) => [...new Set([...a, ...b])]
}

/**
 * Lays `overlay` over `base`: what it defines wins. `thinking` is replaced as one value; the maps and the vendors'
 * blocks merge key by key; betas add up.
 */
export const merge = (base: ModelSettings = {}, overlay: ModelSettings = {}): ModelSettings => {
  const merged: Record<string, unknown> = overlayDefined(base, overlay)
  for (const key of Object.keys(base) as Array<keyof ModelSettings>) {
    const [a, b] = [base[key], overlay[key]]
    if (a !== undefined && b !== undefined && Object.hasOwn(combiners, key))
      merged[key] = combiners[key]!(a as never, b as never)
  }
  return merged
}
