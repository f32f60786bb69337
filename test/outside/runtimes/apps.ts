// Empty apps with a packed tarball installed, and no optional package.
import { build, transformSync } from "esbuild"
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { builtinModules } from "node:module"
import { join } from "node:path"
import { ROOT } from "../../docs/pages.js"
import { run } from "../support/processes.js"
import { packBoth } from "../support/tarballs.js"

export const WAYS = [
  { way: "heddle", app: "heddle", module: "effect" },
  { way: "heddle/promise", app: "heddle", module: "promise" },
  { way: "heddle-standalone", app: "heddle-standalone", module: "promise" }
] as const

const SOURCES = join(import.meta.dirname, "app")

const toJavaScript = (source: string) => transformSync(source, { loader: "ts" }).code

const entries = (module: string) => {
  const imports = `import { runChecks } from "./checks.js"\nimport { way } from "./${module}.js"\n`
  return {
    main: `${imports}console.log(await runChecks(way, process.argv.slice(2)))`,
    worker: `${imports}export default {
      fetch: async ({ url }) => new Response(await runChecks(way, new URL(url).pathname.slice(1).split(",")))
    }`
  }
}

/** Node's `fetch` with limits of a second, in place of five minutes. */
const IMPATIENT = `await fetch("data:,")
const key = [2, 1].map((version) => Symbol.for("undici.globalDispatcher." + version)).find((key) => key in globalThis)
globalThis[key] = new globalThis[key].constructor({ headersTimeout: 1000, bodyTimeout: 1000 })`

const ALL_MODULES = `import * as heddle from "heddle"
export default { fetch: () => Response.json(Object.keys(heddle)) }`

/** The README's first program on the Effect API, pointed at the test's provider. */
const firstProgram = () => {
  const programs = readFileSync(join(ROOT, "README.md"), "utf8").split(/^```.*/m)
  const program = programs.find((text) => text.includes("NodeRuntime.runMain"))!
  const local = program.replace(/(Provider\.layer\("anthropic\/[^"]+")\)/, "$1, { baseUrl: process.env.PROVIDER_URL })")
  if (local === program) throw new Error("The README's program has changed, and would reach a real provider.")
  return local
}

/** Leaves the apps `heddle` and `heddle-standalone` in `folder`. */
export const installApps = async (folder: string): Promise<void> => {
  const tarballs = await packBoth(folder)
  for (const { way, app, module } of WAYS.filter(({ way }) => way !== "heddle")) {
    const write = (name: string, text: string) => writeFileSync(join(folder, app, name), text)
    mkdirSync(join(folder, app))
    write("package.json", JSON.stringify({ type: "module" }))
    await run(join(folder, app), "npm", "install", "--no-audit", "--no-fund", tarballs[app])
    for (const name of readdirSync(SOURCES)) {
      const source = readFileSync(join(SOURCES, name), "utf8").replace('"heddle/promise"', `"${way}"`)
      write(name.replace(/ts$/, "js"), toJavaScript(source))
    }
    for (const name of app === "heddle" ? [module, "effect"] : [module])
      for (const [kind, text] of Object.entries(entries(name))) write(`${name}.${kind}.js`, text)
    write("impatient.js", IMPATIENT)
  }
  writeFileSync(join(folder, "heddle/readme.js"), toJavaScript(firstProgram()))
  writeFileSync(join(folder, "heddle/all.worker.js"), ALL_MODULES)
  writeFileSync(join(folder, "heddle/manual.txt"), "Thread it. ")
}

/** With the conditions that wrangler uses. Like wrangler, it leaves only Node's own modules to the runtime. */
export const bundleWorker = (app: string, module: string) =>
  build({
    entryPoints: [join(app, `${module}.worker.js`)],
    outfile: join(app, `${module}.bundle.js`),
    bundle: true,
    format: "esm",
    target: "es2024",
    keepNames: true,
    conditions: ["workerd", "worker", "browser"],
    external: ["node:*", ...builtinModules],
    banner: { js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom("/");' },
    logLevel: "silent"
  })
