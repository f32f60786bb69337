import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { basePathOf, endpoints, parseBaseUrl } from "../catalog/endpoints.js"
import { vendors } from "../catalog/vendors.js"
import { checker } from "../internal/decodeInput.js"
import { headerMapOf, HeaderValue, mergeHeaders, reveal, secret } from "../internal/headers.js"
import { JsonObject } from "../internal/json.js"
import { suggestName } from "../internal/nearest.js"
import { SetupError } from "../ModelError.js"
import { Protocol } from "../ModelProfile.js"

/** Where a model's requests go. The key is `Redacted`, so the whole value is safe to print. */
export const HttpConfig = Schema.Struct({
  /** The full endpoint. */
  url: Schema.String,
  method: Schema.Literal("POST"),
  /** Without secrets. */
  headers: headerMapOf(HeaderValue),
  /** The header `header` is sent with `prefix` and the key as its value. Absent for a server that takes no key. */
  auth: optional(
    Schema.Struct({
      header: Schema.String,
      prefix: optional(Schema.String),
      key: Schema.RedactedFromSelf(Schema.String)
    })
  ),
  /** Top-level fields for every request body. Those of the settings and of the request win over them. */
  extraBody: optional(JsonObject)
})
export interface HttpConfig extends Schema.Schema.Type<typeof HttpConfig> {}

const Target = Schema.Struct({ providerName: Schema.String, modelName: Schema.String, protocol: Protocol })

const Options = Schema.Struct({
  /** A local server needs none. */
  apiKey: optional(secret(Schema.String, "a string or a Redacted string")),
  /** As in the vendor's own SDK: the endpoint's path is added to it. By default the vendor's public API. */
  baseUrl: optional(Schema.String),
  headers: optional(HttpConfig.fields.headers),
  extraBody: optional(JsonObject)
})

const checkTarget = checker(Target, "ignore")
const checkOptions = checker(Options)

// The protocol alone never picks a host, or one vendor's key would be sent to another.
const defaultBaseUrl = (
  { providerName, protocol }: typeof Target.Type,
  hasKey: boolean
): Either.Either<string, string> => {
  const vendor = vendors.get(providerName === "gemini" ? "google" : providerName)
  if (vendor === undefined) {
    const suggestion = suggestName(providerName, [...vendors.keys()])
    return Either.left(`The provider "${providerName}" is not known, so it needs a baseUrl. ${suggestion}`)
  }
  if (!vendor.protocols.includes(protocol)) {
    return Either.left(
      `The provider "${providerName}" does not speak ${protocol}. Use ${vendor.protocols.join(" or ")}.`
    )
  }
  if (vendor.baseUrl === undefined) return Either.left(`The provider "${providerName}" needs your own baseUrl.`)
  return hasKey || vendor.keyVariable === undefined
    ? Either.right(vendor.baseUrl)
    : Either.left(`apiKey is missing. Pass your ${providerName} key, usually kept in ${vendor.keyVariable}.`)
}

const readKey = (apiKey: string | Redacted.Redacted): Either.Either<Redacted.Redacted, string> => {
  const key = reveal(apiKey).trim()
  if (key === "") return Either.left("apiKey is blank. Give the key, or leave the option out for a local server.")
  return Schema.is(HeaderValue)(key)
    ? Either.right(Redacted.make(key))
    : Either.left("apiKey holds a line break or a character outside ASCII. Copy the key again.")
}

/** The endpoint, headers and auth for a model. `target` is usually a runtime preset. It reads no environment variable. */
export const httpConfig = (
  target: typeof Target.Type,
  options: typeof Options.Type = {}
): Either.Either<HttpConfig, SetupError> =>
  Either.gen(function* () {
    const { protocol, modelName } = yield* checkTarget(target, "target")
    const { apiKey, baseUrl, headers, extraBody } = yield* checkOptions(options, "options")
    const key = apiKey === undefined ? undefined : yield* readKey(apiKey)
    const endpoint = endpoints[protocol]
    const base = yield* parseBaseUrl(baseUrl ?? (yield* defaultBaseUrl(target, key !== undefined)))
    const { basePath, keyHeader } = vendors.get(target.providerName) ?? {}
    return {
      url:
        base.origin + endpoint.path(basePath?.(base, protocol, modelName) ?? basePathOf(base), modelName) + base.search,
      method: "POST" as const,
      headers: mergeHeaders(endpoint.headers, headers),
      ...(key && { auth: { ...(keyHeader === undefined ? endpoint.auth : { header: keyHeader }), key } }),
      ...(extraBody && { extraBody })
    }
  }).pipe(Either.mapLeft((problem) => (typeof problem === "string" ? new SetupError({ message: problem }) : problem)))
