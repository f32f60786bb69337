import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { dirname, resolve } from "node:path"
import type { SetupError } from "../../../schema/ModelError.js"
import { readTextFile } from "../../shared/textFile.js"
import { parseYaml } from "../../shared/yaml.js"
import { badConfig, type Config, decodeConfig, FOLDER, isDatabaseFile } from "./config.js"

const besideFile = (path: string, config: Config): Config => {
  const [folder, { database }] = [resolve(dirname(path)), config]
  if (database === undefined) return { ...config, [FOLDER]: folder }
  return typeof database === "string" && isDatabaseFile(database)
    ? { ...config, database: resolve(folder, database) }
    : config
}

export const readConfigFile = (path: string): Effect.Effect<Config, SetupError> =>
  Effect.flatMap(readTextFile(path), (text) =>
    Either.mapLeft(parseYaml(text), badConfig).pipe(
      Either.flatMap(decodeConfig),
      Either.map((config) => besideFile(path, config)),
      Either.mapLeft(({ message }) => badConfig(`${path}: ${message}`))
    )
  )
