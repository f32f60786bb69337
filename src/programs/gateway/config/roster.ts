import * as Either from "effect/Either"
import { suggestName } from "../../../schema/internal/nearest.js"
import type { SetupError } from "../../../schema/ModelError.js"
import type { Key, Limits } from "./access.js"
import { badConfig, type Config } from "./config.js"

/** The keys and the teams of a config. */
export interface Roster {
  /** By their hash. */
  readonly keys: ReadonlyMap<string, Key>
  readonly teams: ReadonlyMap<string, Limits>
}

/** Completes a sentence that starts with the setting, if the team is not known. */
export const teamProblem = ({ teams }: Pick<Roster, "teams">, team: string | undefined): string | undefined =>
  team === undefined || teams.has(team)
    ? undefined
    : `is not under teams in the config. ${teams.size > 0 ? suggestName(team, [...teams.keys()]) : "Add it there first."}`

/** Its keys' variables have been read. */
export const rosterOf = (config: Pick<Config, "keys" | "teams">): Either.Either<Roster, SetupError> => {
  const teams = new Map(Object.entries(config.teams ?? {}).map(([name, team]) => [name, team ?? {}]))
  const keys = new Map<string, Key>()
  const ids = new Set<string>()
  for (const [at, key] of (config.keys ?? []).entries()) {
    const sha256 = key.sha256!.toLowerCase()
    const repeated = ids.has(key.id) ? "id" : keys.has(sha256) ? "sha256" : undefined
    if (repeated !== undefined)
      return Either.left(badConfig(`config.keys[${at}].${repeated} repeats an earlier key's. Give each its own.`))
    const problem = teamProblem({ teams }, key.team)
    if (problem !== undefined) return Either.left(badConfig(`config.keys[${at}].team ${problem}`))
    ids.add(key.id)
    keys.set(sha256, { ...key, sha256 })
  }
  return Either.right({ keys, teams })
}
