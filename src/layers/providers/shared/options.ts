import type * as Duration from "effect/Duration"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { checker } from "../../../schema/internal/decodeInput.js"
import { headerMapOf, HeaderValue, secret } from "../../../schema/internal/headers.js"
import { JsonObject } from "../../../schema/internal/json.js"
import { PositiveDuration } from "../../../schema/internal/time.js"
import { Capabilities, type ModelProfile, Protocol } from "../../../schema/ModelProfile.js"
import { ModelSettings } from "../../../schema/ModelSettings.js"

/** What every provider layer takes. */
export interface Options {
  /** The provider's own name for the model. */
  readonly model: string
  /**
   * By default the vendor's usual variable, read through `Config`. For a `baseUrl` on another host, that holds only if
   * the vendor is named. A local server needs none.
   */
  readonly apiKey?: string | Redacted.Redacted | undefined
  /** As in the vendor's own SDK: the endpoint's path is added to it. */
  readonly baseUrl?: string | undefined
  readonly headers?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
  /** Top-level fields for every request body. Those of the settings and of the request win over them. */
  readonly extraBody?: JsonObject | undefined
  /** Default settings, under those of each request. */
  readonly settings?: ModelSettings | undefined
  /** Laid over what the catalog knows of the model. */
  readonly profile?: Partial<ModelProfile> | undefined
  /** How often a retryable failure is tried again. 2 by default. */
  readonly maxRetries?: number | undefined
  /** The longest silence, the wait for headers included. Ten minutes by default, as models reason in silence. */
  readonly idleTimeout?: Duration.DurationInput | undefined
}

/** The options of a protocol that several vendors speak. */
export interface VendorOptions extends Options {
  /** Sets the default URL, the key's variable, the prices and the vendor's quirks. Any other name needs a `baseUrl`. */
  readonly vendor?: string | undefined
}

const Name = Schema.String.pipe(Schema.pattern(/\S/, { description: "a name that is not blank" }))

export const checkOptions = checker(
  Schema.Struct({
    model: Name,
    vendor: optional(Name),
    apiKey: optional(secret(Schema.String, "a string or a Redacted string")),
    baseUrl: optional(Schema.String),
    headers: optional(headerMapOf(secret(HeaderValue, "one line of ASCII text, plain or Redacted"))),
    extraBody: optional(JsonObject),
    settings: optional(ModelSettings),
    profile: optional(Schema.Struct({ protocol: optional(Protocol), ...Capabilities.fields })),
    maxRetries: optional(
      Schema.Number.pipe(
        Schema.filter((count) => Number.isInteger(count) && count >= 0, { description: "a whole number from 0 up" })
      )
    ),
    idleTimeout: optional(PositiveDuration)
  })
)
