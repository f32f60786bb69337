import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { PostgresUrl } from "../../../layers/stores/postgresUrl.js"
import { RedisPrefix, RedisUrl } from "../../../layers/stores/redisUrl.js"
import { Offering } from "../../../schema/catalog/offering.js"
import { checker, matching } from "../../../schema/internal/decodeInput.js"
import { headerMapOf, HeaderValue, secret } from "../../../schema/internal/headers.js"
import { SetupError } from "../../../schema/ModelError.js"
import { Protocol } from "../../../schema/ModelProfile.js"
import { Cache, ConfiguredKey, Team, TeamName } from "./access.js"
import { Count, ModelNames, optional, spanOf, VariableName } from "./fields.js"

export interface Address {
  readonly host: string
  readonly port: number
}

/** A port alone is on loopback. An IPv6 host is written in brackets. */
export const parseListen = (listen: string | number = 8080): Address | undefined => {
  const [, inBrackets, plain, port] = /^(?:\[([\da-f:.]+)\]:|([\w.-]+):)?(\d{1,5})$/i.exec(String(listen)) ?? []
  return Number(port) <= 65535 ? { host: inBrackets ?? plain ?? "127.0.0.1", port: Number(port) } : undefined
}

export const formatAddress = ({ host, port }: Address): string => `${host.includes(":") ? `[${host}]` : host}:${port}`

export const isLoopback = (host: string): boolean => /^(localhost|(::ffff:)?127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host)

const Span = spanOf({ minimum: 1, maximum: "366 days" }, 'a duration with its unit, such as "90 seconds" or "1 hour"')

const credential = {
  apiKeyEnv: optional(matching(/^[A-Z_][A-Z\d_]*$/, "the name of a variable in capitals, and not the key itself")),
  apiKey: optional(secret(Schema.String, "a string"))
}

const Account = Schema.Struct({
  ...credential,
  weight: optional(Schema.Finite.pipe(Schema.positive({ description: "a number above zero" })))
})

const Provider = Schema.Struct({
  protocol: optional(Protocol),
  baseUrl: optional(Schema.String),
  baseUrlEnv: optional(VariableName),
  ...credential,
  accounts: optional(Schema.Array(Account).pipe(Schema.minItems(1, { description: "a list of at least one account" }))),
  region: optional(Schema.String),
  headers: optional(headerMapOf(secret(HeaderValue, "one line of ASCII text"))),
  headersEnv: optional(headerMapOf(VariableName))
})
export type Provider = typeof Provider.Type

const URL_TEXT = "a URL that starts with https:// or http://"

export const WebhookUrl: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter((url) => /^https?:\/\/\S+$/.test(url) && URL.canParse(url), { description: URL_TEXT })
)

/** Someone who writes 80 means 0.8, and would never hear. */
const Threshold = Schema.Number.pipe(
  Schema.filter((share) => share > 0 && share <= 1, {
    description: "a share of the budget above 0 and up to 1, such as 0.8"
  })
)

const Alerts = Schema.Struct({
  webhook: optional(secret(WebhookUrl, URL_TEXT)),
  webhookEnv: optional(VariableName),
  at: optional(Schema.Array(Threshold).pipe(Schema.minItems(1, { description: "a list of at least one share" })))
})

const Teams = Schema.Record({ key: Schema.String, value: Schema.NullOr(Team) }).pipe(
  Schema.filter((teams) => Object.keys(teams).every(Schema.is(TeamName)), {
    description: "teams by their names, each one line of 1 to 64 characters"
  })
)

const Listen = Schema.Union(Schema.String, Schema.Number).pipe(
  Schema.filter((listen) => parseListen(listen) !== undefined),
  Schema.annotations({ description: 'a port, or a host and a port such as "127.0.0.1:8080"' })
)

const PLACES = 'the name of a SQLite file, a URL such as postgres://user:password@host/database, or "memory"'

/** Any other kind of connection string would become a file, with its password in the name. */
export const Database = Schema.Union(
  PostgresUrl,
  matching(/^(?!file:|:memory:$|.*(:\/\/|password=|\$\{))[^\0\n]+$/i, PLACES)
).annotations({
  description: PLACES
})

export const isDatabaseFile = (database: string): boolean => !/^memory$|^postgres(ql)?:\/\//.test(database)

/** Simulated spend must not use up real budgets. */
export const defaultDatabase = (isSimulated: boolean): string => (isSimulated ? "heddle-simulated.db" : "heddle.db")

export const Config = Schema.Struct({
  listen: optional(Listen),
  providers: optional(Schema.Record({ key: Schema.String, value: Schema.NullOr(Provider) })),
  offerings: optional(Schema.Array(Offering)),
  // Not nullable: commenting out the last key must not open the gateway to all.
  keys: Schema.optional(
    Schema.Array(ConfiguredKey).pipe(
      Schema.minItems(1),
      Schema.annotations({ description: "a list of at least one key. To run without keys, leave it out" })
    )
  ),
  teams: optional(Teams),
  alerts: optional(Alerts),
  requestsPerMinute: optional(Count),
  cache: optional(Cache),
  responseCache: Schema.optional(
    Schema.NullOr(
      Schema.Struct({
        ttl: optional(Span),
        maxMiB: optional(Count),
        deterministicOnly: optional(Schema.Boolean),
        skipModels: optional(ModelNames)
      })
    )
  ),
  database: optional(Database),
  databaseEnv: optional(VariableName),
  retention: optional(
    spanOf({ minimum: "1 day", maximum: "36500 days" }, 'a duration of a day or more, such as "90 days"')
  ),
  doctor: optional(Schema.Boolean),
  store: optional(RedisUrl),
  storeEnv: optional(VariableName),
  storePrefix: optional(RedisPrefix),
  whenStoreIsDown: optional(Schema.Literal("refuse", "allow")),
  audit: optional(Schema.Struct({ file: Schema.NonEmptyString, prompts: optional(Schema.Boolean) })),
  cors: optional(
    Schema.Array(matching(/^\*$|^[a-z-]+:\/\/[^\s/A-Z]+$/, 'an origin such as "https://app.example.com"'))
  ),
  maxBodyMiB: optional(Count.pipe(Schema.lessThanOrEqualTo(256, { description: "at most 256" }))),
  maxBodyMemoryMiB: optional(Count),
  timeouts: optional(
    Schema.Struct({
      upload: optional(Span),
      reply: optional(Span),
      attempt: optional(Span),
      budget: optional(Span),
      idle: optional(Span),
      drain: optional(Span)
    })
  )
})

/** The folder of the file that a config was read from. It is a property, so that a config which is spread keeps it. */
export const FOLDER: unique symbol = Symbol.for("heddle/configFolder")

export type Config = typeof Config.Type & { readonly [FOLDER]?: string }

export const badConfig = (message: string): SetupError => new SetupError({ message })

const decode = checker(Config)

/** An empty file is null. */
export const decodeConfig = (input: unknown): Either.Either<Config, SetupError> => {
  if (!Predicate.hasProperty(input, FOLDER)) return decode(input ?? {}, "config")
  const { [FOLDER]: folder, ...given } = input
  return Either.map(decode(given, "config"), (config) => ({ ...config, [FOLDER]: String(folder) }))
}
