import { readdirSync } from "node:fs"
import { basename, sep } from "node:path"

/** A file in src/ whose name starts with a capital is a public module. */
const modules = readdirSync(new URL("../src", import.meta.url), { recursive: true, encoding: "utf8" })
  .filter((file) => /^[A-Z]\w*\.ts$/.test(basename(file)))
  .map((file) => ({ name: basename(file, ".ts"), path: file.replaceAll(sep, "/").replace(/\.ts$/, ".js") }))
  .sort((a, b) => a.name.localeCompare(b.name, "en"))

/** What src/index.ts should hold. */
export const index = modules.map(({ name, path }) => `export * as ${name} from "./${path}"\n`).join("")

/** Ways in that the root leaves out: one shows no Effect, and the other imports an optional peer. */
export const entries = { promise: "programs/promise/index.js", "effect-ai": "programs/bridges/effectAi.js" }

/** Every file that can be imported, apart from the root. */
export const publicFiles = [...modules.map(({ path }) => path), ...Object.values(entries)]

/** What the `exports` of package.json should hold. */
export const exportMap = {
  ".": "./dist/index.js",
  ...Object.fromEntries(modules.map(({ name, path }) => [`./${name}`, `./dist/${path}`])),
  ...Object.fromEntries(Object.entries(entries).map(([name, path]) => [`./${name}`, `./dist/${path}`])),
  "./package.json": "./package.json"
}
