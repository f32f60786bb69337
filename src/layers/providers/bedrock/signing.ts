import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { createHash } from "node:crypto"
import type { ModelError } from "../../../schema/ModelError.js"
import { type Authorizer, revealSecret, Secret } from "../shared/credentials.js"

/** AWS credentials, named as in the AWS SDK. */
export const Credentials = Schema.Struct({
  accessKeyId: Secret,
  secretAccessKey: Secret,
  sessionToken: Schema.optional(Secret)
})
export interface Credentials extends Schema.Schema.Type<typeof Credentials> {}

/** Signs each attempt with SigV4. Only the host and AWS's own headers are signed, as a client on the way may change others. */
export const signer = (
  region: string,
  credentials: Effect.Effect<Credentials, ModelError>
): Effect.Effect<Authorizer> =>
  Effect.map(
    Effect.promise(() => import("aws4fetch")),
    ({ AwsV4Signer }): Authorizer => ({
      sign: ({ url, headers, body }) =>
        Effect.gen(function* () {
          const { accessKeyId, secretAccessKey, sessionToken } = yield* credentials
          const now = new Date(yield* Clock.currentTimeMillis)
          const own = Object.entries(headers).filter(([name]) => name.startsWith("x-amz"))
          const request = new AwsV4Signer({
            method: "POST",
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
