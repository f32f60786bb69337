import { defineConfig } from "vitest/config"
import { compiledSource } from "./test/support/compile.ts"
import { sourcesByImport } from "./test/support/sources.ts"
import { THOROUGH } from "./test/support/thorough.ts"

/** Checks that need more than the checkout: recorded traffic, real servers, a browser, an install, or minutes. */
const outside = ["traffic", "faults", "server", "services", "browser", "install", "runtimes", "checks", "soak"]

/** Kept out of `npm test`. */
const slow = "test/**/*.slow.test.ts"

/** The costliest files, which run only with THOROUGH=1, as in .ci/release. */
const costliest = [
  "test/layers/providers/batch/limits.slow.test.ts",
  "test/programs/doctor/losses.slow.test.ts",
  "test/programs/gateway/{bodies,sockets}.slow.test.ts",
  "test/outside/server/llmprobe.test.ts",
  "test/outside/services/{batchSpend,sharedBudget}.test.ts",
  "test/outside/traffic/autopilot.test.ts"
]

export default defineConfig({
  // Docs and examples import "heddle" as users do, and get the source.
  resolve: {
    alias: Object.entries(sourcesByImport).map(([name, replacement]) => ({
      find: new RegExp(`^${name}$`),
      replacement
    }))
  },
  plugins: [compiledSource()],
  test: {
    exclude: THOROUGH ? [] : costliest,
    globalSetup: ["test/support/compile.ts"],
    setupFiles: ["test/support/setup.ts"],
    // Loading Effect once for each file would take most of the run.
    isolate: false,
    // The default leaves one core idle, which is half of a small machine.
    maxWorkers: "100%",
    // Effect makes many objects that live briefly. With Node's small young generation, collecting them takes a tenth of the run.
    poolOptions: { forks: { execArgv: ["--min-semi-space-size=64", "--max-semi-space-size=64"] } },
    // On a busy machine the default would list most tests as slow.
    slowTestThreshold: 5_000,
    // The time limits catch hangs. They leave room for a machine that runs all the checks at once.
    projects: [
      {
        extends: true,
        test: { name: "unit", include: ["test/**/*.test.ts"], exclude: ["test/outside/**", slow], testTimeout: 120_000 }
      },
      { extends: true, test: { name: "slow", include: [slow], testTimeout: 300_000 } },
      ...outside.map((name) => ({
        extends: true,
        test: {
          name,
          include: [`test/outside/${name}/**/*.test.ts`],
          testTimeout: 300_000,
          hookTimeout: 900_000,
          globalSetup: name === "install" ? ["test/outside/install/pack.ts"] : []
        }
      }))
    ]
  }
})
