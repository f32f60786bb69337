// The spend stores that outlast a process. The library loads this module when one is first opened.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { resolve } from "node:path"
import { checker } from "../../../schema/internal/decodeInput.js"
import type { SetupError } from "../../../schema/ModelError.js"
import type { Service } from "../../../services/spendStore.js"
import { PostgresUrl } from "../postgresUrl.js"
import { connectRedis } from "../redisConnection.js"
import { DEFAULT_PREFIX, RedisUrl } from "../redisUrl.js"
import { openPostgres } from "../sql/postgres.js"
import { openSqlite } from "../sql/sqlite.js"
import { makeRedisSpendStore } from "./redis.js"
import { sideFileAt } from "./sql/sideFile.js"
import { openSqlSpendStore } from "./sql/store.js"

type Opening = Effect.Effect<Service, SetupError, Scope.Scope>

const checkFile = checker(Schema.NonEmptyString.annotations({ description: "the name of a file" }))

/** Here and below, `setting` is what an error calls the first argument. */
export const openSqliteSpendStore = (file: string, setting = "file"): Opening =>
  Effect.flatMap(checkFile(file, setting), () =>
    openSqlSpendStore(openSqlite(resolve(file)), sideFileAt(`${resolve(file)}-unsaved`))
  )

export const openPostgresSpendStore = (url: string): Opening => openSqlSpendStore(openPostgres(url))

export const openRedisSpendStore = (url: string, setting: string, prefix: string = DEFAULT_PREFIX): Opening =>
  Effect.flatMap(connectRedis(url, prefix, setting), makeRedisSpendStore)

/** `place` is a file, or the URL of PostgreSQL or Redis. */
export const openSpendStoreAt = (place: string, setting: string): Opening => {
  if (!place.includes("://")) return openSqliteSpendStore(place, setting)
  return place.startsWith("redis")
    ? Effect.zipRight(checker(RedisUrl)(place, setting), openRedisSpendStore(place, setting))
    : Effect.zipRight(checker(PostgresUrl)(place, setting), openPostgresSpendStore(place))
}
