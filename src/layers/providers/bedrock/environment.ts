// Only variables are read: no profile file, no single sign-on and no instance metadata.
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { SetupError } from "../../../schema/ModelError.js"
import { awsRegion, variable } from "../../variables.js"
import type { Credentials } from "./signing.js"

export interface Environment {
  readonly region: string | undefined
  readonly hasApiKey: boolean
  readonly credentials: Credentials | undefined
}

const variables = Config.all({
  region: awsRegion,
  apiKey: variable("AWS_BEARER_TOKEN_BEDROCK"),
  id: variable("AWS_ACCESS_KEY_ID"),
  secret: variable("AWS_SECRET_ACCESS_KEY"),
  token: variable("AWS_SESSION_TOKEN")
})

export const environment: Effect.Effect<Environment, SetupError> = Effect.mapBoth(variables, {
  onFailure: () => new SetupError({ message: "The AWS_* variables could not be read from the ConfigProvider." }),
  onSuccess: ({ region, apiKey, id, secret, token }) => ({
    region,
    hasApiKey: apiKey !== "",
    credentials:
      id === "" || secret === ""
        ? undefined
        : {
            accessKeyId: id,
            secretAccessKey: Redacted.make(secret),
            sessionToken: token === "" ? undefined : Redacted.make(token)
          }
  })
})
