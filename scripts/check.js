// Types, Effect's rules and the linter. Each runs even if one before it fails.
import { spawnSync } from "node:child_process"

// A native TypeScript with Effect's rules built in. Each further checker would work out the shared types again.
const compiler = "effect-tsgo tsrs --checkers 1 --pretty false"

const checks = {
  types: compiler,
  dashboard: `${compiler} --project src/programs/gateway/dashboard`,
  // The one format that has a line for each fault, with its advice.
  lint: "oxlint --format agent"
}

const fails = (name) => spawnSync(checks[name], { shell: true, stdio: "inherit" }).status !== 0
const failed = Object.keys(checks).filter(fails)
console.log(failed.length > 0 ? `Failed: ${failed.join(", ")}` : `Passed: ${Object.keys(checks).join(", ")}`)
process.exitCode = failed.length > 0 ? 1 : 0
