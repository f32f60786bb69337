// Where a gateway keeps its spend, its keys, its rate windows and its cached replies.
import * as HttpClient from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import { makeMemoryGatewayStore, makeRedisGatewayStore } from "../../layers/stores/gatewayStore.js"
import { connectRedis } from "../../layers/stores/redisConnection.js"
import { makeRedisSpendStore } from "../../layers/stores/spend/redis.js"
import { reveal } from "../../schema/internal/headers.js"
import type { SetupError } from "../../schema/ModelError.js"
import type { GatewayStore } from "../../services/gatewayStore.js"
import type { GatewayRecords } from "../../services/internal/gatewayRecords.js"
import { isOffline } from "../../services/internal/httpClientMarks.js"
import { type Service, SpendStore } from "../../services/spendStore.js"
import { type Keyring, openKeyring } from "./access/keyring.js"
import { type Config, defaultDatabase } from "./config/config.js"
import { type OpenDatabase, openDatabase, withRecords } from "./database.js"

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
  storePrefix = "heddle",
  responseCache
}: Config): Effect.Effect<Stores, SetupError, HttpClient.HttpClient | Scope.Scope> =>
  Effect.gen(function* () {
    // Forked now, so that a database that a reload opens is closed after the server has drained.
    const scope = yield* Scope.fork(yield* Effect.scope, ExecutionStrategy.sequential)
    const isSimulated = isOffline(yield* HttpClient.HttpClient)
    const redis = url === undefined ? undefined : yield* connectRedis(reveal(url), storePrefix)
    const inRedis = redis && (yield* makeRedisSpendStore(redis))
    const storesOn = ({ spend: database, records, keyChanges }: Partial<OpenDatabase>) =>
      Effect.map(openKeyring(keyChanges), (keyring): SpendStores => {
        const shared = redis === undefined ? database?.records : undefined
        return { database, limits: inRedis ?? database, records, shared, keyring }
      })
    const given = Option.getOrUndefined(yield* Effect.serviceOption(SpendStore))
    let spend = yield* storesOn(given ? withRecords(given) : {})

    const spendFor: Stores["spendFor"] = ({ database, keys = [], teams = {} }) =>
      Effect.gen(function* () {
        const isNeeded =
          redis === undefined && [...keys, ...Object.values(teams)].some((it) => it?.budget !== undefined)
        const place = reveal(database) ?? (isNeeded ? defaultDatabase(isSimulated) : undefined)
        if (spend.database !== undefined || place === undefined) return spend
        return (spend = yield* Effect.flatMap(Scope.extend(openDatabase(place), scope), storesOn))
      })
    const bytes = (responseCache?.maxMiB ?? DEFAULT_CACHE_MIB) * 2 ** 20
    return { store: redis ? makeRedisGatewayStore(redis) : yield* makeMemoryGatewayStore(bytes), spendFor }
  })
