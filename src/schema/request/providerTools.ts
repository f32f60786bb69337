import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { matching } from "../internal/decodeInput.js"

const Count = Schema.Int.pipe(Schema.positive({ description: "a whole number, 1 or more" }))

const Domain = matching(/^[^\s:/,;]+(\/[^\s:]*)?$/, "a domain such as example.com, without https://")

const limits = {
  /** The most calls in one request. */
  maxUses: optional(Count),
  // Providers take an empty list for no limit at all.
  allowedDomains: optional(
    Schema.Array(Domain).pipe(Schema.minItems(1, { description: "a list of one domain or more" }))
  ),
  blockedDomains: optional(Schema.Array(Domain))
}

export const WebSearch = Schema.Struct({
  type: Schema.Literal("webSearch"),
  ...limits,
  /** Roughly where the user is. */
  location: optional(
    Schema.Struct({
      city: optional(Schema.String),
      region: optional(Schema.String),
      country: optional(matching(/^[A-Z]{2}$/, "a country's code of two capitals, such as FR")),
      timezone: optional(Schema.String)
    })
  )
})

export const WebFetch = Schema.Struct({
  type: Schema.Literal("webFetch"),
  ...limits,
  /** A longer page is cut. */
  maxContentTokens: optional(Count)
})

/** Which of a provider's tools is meant, and its options. */
export const ProviderToolConfig = Schema.Union(
  WebSearch,
  WebFetch,
  Schema.Struct({ type: Schema.Literal("codeExecution") }),
  Schema.Struct({ type: Schema.Literal("toolSearch") })
)
export type ProviderToolConfig = typeof ProviderToolConfig.Type

export type ProviderToolName = ProviderToolConfig["type"]

export type OptionsOf<Name extends ProviderToolName> = Omit<Extract<ProviderToolConfig, { type: Name }>, "type">

/** The options of all the tools together. */
export type ProviderToolOptions = OptionsOf<"webSearch"> & OptionsOf<"webFetch">
