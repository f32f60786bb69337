// Joins the modules that always load together, since Node spends longer on finding and linking a module than on running it.
// Nothing is minified and no package is bundled. Rollup does it, because in esbuild's chunks every entry imports every
// chunk that it reaches, which costs what the joining saves.
import { copyFileSync } from "node:fs"
import { rollup } from "rollup"
import { copyDashboard } from "./bundle.js"
import { publicFiles } from "./publicModules.js"

const library = await rollup({
  input: Object.fromEntries(publicFiles.map((file) => [file, `./build/${file}`])),
  external: /^[\w@]/,
  treeshake: { moduleSideEffects: false }
})

await library.write({
  dir: "dist",
  entryFileNames: "[name]",
  chunkFileNames: "chunks/[name]-[hash].js",
  hoistTransitiveImports: false,
  minifyInternalExports: false
})

// Bundled, its namespaces would be objects, from which an app's bundler could drop nothing.
copyFileSync("build/index.js", "dist/index.js")
copyDashboard("dist/chunks")
