// The config and the database that `serve`, `keys` and `spend` have to agree on.
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { existsSync } from "node:fs"
import { dirname, resolve } from "node:path"
import { reveal } from "../../../../schema/internal/headers.js"
import type { SetupError } from "../../../../schema/ModelError.js"
import type { StoreUnavailable } from "../../../../services/spendStore.js"
import { type Config, defaultDatabase, isLoopback, parseListen } from "../../../gateway/config/config.js"
import { readConfigFile } from "../../../gateway/config/file.js"
import { vendorsWithKeys } from "../../../gateway/config/providers.js"
import { databaseOf } from "../../../gateway/config/variables.js"
import type { GatewayError } from "../../../gateway/error.js"
import { type Failure, RunFailed, UsageError } from "../../failure.js"
import type { Host } from "../../host.js"

const DEFAULT_FILE = "heddle.yaml"

export const CONFIG_OPTION = {
  type: "string",
  placeholder: "FILE",
  description: `The gateway's config. By default ${DEFAULT_FILE}, if this folder has one.`
} as const

export const configFile = (given: string | undefined): string | undefined =>
  given ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined)

export const loadConfig = (file: string | undefined): Effect.Effect<Config, SetupError> =>
  file === undefined ? Effect.succeed({}) : readConfigFile(file)

/** Only on loopback: on a public address, a forgotten key variable would give real callers simulated replies. */
export const wantsSimulator = ({ providers, listen }: Config): Effect.Effect<boolean, SetupError> =>
  Effect.map(vendorsWithKeys, (vendors) => !providers && vendors.length === 0 && isLoopback(parseListen(listen)!.host))

export const defaultPlace = (file: string | undefined, isSimulated: boolean): string =>
  resolve(dirname(file ?? DEFAULT_FILE), defaultDatabase(isSimulated))

/** The database that the config names, if it names one that another process can open. */
export const namedPlace = (config: Config): Effect.Effect<string | undefined, SetupError | UsageError> =>
  Effect.filterOrFail(
    Effect.map(databaseOf(config), reveal),
    (place) => place !== "memory",
    () => new UsageError({ message: "config.database is memory, which only the gateway can reach. Use its admin API." })
  )

/** These errors name config keys, so they must not be reworded as command-line options. */
export const asCommand = (
  run: Effect.Effect<void, Failure | GatewayError | StoreUnavailable, Host | Scope.Scope>
): Effect.Effect<void, Failure, Host> =>
  Effect.catchTags(Effect.scoped(run), {
    SetupError: ({ message }) => new UsageError({ message }),
    GatewayError: ({ message }) => new UsageError({ message }),
    StoreUnavailable: ({ message, isDropped }) => new (isDropped ? UsageError : RunFailed)({ message })
  })
