import * as DateTime from "effect/DateTime"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { checker } from "../../schema/internal/decodeInput.js"
import { reveal } from "../../schema/internal/headers.js"
import { isInstant } from "../../schema/internal/time.js"
import type { SetupError } from "../../schema/ModelError.js"
import { type Dimension, DIMENSIONS, groupTallies, type Row } from "../../schema/spend/totals.js"
import { SpendStore, StoreUnavailable } from "../../services/spendStore.js"
import { PostgresUrl } from "./postgresUrl.js"
import { RedisPrefix, RedisUrl } from "./redisUrl.js"
import { makeMemorySpendStore } from "./spend/memory.js"

export { type Dimension, type Row, SpendStore, StoreUnavailable }

/** Keeps spend until the process ends. */
export const layerMemory = (): Layer.Layer<SpendStore> => Layer.effect(SpendStore, makeMemorySpendStore())

const durable = Effect.promise(() => import("./spend/open.js"))

/** Keeps spend in a file that its owner alone can read. Processes on one machine may share it. */
export const layerSqlite = (file: string): Layer.Layer<SpendStore, SetupError> =>
  Layer.scoped(
    SpendStore,
    Effect.flatMap(durable, ({ openSqliteSpendStore }) => openSqliteSpendStore(file))
  )

/** What `layerPostgres` takes. */
export interface PostgresOptions {
  /** Such as `postgres://user:password@host:5432/database`. heddle makes its own tables there. */
  readonly url: string | Redacted.Redacted
}

const checkPostgres = checker(Schema.Struct({ url: PostgresUrl }))

/** Keeps spend in PostgreSQL. It needs the package `@effect/sql-pg`. */
export const layerPostgres = (options: PostgresOptions): Layer.Layer<SpendStore, SetupError> =>
  Layer.scoped(
    SpendStore,
    Effect.gen(function* () {
      const { url } = yield* checkPostgres(options, "options")
      return yield* (yield* durable).openPostgresSpendStore(reveal(url))
    })
  )

/** What `layerRedis` takes. */
export interface RedisOptions {
  /** Such as `redis://:password@host:6379`. */
  readonly url: string | Redacted.Redacted
  /** The start of every key. `heddle` by default. */
  readonly prefix?: string | undefined
}

const checkRedis = checker(Schema.Struct({ url: RedisUrl, prefix: Schema.optional(RedisPrefix) }))

/** Keeps spend in Redis. It needs the package `redis`. */
export const layerRedis = (options: RedisOptions): Layer.Layer<SpendStore, SetupError> =>
  Layer.scoped(
    SpendStore,
    Effect.gen(function* () {
      const { url, prefix } = yield* checkRedis(options, "options")
      return yield* (yield* durable).openRedisSpendStore(reveal(url), "options.url", prefix)
    })
  )

/** A string is a UTC day such as `2026-01-31`, or an ISO time with its zone. A number is milliseconds since the epoch. */
export type Time = Date | DateTime.DateTime | string | number

/** Which attempts to add up, and how to group them. */
export interface Query {
  /** By default, all attempts make one group. */
  readonly by?: ReadonlyArray<Dimension> | undefined
  /** Attempts that were sent at this time or later. */
  readonly since?: Time | undefined
  /** Attempts that were sent before this time. */
  readonly until?: Time | undefined
}

const millisOf = (time: Time): number => (DateTime.isDateTime(time) ? time.epochMillis : new Date(time).getTime())

const Time = Schema.declare(
  (time): time is Time =>
    typeof time === "string"
      ? isInstant(time)
      : (typeof time === "number" || time instanceof Date || DateTime.isDateTime(time)) && !isNaN(millisOf(time)),
  { description: 'a Date, or a time such as "2027-01-31" or "2027-01-31T12:00Z"' }
)

const checkQuery = checker(
  Schema.Struct({
    by: Schema.optional(Schema.Array(Schema.Literal(...DIMENSIONS))),
    since: Schema.optional(Time),
    until: Schema.optional(Time)
  })
)

/** What the stored attempts add up to, with one row for each group. */
export const totals = (
  query: Query = {}
): Effect.Effect<ReadonlyArray<Row>, SetupError | StoreUnavailable, SpendStore> =>
  Effect.gen(function* () {
    const { by = [], since, until } = yield* checkQuery(query, "query")
    const range = {
      since: since === undefined ? -Infinity : millisOf(since),
      until: until === undefined ? Infinity : millisOf(until)
    }
    return groupTallies(yield* (yield* SpendStore).tallies(range), by)
  })
