import { fileURLToPath } from "node:url"
import { start } from "../../support/processes.js"

/** Starts a runner of the shop's agent as a process of its own. */
export const spawnRunner = (url: string, origin: string, options: object = {}) =>
  start(fileURLToPath(new URL(".", import.meta.url)), [
    process.execPath,
    "--import",
    "tsx",
    "runner.ts",
    JSON.stringify({ url, origin, ...options })
  ])
