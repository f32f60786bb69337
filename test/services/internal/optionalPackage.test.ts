import { expect, it } from "@effect/vitest"
import { Effect, Exit } from "effect"
import { build } from "esbuild"
import { join } from "node:path"
import manifest from "../../../package.json" with { type: "json" }
import { loadOptional } from "../../../src/services/internal/optionalPackage.js"
import { ROOT } from "../../docs/pages.js"

const failing = (error: Error) => loadOptional("A store", "redis@6", () => Promise.reject(error))

it.effect.each([
  Object.assign(new Error("Cannot find package 'redis'"), { code: "ERR_MODULE_NOT_FOUND" }),
  Object.assign(new Error("Cannot find module 'redis'"), { code: "MODULE_NOT_FOUND" }),
  new Error('No such module "redis".'),
  new Error('Could not resolve "redis" imported by "heddle". Is it installed?')
])("a missing package is named: $message", (error) =>
  Effect.map(Effect.flip(failing(error)), ({ message }) => expect(message).toMatch(/Run: npm install redis@6$/))
)

it.effect("a package that fails to load is not called missing", () => {
  const error = new SyntaxError("Unexpected token")
  return Effect.map(Effect.exit(failing(error)), (exit) => expect(exit).toEqual(Exit.die(error)))
})

it("the library bundles without its optional packages", async () => {
  // These two come with @effect/platform-node.
  const installed = ["@effect/cluster", "@effect/workflow"]
  const missing = [...Object.keys(manifest.peerDependenciesMeta), "libsql"].filter((name) => !installed.includes(name))
  const { errors, warnings } = await build({
    entryPoints: [join(ROOT, "src/index.ts")],
    bundle: true,
    write: false,
    format: "esm",
    platform: "node",
    external: ["effect", "@effect/platform", "@effect/platform-node", ...installed],
    alias: Object.fromEntries(missing.map((name) => [name, "not-installed"])),
    logLevel: "silent"
  })
  expect([...errors, ...warnings]).toEqual([])
})
