import { readFileSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"

const ROOT = new URL("../../", import.meta.url)
const { exports } = JSON.parse(readFileSync(new URL("package.json", ROOT), "utf8")) as {
  exports: Record<string, string>
}

/** The source file behind each import that the package offers, such as `heddle/Anthropic`. */
export const sourcesByImport = Object.fromEntries(
  Object.entries(exports).map(([subpath, target]) => [
    `heddle${subpath.slice(1)}`,
    fileURLToPath(new URL(target.replace(/^\.\/dist\/(.*)\.js$/, "src/$1.ts"), ROOT))
  ])
)

/** Where compile.ts has put the file at `path` in src, for a process that a test starts. */
export const compiled = (path: string): string => join(process.env.COMPILED_SOURCE!, path)
