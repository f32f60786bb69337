// All that a start would find, with nothing made or changed: a newer heddle must not migrate tables that older ones use.
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as fs from "node:fs"
import { dirname, resolve } from "node:path"
import { fileProblem } from "../../layers/stores/fileProblem.js"
import { readKeyChanges } from "../../layers/stores/records/keyChanges.js"
import { connectRedis } from "../../layers/stores/redisConnection.js"
import { tryMigration } from "../../layers/stores/sql/database.js"
import { openPostgres } from "../../layers/stores/sql/postgres.js"
import { openSqlite } from "../../layers/stores/sql/sqlite.js"
import { reveal } from "../../schema/internal/headers.js"
import type { SetupError } from "../../schema/ModelError.js"
import { checkCors, checkListen, conflictsOf } from "./access/checks.js"
import { type Keyring, openKeyring } from "./access/keyring.js"
import { badConfig, type Config, isDatabaseFile } from "./config/config.js"
import { type ConfigSnapshot, loadSnapshot } from "./config/snapshot.js"
import { resolveVariables } from "./config/variables.js"
import { placeOfKeys } from "./database.js"

const nearestThatExists = (path: string): string => (fs.existsSync(path) ? path : nearestThatExists(dirname(path)))

const checkWritable = (path: string): Effect.Effect<void, SetupError> =>
  Effect.try({
    try: () => {
      const found = nearestThatExists(resolve(path))
      if (found === resolve(path)) fs.closeSync(fs.openSync(found, "a"))
      // With a slash at its end, the name of a file fails where a folder is needed.
      else fs.accessSync(`${found}/`, fs.constants.W_OK)
    },
    catch: (error) => badConfig(fileProblem(path, "written", error).message)
  })

/** Gives the changes to its keys. */
const checkDatabase = (place: string): Effect.Effect<ReadonlyArray<string>, SetupError> =>
  Effect.gen(function* () {
    if (place === "memory") return []
    if (isDatabaseFile(place) && !fs.existsSync(place)) return yield* Effect.as(checkWritable(place), [])
    const database = yield* isDatabaseFile(place) ? openSqlite(resolve(place)) : openPostgres(place)
    return yield* tryMigration(database, readKeyChanges)
  }).pipe(
    Effect.scoped,
    Effect.mapError(({ message }) => badConfig(message))
  )

/** The config names its database. No provider and no webhook is called. */
export const checkSetup = (
  given: Config
): Effect.Effect<{ readonly snapshot: ConfigSnapshot; readonly keyring: Keyring }, SetupError, HttpClient> =>
  Effect.gen(function* () {
    const config = yield* resolveVariables(given)
    const snapshot = yield* loadSnapshot(config)
    const place = reveal(config.database)!
    if (placeOfKeys(place) !== place) yield* checkDatabase(place)
    const changes = yield* checkDatabase(placeOfKeys(place))
    const keyring = yield* openKeyring({ after: () => Effect.succeed(changes) })
    if (config.store !== undefined) yield* connectRedis(reveal(config.store), "")
    if (config.audit !== undefined) yield* checkWritable(config.audit.file)
    yield* checkCors(config, keyring)
    yield* checkListen(config, keyring)
    const conflicts = conflictsOf(keyring, snapshot)
    return conflicts.length > 0 ? yield* badConfig(conflicts.slice(0, 5).join(" ")) : { snapshot, keyring }
  }).pipe(Effect.scoped)
