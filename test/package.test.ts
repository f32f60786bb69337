import { readFileSync } from "node:fs"
import { isBuiltin } from "node:module"
import { join } from "node:path"
import { expect, it } from "vitest"
import manifest from "../package.json" with { type: "json" }
import { exportMap, index } from "../scripts/publicModules.js"
import * as root from "../src/index.js"
import { filesIn, ROOT } from "./docs/pages.js"

const read = (path: string) => readFileSync(join(ROOT, path), "utf8")

it("lists every public module, and nothing else, in exports and in the root", () => {
  expect(manifest.exports, "Run: npm run exports").toEqual(exportMap)
  expect(read("src/index.ts"), "Run: npm run exports").toBe(index)
})

it("gives the same module as a namespace of the root and as a subpath", async () => {
  for (const [name, namespace] of Object.entries(root)) {
    expect(await import(/* @vite-ignore */ `heddle/${name}`), name).toBe(namespace)
  }
})

it("imports only packages that an install brings or names as peers", () => {
  // heddle-standalone takes "effect4" for the app's own Effect.
  const declared = ["effect4", ...Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })]
  const undeclared = filesIn("src", ".ts").flatMap((path) =>
    [...read(path).matchAll(/(?:^(?:import|export|\}) (?:[^"\n]* )?from |\bimport\()"((?:@[\w-]+\/)?\w[\w:.-]*)/gm)]
      .filter(([, name]) => !isBuiltin(name!) && !declared.includes(name!))
      .map(([, name]) => `${path}: ${name}`)
  )
  expect(undeclared).toEqual([])
})

it("shows each public function and constant in a user doc", () => {
  const pages = ["README.md", ...filesIn("docs", ".md"), ...filesIn("examples", ".ts")]
    .filter((path) => !path.startsWith("docs/contributing/"))
    .map(read)
  const unshown = [...read("api.txt").matchAll(/^## heddle\/(\S+)\n([^]*?)\n\n/gm)].flatMap(([, module, members]) =>
    [...members!.matchAll(/^(?:function|const) (\w+)/gm)]
      // A page that is about a module may leave the module's name out.
      .filter(([, name]) => {
        const mention = new RegExp(`(${module}\\.|\`|import \\{[^}]* )${name}\\b`)
        return !pages.some((page) => page.includes(module!) && mention.test(page))
      })
      .map(([, name]) => `${module}.${name}`)
  )
  expect(unshown, "Document them, or make them internal").toEqual([])
})
