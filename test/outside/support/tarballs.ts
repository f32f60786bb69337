import { join } from "node:path"
import manifest from "../../../package.json" with { type: "json" }
import { ROOT } from "../../docs/pages.js"
import { run } from "./processes.js"

/** Builds the working tree, and gives the path of each package's tarball in `folder`. */
export const packBoth = async (folder: string) => {
  await run(ROOT, "npm", "pack", "--pack-destination", folder)
  await run(ROOT, "npx", "tsx", "scripts/packStandalone.ts", folder)
  const pathOf = (name: string) => join(folder, `${name}-${manifest.version}.tgz`)
  return { heddle: pathOf("heddle"), "heddle-standalone": pathOf("heddle-standalone") }
}
