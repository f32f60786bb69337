// Tests run the source as Node runs the package. Vitest's own loader would transform all of it in every run, and send
// each call between two modules through a getter.
import { build } from "esbuild"
import { cpSync, existsSync, readdirSync, rmSync } from "node:fs"
import { dirname, join, relative, resolve } from "node:path"
import type { Plugin } from "vitest/config"

const ROOT = resolve(import.meta.dirname, "../..")
const SOURCE = join(ROOT, "src")
const DASHBOARD = "programs/gateway/dashboard/public"

/** Vitest leaves what is in node_modules to Node. */
const OUT = join(ROOT, "node_modules/.cache", `heddle-${process.pid}`)

/** Points imports of the source at its compiled copy. Watch mode keeps Vitest's loader, which sees edits. */
export const compiledSource = (): Plugin => {
  let watching = false
  return {
    name: "compiled-source",
    enforce: "pre",
    configureVitest: ({ vitest }) => void (watching = vitest.config.watch),
    resolveId: (id, importer = ROOT) => {
      if (watching || !/^[./].*\.[jt]s$/.test(id)) return undefined
      const path = relative(SOURCE, resolve(dirname(importer), id))
      return path.startsWith("..") ? undefined : join(OUT, path.replace(/\.ts$/, ".js"))
    }
  }
}

/** The global setup. It runs for the root and for each project, and the first of them compiles. */
export default async () => {
  process.env.COMPILED_SOURCE = OUT
  if (existsSync(OUT)) return undefined
  const files = readdirSync(SOURCE, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"))
  await build({
    entryPoints: files.map((file) => join(SOURCE, file)),
    outdir: OUT,
    sourcemap: true,
    sourcesContent: false
  })
  cpSync(join(SOURCE, DASHBOARD), join(OUT, DASHBOARD), { recursive: true })
  cpSync(join(ROOT, "package.json"), join(OUT, "package.json"))
  return () => rmSync(OUT, { recursive: true })
}
