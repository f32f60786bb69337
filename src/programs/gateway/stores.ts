// Where a gateway keeps its spend, its keys, its rate windows and its cached replies.
import * as HttpClient from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import { existsSync } from "node:fs"
import { resolve } from "node:path"
import { makeMemoryGatewayStore, makeRedisGatewayStore } from "../../layers/stores/gatewayStore.js"
import { connectRedis } from "../../layers/stores/redisConnection.js"
import { DEFAULT_PREFIX } from "../../layers/stores/redisUrl.js"
import { withRecordedSpend } from "../../layers/stores/spend/recorded.js"
import { makeRedisSpendStore } from "../../layers/stores/spend/redis.js"
import { reveal } from "../../schema/internal/headers.js"
import type { SetupError } from "../../schema/ModelError.js"
import type { GatewayStore } from "../../services/gatewayStore.js"
import type { GatewayRecords } from "../../services/internal/gatewayRecords.js"
import { isOffline } from "../../services/internal/httpClientMarks.js"
import { type Service, SpendStore } from "../../services/spendStore.js"
import { type Keyring, openKeyring } from "./access/keyring.js"
import { type Config, defaultDatabase, FOLDER, isDatabaseFile } from "./config/config.js"
import { keyChangesAt, type OpenDatabase, openDatabase, placeOfKeys, withRecords } from "./database.js"

const DEFAULT_CACHE_MIB = 256

export interface SpendStores {
  /** Keeps every attempt. */
  readonly database: Service | undefined
  /** Keeps the keys' budgets: Redis, or else the database. There is one wherever a key has a budget. */
  readonly limits: Service | undefined
  readonly records: GatewayRecords | undefined
  /** The same where they are all that replicas share: in a file or in PostgreSQL, with no Redis. */
  readonly shared: GatewayRecords | undefined
  readonly keyring: Keyring
}

export interface Stores {
  readonly store: GatewayStore["Type"]
  /** For each config that is loaded, since a reload may bring the first budget and with it the need for a database. */
  readonly spendFor: (config: Config) => Effect.Effect<SpendStores, SetupError>
}

export const openStores = ({
  store: url,
  storePrefix = DEFAULT_PREFIX,
  responseCache
}: Config): Effect.Effect<Stores, SetupError, HttpClient.HttpClient | Scope.Scope> =>
  Effect.gen(function* () {
    // Forked now, so that a database that a reload opens is closed after the server has drained.
    const scope = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    const isSimulated = isOffline(yield* HttpClient.HttpClient)
    const redis = url === undefined ? undefined : yield* connectRedis(reveal(url), storePrefix)
    const inRedis = redis && (yield* makeRedisSpendStore(redis))
    const clock = yield* Effect.clock
    const now = (): number => clock.unsafeCurrentTimeMillis()
    const storesOn = ({ spend: database, records, keyChanges }: Partial<OpenDatabase>) =>
      Effect.map(openKeyring(keyChanges), (keyring): SpendStores => {
        const shared = redis === undefined ? database?.records : undefined
        const limits = inRedis && database ? withRecordedSpend(inRedis, database, now) : (inRedis ?? database)
        return { database, limits, records, shared, keyring }
      })
    const given = Option.getOrUndefined(yield* Effect.serviceOption(SpendStore))
    let spend = yield* storesOn(given ? withRecords(given) : {})

    const spendFor: Stores["spendFor"] = ({ database, keys = [], teams = {}, [FOLDER]: folder = "." }) =>
      Effect.gen(function* () {
        const file = resolve(folder, defaultDatabase(isSimulated))
        const hasBudgets = [...keys, ...Object.values(teams)].some((it) => it?.budget !== undefined)
        // Beside Redis, a file that is there has what was spent before.
        const isNeeded = hasBudgets && (redis === undefined || existsSync(file))
        const place = reveal(database) ?? (isNeeded ? file : undefined)
        if (spend.database === undefined && place !== undefined)
          spend = yield* Effect.flatMap(Scope.extend(openDatabase(place), scope), storesOn)
        // `heddle keys revoke` writes there, whether or not the gateway keeps anything in it.
        const keysAt = placeOfKeys(place ?? file)
        if (keys.length === 0 || spend.keyring.journal !== undefined || !isDatabaseFile(keysAt)) return spend
        const { after } = yield* Scope.extend(keyChangesAt(keysAt), scope)
        return (spend = { ...spend, keyring: yield* openKeyring({ after }) })
      })
    const bytes = (responseCache?.maxMiB ?? DEFAULT_CACHE_MIB) * 2 ** 20
    return { store: redis ? makeRedisGatewayStore(redis) : yield* makeMemoryGatewayStore(bytes), spendFor }
  })
