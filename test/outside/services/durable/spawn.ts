import { ROOT } from "../../../docs/pages.js"
import { bundled } from "../../support/bundle.js"
import { start } from "../../support/processes.js"

/** Starts a runner of the shop's agent as a process of its own. */
export const spawnRunner = (url: string, origin: string, options: object = {}) =>
  start(ROOT, [
    process.execPath,
    bundled("test/outside/services/durable/runner.ts"),
    JSON.stringify({ url, origin, ...options })
  ])
