// What is wrong with a config only in view of the keys in the database.
import * as Either from "effect/Either"
import type { SetupError } from "../../../schema/ModelError.js"
import { badConfig, type Config, isLoopback, parseListen } from "../config/config.js"
import { type Roster, teamProblem } from "../config/roster.js"
import type { Keyring } from "./keyring.js"

const refuseWithoutKeys =
  (isExposed: (config: Config) => boolean, message: string) =>
  (config: Config, keyring: Keyring): Either.Either<void, SetupError> =>
    config.keys === undefined && !keyring.hasHadKeys && isExposed(config)
      ? Either.left(badConfig(message))
      : Either.void

type Check = ReturnType<typeof refuseWithoutKeys>

export const checkCors: Check = refuseWithoutKeys(
  ({ cors = [] }) => cors.includes("*"),
  'config.cors has "*", which without keys lets any web page spend. List the origins.'
)

export const checkListen: Check = refuseWithoutKeys(
  ({ listen }) => !isLoopback(parseListen(listen)!.host),
  "config.listen is not on loopback, so anyone who can reach it could spend. First add a key: `heddle keys add --id admin --scopes admin`."
)

/** What keeps the config and the database's keys from working together. */
export const conflictsOf = (keyring: Keyring, roster: Roster): ReadonlyArray<string> =>
  keyring.list(roster).flatMap(({ key: { id, team } }, at, all) => {
    if (all[at - 1]?.key.id === id)
      return `The config and the database each have a key with the id ${id}. Give the config's another id.`
    return teamProblem(roster, team) === undefined
      ? []
      : `The key ${id} is in the team ${team}, which is not under config.teams. Put the team there, or move or revoke the key.`
  })
