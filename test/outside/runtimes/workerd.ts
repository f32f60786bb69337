import { once } from "node:events"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { onTestFinished } from "vitest"
import { start } from "../support/processes.js"
import { isolated } from "./programs.js"

/** The earliest that docs/reference/runtimes.md allows. */
const COMPATIBILITY_DATE = "2026-03-17"

const config = (module: string, variables: Record<string, string>) => `
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "app", worker = (
      modules = [(name = "worker.js", esModule = embed "${module}.bundle.js")],
      compatibilityDate = "${COMPATIBILITY_DATE}",
      compatibilityFlags = ["nodejs_compat"],
      bindings = [${Object.entries(variables)
        .map(([name, text]) => `(name = "${name}", text = "${text}")`)
        .join()}]
    )),
    (name = "internet", network = (allow = ["127.0.0.1/32"]))
  ],
  sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "app")]
);`

/** Serves an app's bundle until the test ends, and gives its URL. It can reach loopback only. */
export const serveWorker = async (workerd: string, app: string, module: string, variables: Record<string, string>) => {
  writeFileSync(join(app, "config.capnp"), config(module, variables))
  const { child, ended } = start(app, [...isolated(app), workerd, "serve", "config.capnp", "--control-fd=1"])
  onTestFinished(() => void child.kill("SIGKILL"))
  const failed = ended.then(({ stderr }) => Promise.reject(new Error(stderr)))
  const [line] = await Promise.race([once(child.stdout, "data"), failed])
  return `http://127.0.0.1:${(JSON.parse(line) as { port: number }).port}`
}
