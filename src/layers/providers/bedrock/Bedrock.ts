import { HttpClient } from "@effect/platform/HttpClient"
import * as Clock from "effect/Clock"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { createHash } from "node:crypto"
import { hasCredentialHeader } from "../../../schema/audit/mask.js"
import { parseBaseUrl } from "../../../schema/catalog/endpoints.js"
import type { ModelError, SetupError } from "../../../schema/ModelError.js"
import { isOffline } from "../../../services/internal/httpClientMarks.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import type { Authorizer } from "../../http/connection.js"
import { awsRegion, readConfig, variable } from "../../variables.js"
import { isLocal, readsVariables, refuse, WithoutVariables } from "../shared/connection.js"
import { type CredentialSource, readCredentials, revealSecret, Secret } from "../shared/credentials.js"
import { providerLayer } from "../shared/layer.js"
import type { VendorOptions } from "../shared/options.js"
import { streamingBedrock } from "./protocol.js"

const Credentials = Schema.Struct({
  accessKeyId: Secret,
  secretAccessKey: Secret,
  sessionToken: Schema.optional(Secret)
})

/** AWS credentials, named as in the AWS SDK. */
export interface Credentials extends Schema.Schema.Type<typeof Credentials> {}

/** Signs each attempt with SigV4. Only the host and AWS's own headers are signed, as a client on the way may change others. */
const signer = (region: string, credentials: Effect.Effect<Credentials, ModelError>): Effect.Effect<Authorizer> =>
  Effect.map(
    Effect.promise(() => import("aws4fetch")),
    ({ AwsV4Signer }): Authorizer => ({
      sign: ({ method, url, headers, body }) =>
        Effect.gen(function* () {
          const { accessKeyId, secretAccessKey, sessionToken } = yield* credentials
          const now = new Date(yield* Clock.currentTimeMillis)
          const own = Object.entries(headers).filter(([name]) => name.startsWith("x-amz"))
          const request = new AwsV4Signer({
            method,
            url,
            headers: [...own, ["x-amz-content-sha256", createHash("sha256").update(body).digest("hex")]],
            service: "bedrock",
            region,
            datetime: now.toISOString().replace(/[:-]|\.\d+/g, ""),
            accessKeyId: revealSecret(accessKeyId),
            secretAccessKey: revealSecret(secretAccessKey),
            ...(sessionToken !== undefined && { sessionToken: revealSecret(sessionToken) })
          })
          return Object.fromEntries((yield* Effect.promise(() => request.sign())).headers)
        })
    })
  )

/** The options of every provider layer, a region, and AWS credentials in place of the key. */
export interface Options<R = never> extends VendorOptions {
  /** By default the one in `baseUrl` or in the model's ARN, then `AWS_REGION`, then `AWS_DEFAULT_REGION`. */
  readonly region?: string | undefined
  /** Requests are signed with these. An Effect is run before each attempt, so it can renew them. */
  readonly credentials?: CredentialSource<Credentials, R> | undefined
}

// Only variables are read: no profile file, no single sign-on and no instance metadata.
const environment = Config.all({
  region: awsRegion,
  apiKey: variable("AWS_BEARER_TOKEN_BEDROCK"),
  credentials: Config.map(
    Config.all([variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN")]),
    ([accessKeyId, secret, token]): Credentials | undefined =>
      accessKeyId === "" || secret === ""
        ? undefined
        : {
            accessKeyId,
            secretAccessKey: Redacted.make(secret),
            sessionToken: token ? Redacted.make(token) : undefined
          }
  )
})

const NO_CREDENTIALS =
  "Bedrock needs credentials. Set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass apiKey or credentials. AWS profiles and instance roles are read only by a credentials Effect of yours."

/** The region becomes part of a host name, so nothing else may pass for one. */
const checkRegion = (region: string | undefined): Effect.Effect<string, SetupError> => {
  if (region === undefined)
    return refuse('Bedrock needs a region. Set AWS_REGION, or pass one, as in region: "us-east-1".')
  return /^[a-z]+(-[a-z]+)+-\d+$/.test(region)
    ? Effect.succeed(region)
    : refuse('The AWS region must be a name such as "us-east-1".')
}

const urlIn = (region: string): string =>
  `https://bedrock-runtime.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`

const impliedRegion = ({ baseUrl, model }: VendorOptions): string | undefined =>
  /\.([a-z-]+-\d+)\.(vpce\.)?amazonaws\.com/.exec(baseUrl ?? "")?.[1] ??
  /^arn:[\w-]+:bedrock:([\w-]+):/.exec(model)?.[1]

/**
 * A model behind Amazon Bedrock's Converse API. Unless `apiKey` or `credentials` is given, it uses the API key in
 * `AWS_BEARER_TOKEN_BEDROCK`, or else signs with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`.
 */
export const layer = <R = never>(options: Options<R>): Layer.Layer<ModelAdapter, SetupError, HttpClient | R> =>
  Layer.unwrapEffect(
    Effect.gen(function* () {
      const { region: givenRegion, credentials: given, ...common } = { ...options }
      if (given !== undefined && common.apiKey !== undefined)
        return yield* refuse("Give apiKey or credentials, not both.")
      const env = yield* readConfig(environment, "The AWS_* variables")
      const offline = isOffline(yield* HttpClient)
      const region = checkRegion(
        givenRegion ?? impliedRegion(common) ?? env.region ?? (offline ? "us-east-1" : undefined)
      )
      // Amazon's host and the machine's credentials go together: neither is for another vendor that speaks Converse.
      const isAmazon = (common.vendor ?? "bedrock") === "bedrock"
      const baseUrl = common.baseUrl ?? (isAmazon ? urlIn(yield* region) : undefined)
      const usesVariables =
        isAmazon &&
        !(yield* WithoutVariables) &&
        readsVariables("bedrock", common) &&
        common.apiKey === undefined &&
        env.apiKey === "" &&
        !hasCredentialHeader(common.headers)
      const credentials = given ?? (usesVariables ? env.credentials : undefined)
      const isRemote =
        !offline && Either.match(parseBaseUrl(baseUrl ?? ""), { onLeft: () => false, onRight: (url) => !isLocal(url) })
      if (credentials === undefined && usesVariables && isRemote) return yield* refuse(NO_CREDENTIALS)

      const name = given === undefined ? "The AWS variable for credentials" : "options.credentials"
      const authorizer =
        credentials === undefined
          ? undefined
          : yield* signer(yield* region, yield* readCredentials(name, Credentials, credentials))
      const vendor = common.baseUrl === undefined ? (common.vendor ?? "bedrock") : common.vendor
      return providerLayer(yield* streamingBedrock, { ...common, vendor, baseUrl }, authorizer)
    })
  )
