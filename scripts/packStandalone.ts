// Packs heddle-standalone after a build: heddle/promise with an Effect 3 of its own, and a layer for the app's Effect 4.
// It has to be a bundle. Given an alias or a dependency, @effect/platform would still find the app's Effect.
// The tarball goes to the folder that is named, or else to the project's root.
import type { Plugin } from "esbuild"
import { execSync } from "node:child_process"
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import ts from "typescript"
import manifest from "../package.json" with { type: "json" }
import { bundle } from "./bundle.js"
import { entries } from "./publicModules.js"

const EFFECT_4 = "src/programs/bridges/effect4.ts"

/** Any version, since an app that has another must still be able to install this. */
const OPTIONAL = ["@ai-sdk/provider", "@valibot/to-json-schema", "libsql", "pg", "redis", "zod"]

const peerDependencies = { effect: "^3 || ^4.2.0", ...Object.fromEntries(OPTIONAL.map((name) => [name, "*"])) }

const standalone = {
  name: "heddle-standalone",
  version: manifest.version,
  description: "heddle for apps that are not on Effect 3: async functions, an AI SDK model, and a layer for Effect 4.",
  license: manifest.license,
  type: "module",
  sideEffects: false,
  engines: manifest.engines,
  // For TypeScript's older resolution, which does not read `exports`.
  types: "./dist/index.d.ts",
  exports: { ".": "./dist/index.js", "./effect": "./dist/effect.js", "./package.json": "./package.json" },
  dependencies: { "@standard-schema/spec": manifest.dependencies["@standard-schema/spec"] },
  peerDependencies,
  peerDependenciesMeta: Object.fromEntries(Object.keys(peerDependencies).map((name) => [name, { optional: true }]))
}

const README = `# ${standalone.name}

${standalone.description}

\`\`\`ts
import { createClient } from "heddle-standalone"

const reply = await createClient({ model: "anthropic/claude-sonnet-5-6", simulator: {} }).request("Hello")
console.log(reply.text, reply.cost?.total)
\`\`\`

The guide is docs/guides/async.md in heddle's own package and repository.
`

/** Replaces text in one file of the bundle. The build fails if the file or the text is gone. */
const edit = (filter: RegExp, text: string, replacement: string): Plugin => ({
  name: "edit",
  setup: ({ onLoad, onEnd }) => {
    let isFound = false
    onLoad({ filter }, ({ path }) => {
      const source = readFileSync(path, "utf8")
      isFound ||= source.includes(text)
      return { contents: source.replaceAll(text, replacement), loader: "default" }
    })
    onEnd(() => (isFound ? undefined : { errors: [{ text: `No file like ${filter.source} holds ${text}.` }] }))
  }
})

/** @effect/sql-pg imports these at once, which would fail the bundler of any app that lacks them. */
const PG_DRIVER = {
  // For streamed queries and for the attributes of spans. A spend store has neither.
  "pg-cursor": "export default undefined",
  "pg-connection-string": "export const parse = () => ({})"
}

/** For the same reason, pg itself is loaded on use, in the way that bundlers and every runtime can follow. */
const lazyPg = [
  edit(/sql-pg.dist.esm.PgClient\.js$/, 'import * as Pg from "pg"', "let Pg; export const usePg = (pg) => (Pg = pg)"),
  edit(
    /postgresPackage\.ts$/,
    'import("@effect/sql-pg/PgClient").catch(rethrow)',
    `Promise.all([import("pg").catch(rethrow), import("@effect/sql-pg/PgClient")])
      .then(([pg, client]) => (client.usePg(pg.default), client))`
  )
]

const appsEffect: Plugin = {
  name: "the app's Effect",
  setup: ({ onResolve }) =>
    onResolve({ filter: /^effect4\// }, ({ path }) => ({ path: path.replace("effect4", "effect"), external: true }))
}

const folder = mkdtempSync(join(tmpdir(), "heddle-standalone-"))
try {
  const dist = join(folder, "dist")
  await bundle(
    {
      entryPoints: { index: resolve("src", entries.promise), effect: EFFECT_4 },
      outdir: dist,
      // Node prints the line that an uncaught error came from.
      lineLimit: 120,
      // Outside Node, the CommonJS builds could not require anything.
      mainFields: ["module", "main"],
      external: OPTIONAL,
      plugins: [
        appsEffect,
        ...lazyPg,
        // Copies of Effect 3 share their state under this name, whatever their versions.
        edit(/effect.dist.esm.GlobalValue\.js$/, "effect/GlobalValue", `heddle-standalone/${manifest.version}`),
        // @effect/sql-pg is in the bundle, and would not install beside Effect 4.
        edit(/stores.sql.postgres\.ts$/, "@effect/sql-pg@0.53", "pg")
      ]
    },
    PG_DRIVER
  )

  copyFileSync(join("dist", entries.promise.replace(/js$/, "d.ts")), join(dist, "index.d.ts"))
  const { outputText } = ts.transpileDeclaration(readFileSync(EFFECT_4, "utf8"), {})
  const declarations = outputText.replaceAll('"effect4/', '"effect/').replace(/"\.\.\/promise\/.*"/g, '"./index.js"')
  writeFileSync(join(dist, "effect.d.ts"), declarations)

  for (const file of ["LICENSE", "NOTICE.md"]) copyFileSync(file, join(folder, file))
  writeFileSync(join(folder, "README.md"), README)
  writeFileSync(join(folder, "package.json"), `${JSON.stringify(standalone, null, 2)}\n`)
  const env = { ...process.env, npm_config_pack_destination: resolve(process.argv[2] ?? ".") }
  execSync("npm pack --loglevel warn", { cwd: folder, env, stdio: "inherit" })
} finally {
  rmSync(folder, { recursive: true })
}
