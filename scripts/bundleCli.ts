// Effect is hundreds of modules, and loading them one by one took most of the command's start-up time.
import type { Plugin } from "esbuild"
import { chmodSync, copyFileSync } from "node:fs"
import manifest from "../package.json" with { type: "json" }
import { bundle, joinModules } from "./bundle.js"

/** Installing @effect/sql-pg brings these. */
const PG_DRIVER = ["pg", "pg-connection-string", "pg-cursor"]

/** All but Effect's own packages stay outside, so that users get their updates. */
const outside: Plugin = {
  name: "outside",
  setup: ({ onResolve }) => {
    const names = [...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }), ...PG_DRIVER]
    onResolve({ filter: /^[^.]/ }, ({ path }) =>
      !/^@?effect/.test(path) && names.some((name) => `${path}/`.startsWith(`${name}/`))
        ? { external: true, sideEffects: false }
        : undefined
    )
  }
}

/** It takes as long to load as all the rest. Only the gateway uses it, and reaches it through the package that installs it. */
const UNDICI = `import { createRequire } from "node:module"
  const undici = () => createRequire(import.meta.url)("@effect/platform-node/Undici")
  export function Agent(options) { return new (undici().Agent)(options) }
  export const getGlobalDispatcher = () => undici().getGlobalDispatcher()`

await bundle(
  {
    entryPoints: { heddle: "src/programs/cli/main.ts" },
    outdir: "build/bin",
    // The CommonJS packages inside, such as ws, require Node's own modules.
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);'
    },
    plugins: [outside]
  },
  { "../Undici.js": UNDICI }
)

await joinModules("build/bin", ["heddle.js"], "dist/bin")
chmodSync("dist/bin/heddle.js", 0o755)
copyFileSync("build/bin/LICENSES.txt", "dist/bin/LICENSES.txt")
