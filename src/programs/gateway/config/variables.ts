// A setting that may be secret, or differ from one deployment to the next, can name a variable in place of its value.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { isAbsolute } from "node:path"
import { RedisUrl } from "../../../layers/stores/redisUrl.js"
import { readConfig, variable } from "../../../layers/variables.js"
import { checker, matching } from "../../../schema/internal/decodeInput.js"
import { sha256 } from "../../../schema/internal/digest.js"
import { HeaderValue } from "../../../schema/internal/headers.js"
import type { SetupError } from "../../../schema/ModelError.js"
import type { ConfiguredKey } from "./access.js"
import { badConfig, type Config, Database, isDatabaseFile, type Provider, WebhookUrl } from "./config.js"

type Read<A> = Effect.Effect<A, SetupError>

/** `at` is the setting that names the variable. */
const readVariable = <A, I>(name: string, at: string, schema: Schema.Schema<A, I>): Read<A> =>
  Effect.flatMap(readConfig(variable(name), name), (value) =>
    value === ""
      ? Either.left(badConfig(`${at} names ${name}, which is not set.`))
      : checker(schema)(value, `${at} names ${name}, which`)
  )

/** The value of `field`, or else of the variable that the same name with `Env` gives. */
const either = <A, B, I>(
  value: A | undefined,
  name: string | undefined,
  [at, field]: readonly [string, string],
  schema: Schema.Schema<B, I>
): Read<A | B | undefined> => {
  if (name === undefined) return Effect.succeed(value)
  return value === undefined
    ? readVariable(name, `${at}.${field}Env`, schema)
    : badConfig(`${at} takes ${field} or ${field}Env, not both.`)
}

/** A relative path would name another file in each folder that a command is run from. */
const Place = Schema.String.pipe(
  Schema.filter((place) => Schema.is(Database)(place) && (!isDatabaseFile(place) || isAbsolute(place)), {
    description: 'an absolute path, a URL such as postgres://user:password@host/database, or "memory"'
  })
)

export const databaseOf = ({ database, databaseEnv }: Config): Read<Config["database"]> =>
  either(database, databaseEnv, ["config", "database"], Place)

/** Only its hash is kept, and that of a short one could be worked back. */
const Secret = matching(/^[\x21-\x7e]{32,}$/, "at least 32 characters with no space, as `heddle keys new` makes them")

const withHash = ({ keyEnv, ...key }: typeof ConfiguredKey.Type, index: number): Read<typeof ConfiguredKey.Type> => {
  const at = `config.keys[${index}]`
  if ((keyEnv === undefined) === (key.sha256 === undefined))
    return badConfig(`${at} needs either sha256, which \`heddle keys new\` prints, or keyEnv.`)
  return keyEnv === undefined
    ? Effect.succeed(key)
    : Effect.map(readVariable(keyEnv, `${at}.keyEnv`, Secret), (secret) => ({ ...key, sha256: sha256(secret) }))
}

const providerOf = ({ baseUrlEnv, headersEnv = {}, ...provider }: Provider, at: string): Read<Provider> =>
  Effect.gen(function* () {
    const baseUrl = yield* either(provider.baseUrl, baseUrlEnv, [at, "baseUrl"], Schema.String)
    const headers = yield* Effect.forEach(Object.entries(headersEnv), ([header, name]) =>
      Effect.map(readVariable(name, `${at}.headersEnv`, HeaderValue), (it) => [header, Redacted.make(it)] as const)
    )
    return {
      ...provider,
      ...(baseUrl !== undefined && { baseUrl }),
      ...(headers.length > 0 && { headers: { ...provider.headers, ...Object.fromEntries(headers) } })
    }
  })

const alertsOf = ({ alerts }: Config): Read<Config["alerts"]> =>
  alerts === undefined
    ? Effect.succeed(undefined)
    : Effect.flatMap(either(alerts.webhook, alerts.webhookEnv, ["config.alerts", "webhook"], WebhookUrl), (webhook) =>
        webhook === undefined
          ? badConfig("config.alerts needs webhook or webhookEnv.")
          : Effect.succeed({ at: alerts.at, webhook })
      )

/** The config with the values in place of the variables. The providers' keys are read with their accounts. */
export const resolveVariables = (config: Config): Read<Config> =>
  Effect.gen(function* () {
    const { databaseEnv: _, storeEnv, ...rest } = config
    const providers = yield* Effect.forEach(Object.entries(config.providers ?? {}), ([id, given]) =>
      Effect.map(providerOf(given ?? {}, `config.providers.${id}`), (provider) => [id, provider] as const)
    )
    return {
      ...rest,
      ...(config.providers && { providers: Object.fromEntries(providers) }),
      database: yield* databaseOf(config),
      store: yield* either(config.store, storeEnv, ["config", "store"], RedisUrl),
      keys: config.keys && (yield* Effect.forEach(config.keys, withHash)),
      alerts: yield* alertsOf(config)
    }
  })
