// Writes the library's JavaScript from the compiler's. Nothing is minified, and no package is bundled.
import { copyFileSync } from "node:fs"
import { joinModules } from "./bundle.js"
import { publicFiles } from "./publicModules.js"

await joinModules("build", publicFiles, "dist")

// Joined, its namespaces would be objects, from which an app's bundler could drop nothing.
copyFileSync("build/index.js", "dist/index.js")
