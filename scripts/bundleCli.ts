// Effect is hundreds of modules, and loading them one by one took most of the command's start-up time.
import { build, type Plugin } from "esbuild"
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import manifest from "../package.json" with { type: "json" }

const OUT = "dist/bin"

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

/** Effect imports these two at once, and each takes as long to load as all the rest. */
const STAND_INS = new Map([
  // Only test data is made with it.
  ["fast-check", "module.exports = {}"],
  // Only the gateway uses it, and it is reached through the package that installs it.
  [
    "../Undici.js",
    `import { createRequire } from "node:module"
    const undici = () => createRequire(import.meta.url)("@effect/platform-node/Undici")
    export function Agent(options) { return new (undici().Agent)(options) }
    export const getGlobalDispatcher = () => undici().getGlobalDispatcher()`
  ]
])

const standIns: Plugin = {
  name: "stand-ins",
  setup: ({ onResolve, onLoad }) => {
    onResolve({ filter: /fast-check|Undici/ }, ({ path }) =>
      STAND_INS.has(path) ? { path, namespace: "stand-in" } : undefined
    )
    onLoad({ filter: /^/, namespace: "stand-in" }, ({ path }) => ({ contents: STAND_INS.get(path)! }))
  }
}

const { metafile } = await build({
  entryPoints: { heddle: "src/programs/cli/main.ts" },
  outdir: OUT,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  minifyWhitespace: true,
  minifySyntax: true,
  // The CommonJS packages inside, such as ws, require Node's own modules.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);'
  },
  metafile: true,
  logLevel: "warning",
  plugins: [standIns, outside]
})

// The module that serves the dashboard reads these from beside itself, in the bundle and in the library.
const DASHBOARD = "programs/gateway/dashboard"
for (const folder of [OUT, join("dist", DASHBOARD)]) {
  cpSync(join("src", DASHBOARD, "public"), join(folder, "public"), { recursive: true })
}

const bundled = Object.values(metafile.outputs)
  .flatMap(({ inputs }) => Object.entries(inputs).filter(([, { bytesInOutput }]) => bytesInOutput > 0))
  .flatMap(([path]) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [])

const licenceOf = (folder: string): string => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name))
  if (file === undefined) throw new Error(`${folder} would be bundled, and has no licence file.`)
  return `${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(join(folder, file), "utf8")}`
}

writeFileSync(join(OUT, "LICENSES.txt"), [...new Set(bundled)].sort().map(licenceOf).join("\n---\n\n"))
