import * as Duration from "effect/Duration"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { PostgresUrl } from "../../../layers/stores/postgresUrl.js"
import { RedisPrefix, RedisUrl } from "../../../layers/stores/redisUrl.js"
import { Offering } from "../../../schema/catalog/offering.js"
import { checker, matching } from "../../../schema/internal/decodeInput.js"
import { headerMapOf, HeaderValue, secret } from "../../../schema/internal/headers.js"
import { isInstant } from "../../../schema/internal/time.js"
import { SetupError } from "../../../schema/ModelError.js"
import { Protocol } from "../../../schema/ModelProfile.js"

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

/** In YAML a key with nothing after it is null, as when all the lines under it are commented out. */
const optional = <A, I>(schema: Schema.Schema<A, I>) => Schema.optionalWith(schema, { nullable: true })

const Count = Schema.Number.pipe(
  Schema.filter((count) => Number.isSafeInteger(count) && count > 0, { description: "a whole number from 1 up" })
)

const isSpan = (input: unknown): input is Duration.DurationInput =>
  typeof input !== "number" &&
  Option.exists(Duration.decodeUnknown(input), Duration.between({ minimum: 1, maximum: "366 days" }))

/** A bare number is refused, as some would mean seconds by it and some milliseconds. */
const Span = Schema.declare(isSpan, { description: 'a duration with its unit, such as "90 seconds" or "1 hour"' })

const Names = Schema.Array(matching(/^[^\s*]*\*$|^[^\s*]+$/, 'a model id or a route id, or the start of one and "*"'))

export const Scope = Schema.Literal("chat:write", "models:read", "metrics:read", "admin", "*")
export type Scope = typeof Scope.Type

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
  ...credential,
  accounts: optional(Schema.Array(Account).pipe(Schema.minItems(1, { description: "a list of at least one account" }))),
  region: optional(Schema.String),
  headers: optional(headerMapOf(secret(HeaderValue, "one line of ASCII text")))
})
export type Provider = typeof Provider.Type

const Budget = Schema.Struct({
  usd: optional(Schema.Finite.pipe(Schema.nonNegative({ description: "US dollars, zero or more" }))),
  tokens: optional(Schema.NonNegativeInt),
  per: Schema.Literal("day", "week", "month"),
  unpriced: optional(Schema.Literal("refuse", "allow"))
}).pipe(Schema.filter(({ usd, tokens }) => (usd ?? tokens) !== undefined, { description: "given usd, tokens or both" }))
export type Budget = typeof Budget.Type

export const KeyId: Schema.Schema<string> = matching(
  /^[\w.@-]{1,64}$/,
  "a name of 1 to 64 letters, digits, and . _ @ -"
)

const Cache = Schema.Struct({ auto: optional(Schema.Boolean), keepWarm: optional(Schema.Boolean) })

const Key = Schema.Struct({
  id: KeyId,
  sha256: matching(/^[\da-f]{64}$/i, "the 64 hex digits that `heddle keys new` prints, and not the key itself"),
  scopes: optional(Schema.Array(Scope)),
  active: optional(Schema.Boolean),
  expires: optional(
    Schema.String.pipe(Schema.filter(isInstant, { description: 'a time such as "2027-01-31" or "2027-01-31T12:00Z"' }))
  ),
  models: optional(Names),
  storedIds: optional(Schema.Array(Schema.NonEmptyString)),
  requestsPerMinute: optional(Count),
  budget: optional(Budget),
  cache: optional(Cache)
})
export type Key = typeof Key.Type

const Listen = Schema.Union(Schema.String, Schema.Number).pipe(
  Schema.filter((listen) => parseListen(listen) !== undefined),
  Schema.annotations({ description: 'a port, or a host and a port such as "127.0.0.1:8080"' })
)

const PLACES = 'the name of a SQLite file, a URL such as postgres://user:password@host/database, or "memory"'

/** Any other kind of connection string would become a file, with its password in the name. */
const Database = Schema.Union(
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
    Schema.Array(Key).pipe(
      Schema.minItems(1),
      Schema.annotations({ description: "a list of at least one key. To run without keys, leave it out" })
    )
  ),
  requestsPerMinute: optional(Count),
  cache: optional(Cache),
  responseCache: Schema.optional(
    Schema.NullOr(
      Schema.Struct({
        ttl: optional(Span),
        maxMiB: optional(Count),
        deterministicOnly: optional(Schema.Boolean),
        skipModels: optional(Names)
      })
    )
  ),
  database: optional(Database),
  store: optional(RedisUrl),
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
export type Config = typeof Config.Type

export const badConfig = (message: string): SetupError => new SetupError({ message })

const decode = checker(Config)

/** An empty file is null. */
export const decodeConfig = (input: unknown): Either.Either<Config, SetupError> => decode(input ?? {}, "config")
