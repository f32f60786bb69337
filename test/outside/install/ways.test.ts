// The ways in for apps that are not written on heddle's Effect API. Each app is compiled by its own types, and then run.
// Those that install a whole Effect are left to the release checks.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, inject, it } from "vitest"
import manifest from "../../../package.json" with { type: "json" }
import { readPages, ROOT } from "../../docs/pages.js"
import { THOROUGH } from "../../support/thorough.js"
import { run, scratchFolder, start } from "../support/processes.js"
import { tsc } from "./tools.js"

const scratch = scratchFolder()
afterAll(scratch.remove)

const tarballs = inject("tarballs")
const pinned = (name: keyof typeof manifest.devDependencies) => `${name}@${manifest.devDependencies[name]}`

/** An app with `name` and `others` installed, before the tests that follow. */
const appWith = (name: keyof typeof tarballs, ...others: Array<string>) => {
  const folder = join(scratch.path, [name, ...others].join().replace(/\W+/g, "-"))
  const write = (file: string, text: string) => writeFileSync(join(folder, file), text)
  beforeAll(async () => {
    mkdirSync(folder)
    write("package.json", JSON.stringify({ type: "module" }))
    await run(folder, "npm", "install", "--no-audit", "--no-fund", tarballs[name], pinned("@types/node"), ...others)
  })

  const sourceOf = (program: string) =>
    readFileSync(join(import.meta.dirname, "apps", `${program}.ts`), "utf8")
      .replace("heddle/promise", name === "heddle" ? "$&" : name)
      .replace(/"[./]+src\/.*"/, '"heddle-standalone/effect"')
      .replaceAll('"effect4', '"effect')

  /** Gives what the program printed, and the files that its types came from. */
  const compileAndRun = async (source: string, ...flags: Array<string>) => {
    write("main.ts", source)
    const options = ["--strict", "--declaration", "--listFiles", "--module", "nodenext", "--types", "node", ...flags]
    const files = await run(folder, ...tsc, ...options, "main.ts")
    const { code, stdout, stderr } = await start(folder, ["node", "main.js"]).ended
    expect([code, stderr]).toEqual([0, ""])
    // Without the compiler's own files.
    return { stdout, files: files.replaceAll(join(ROOT, "node_modules"), "") }
  }
  const node = (code: string) => run(folder, "node", "--input-type=module", "-e", code)
  return { folder, sourceOf, compileAndRun, node }
}

type App = ReturnType<typeof appWith>

const works = (app: App, program: string) => async () =>
  expect((await app.compileAndRun(app.sourceOf(program), "--skipLibCheck")).stdout).toBe("ok\n")

const worksWithoutEffectsTypes = (app: App) => async () => {
  const { stdout, files } = await app.compileAndRun(app.sourceOf("client"), "--exactOptionalPropertyTypes")
  expect(stdout).toBe("ok\n")
  expect(files).toMatch(/node_modules\/heddle/)
  expect(files).not.toMatch(/node_modules\/@?effect\//)
}

describe.runIf(THOROUGH)("heddle", () => {
  const app = appWith("heddle", pinned("zod"), pinned("@effect/ai"))
  it("/promise works, and its types mention no Effect", worksWithoutEffectsTypes(app))
  it("/effect-ai works", works(app, "effectAi"))
})

describe("heddle-standalone with no Effect", () => {
  const app = appWith("heddle-standalone", pinned("zod"))
  it("works, and its types need no other package", worksWithoutEffectsTypes(app))

  it("brings no Effect into the app", async () => {
    const printed = await app.node(`
      await import("heddle-standalone")
      console.log(Object.keys(globalThis).includes("effect/GlobalValue"))
      await import("effect").catch(({ code }) => console.log(code))`)
    expect(printed).toBe("false\nERR_MODULE_NOT_FOUND\n")
  })

  it("shows an uncaught error without pages of the bundle", async () => {
    const code = `import { createClient } from "heddle-standalone"
      await createClient({ model: "anthropic/claude-sonnet-5-6", simulator: {}, apiKey: "" }).request("Hi")`
    const { stderr } = await start(app.folder, ["node", "--input-type=module", "-e", code]).ended
    expect(stderr).toContain("SetupError: apiKey is blank")
    expect(stderr.length).toBeLessThan(4000)
  })

  it("says which driver a database needs", async () => {
    const printed = await app.node(`
      import { createClient } from "heddle-standalone"
      for (const database of ["spend.db", "postgres://127.0.0.1:1/none", "redis://127.0.0.1:1"])
        await createClient({ model: "anthropic/claude-sonnet-5-6", simulator: {}, database }).request("Hi").catch((it) => console.log(it.message))`)
    expect(printed.match(/(?<=Run: npm install )[a-z]+/g)).toEqual(["libsql", "pg", "redis"])
  })
})

describe.runIf(THOROUGH)("heddle-standalone beside the oldest Effect 4 that it takes", () => {
  const app = appWith("heddle-standalone", "effect@4.2.0", pinned("ai"), pinned("zod"))
  it("/effect works", works(app, "effect4"))
  it("gives the AI SDK a model", works(app, "aiSdk"))

  it("runs the docs' examples", async () => {
    const blocks = readPages().flatMap(({ blocks }) => blocks.filter(({ info }) => info === "ts standalone"))
    expect(blocks).not.toEqual([])
    for (const { code } of blocks) expect((await app.compileAndRun(code, "--skipLibCheck")).stdout).toMatch(/\S/)
  })
})

describe.runIf(THOROUGH)("heddle-standalone beside an older Effect 3", () => {
  const app = appWith("heddle-standalone", "effect@3.10.0")

  it("and the app's Effect leave each other alone", async () => {
    const printed = await app.node(`
      import * as Effect from "effect/Effect"
      import { createClient } from "heddle-standalone"
      const client = createClient({ model: "anthropic/claude-sonnet-5-6", simulator: { replies: ["Hello"] } })
      console.log((await Effect.runPromise(Effect.promise((signal) => client.request("Hi", { signal })))).text)`)
    expect(printed).toBe("Hello\n")
  })
})
