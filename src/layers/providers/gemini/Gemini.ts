import type { HttpClient } from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import { bearer } from "../../../schema/internal/headers.js"
import { SetupError } from "../../../schema/ModelError.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { type CredentialSource, readCredentials, revealSecret, Secret } from "../shared/credentials.js"
import { providerLayer } from "../shared/layer.js"
import type { VendorOptions } from "../shared/options.js"
import { gemini, isVertex, vertex } from "./protocol.js"

/** The options of every provider layer, and a bearer token for Vertex AI. */
export interface Options<R = never> extends VendorOptions {
  /** An OAuth access token in place of `apiKey`. An Effect is run before each attempt, so it can renew the token. */
  readonly accessToken?: CredentialSource<string | Redacted.Redacted, R> | undefined
}

/**
 * A model behind Google's `generateContent`. The key is `GEMINI_API_KEY` unless one is given. For Vertex AI, give an
 * `accessToken` and a `baseUrl` that ends in `/projects/PROJECT/locations/LOCATION`.
 */
export const layer = <R = never>(options: Options<R>): Layer.Layer<ModelAdapter, SetupError, HttpClient | R> => {
  const { accessToken, ...given } = { ...options }
  const protocol = isVertex(given) ? vertex : gemini
  if (accessToken === undefined) return providerLayer(protocol, given)
  if (given.apiKey !== undefined || given.baseUrl === undefined) {
    const message =
      "options.accessToken takes the place of apiKey, and needs a baseUrl such as https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global."
    return Layer.fail(new SetupError({ message }))
  }
  return Layer.unwrapEffect(
    Effect.map(readCredentials("options.accessToken", Secret, accessToken), (token) =>
      providerLayer(protocol, given, { sign: () => Effect.map(token, (secret) => bearer(revealSecret(secret))) })
    )
  )
}
