// Google Cloud has Claude twice: at Vertex AI, and as Anthropic's own API under a Google URL. Both take Google's tokens.
import { HttpClient } from "@effect/platform/HttpClient"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { hasCredentialHeader } from "../../../schema/audit/mask.js"
import { locationIn, parseBaseUrl } from "../../../schema/catalog/endpoints.js"
import { vendors } from "../../../schema/catalog/vendors.js"
import { bearer, reveal } from "../../../schema/internal/headers.js"
import type { SetupError } from "../../../schema/ModelError.js"
import { isOffline } from "../../../services/internal/httpClientMarks.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { TOKEN_FILE_VARIABLE, TOKEN_VARIABLE, tokenFromVariables } from "../../gcloudToken.js"
import { type Authorizer, NO_CREDENTIALS } from "../../http/connection.js"
import { readConfig, variable } from "../../variables.js"
import { isLocal, refuse, WithoutVariables } from "../shared/connection.js"
import { type GoogleCloudOptions, hostOf, projectUrl, tokenAuthorizer } from "../shared/googleCloud.js"
import { providerLayer } from "../shared/layer.js"
import { checkOptions, type VendorOptions } from "../shared/options.js"
import { anthropic } from "./protocol.js"
import { vertex } from "./vertex.js"

type Place = Pick<GoogleCloudOptions, "vendor" | "baseUrl" | "project" | "location">

const isVertex = ({ vendor, baseUrl, project, location }: Place): boolean => {
  const host = hostOf(baseUrl)
  const isOwnHost = host === "aiplatform.googleapis.com" || vendors.get("vertex")!.otherHosts!.test(host)
  return vendor === "vertex" || isOwnHost || (project ?? location) !== undefined
}

const isGoogleHost = (baseUrl: string | undefined): boolean => hostOf(baseUrl).endsWith(".googleapis.com")

export const isOnGoogleCloud = (options: GoogleCloudOptions<unknown>): boolean =>
  options.accessToken !== undefined || isGoogleHost(options.baseUrl) || isVertex(options)

/** The variables of Anthropic's SDK for Vertex. */
const environment = Config.all([variable("ANTHROPIC_VERTEX_PROJECT_ID"), variable("CLOUD_ML_REGION")])

const vertexUrl = ({ baseUrl, project, location }: Place): Effect.Effect<string, SetupError> =>
  Effect.gen(function* () {
    if (baseUrl !== undefined && locationIn(baseUrl) !== undefined && (project ?? location) === undefined)
      return baseUrl
    const [usualProject, usualLocation] = yield* readConfig(environment, "The variables of Vertex AI")
    const place = { baseUrl, project: project ?? usualProject, location: location ?? (usualLocation || undefined) }
    if (place.project === "" && locationIn(baseUrl) === undefined)
      return yield* refuse("Claude on Vertex AI needs a project. Set ANTHROPIC_VERTEX_PROJECT_ID, or pass project.")
    return yield* projectUrl(place)
  })

const NO_TOKEN = `Claude on Google Cloud needs an access token. Pass accessToken, or set ${TOKEN_VARIABLE} or ${TOKEN_FILE_VARIABLE}.`

/** Without `accessToken`, `apiKey` is taken for the token. Failing that, gcloud's variables are. */
const defaultAuthorizer = (options: VendorOptions): Effect.Effect<Authorizer, SetupError, HttpClient> =>
  Effect.gen(function* () {
    const { apiKey = "", headers, vendor, baseUrl = "" } = options
    if (/^\s*sk-ant-/.test(reveal(apiKey)) && isGoogleHost(baseUrl))
      return yield* refuse("apiKey is one of Anthropic's, so it is not sent to Google. Pass a Google access token.")
    if (options.apiKey !== undefined || hasCredentialHeader(headers)) return NO_CREDENTIALS
    const url = yield* Effect.catchAll(parseBaseUrl(baseUrl), refuse)
    const isTrusted = (vendor === "vertex" && !(yield* WithoutVariables)) || (isGoogleHost(baseUrl) && !isLocal(url))
    const token = isTrusted ? yield* tokenFromVariables : undefined
    if (token !== undefined) return yield* tokenAuthorizer(token, options)
    if (isLocal(url) || isOffline(yield* HttpClient)) return NO_CREDENTIALS
    return yield* refuse(
      isTrusted ? NO_TOKEN : `baseUrl is not Google's own, so ${TOKEN_VARIABLE} is not sent there. Pass accessToken.`
    )
  })

export const googleCloudLayer = <R>(
  options: GoogleCloudOptions<R>
): Layer.Layer<ModelAdapter, SetupError, HttpClient | R> =>
  Layer.unwrapEffect(
    Effect.gen(function* () {
      const { accessToken, project, location, ...given } = options
      yield* checkOptions(given, "options")
      const atVertex = isVertex(options)
      const common = atVertex ? { ...given, baseUrl: yield* vertexUrl(options) } : given
      const protocol = atVertex ? vertex : anthropic
      const authorizer =
        accessToken === undefined ? yield* defaultAuthorizer(common) : yield* tokenAuthorizer(accessToken, common)
      return providerLayer({ ...protocol, authHeaders: bearer }, common, authorizer)
    })
  )
