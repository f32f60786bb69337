import { buildSync } from "esbuild"
import { renameSync } from "node:fs"
import { join } from "node:path"
import { ROOT } from "../../docs/pages.js"

const built = new Set<string>()

/**
 * Gives the program at `entry`, a path from the project's root, as one file of JavaScript. Each test process builds it
 * once, which costs less than one start through tsx.
 */
export const bundled = (entry: string): string => {
  const path = join(ROOT, "node_modules/.cache/test-programs", `${entry}.mjs`)
  if (built.has(path)) return path
  // Renamed into place, since another process may be reading the last build.
  const outfile = `${path}.${process.pid}`
  buildSync({
    entryPoints: [join(ROOT, entry)],
    outfile,
    bundle: true,
    format: "esm",
    platform: "node",
    // The CommonJS packages inside require Node's own modules.
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);'
    },
    logLevel: "error"
  })
  renameSync(outfile, path)
  built.add(path)
  return path
}
