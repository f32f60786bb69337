// For one page: npm run test:slow -- docs -t docs/guides/cost.md
import { Effect } from "effect"
import { existsSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { setImmediate } from "node:timers/promises"
import { beforeAll, describe, expect, it } from "vitest"
import manifest from "../package.json" with { type: "json" }
import { type Block, filesIn, lineAt, type Page, parsePage, readPages, ROOT } from "./docs/pages.js"
import { openWorkshop } from "./docs/workshop.js"
import { heddle } from "./programs/cli/harness.js"

/** The install test compiles and runs a `ts standalone` block, in an app that has Effect 4. */
const isScript = ({ info }: Block) => info !== "ts standalone" && /^([cm]?[tj]sx?|typescript|javascript)\b/i.test(info)

/** What a page promises with `console.log(total) // 0.059`. */
const promisedFigures = ({ code }: Block) =>
  [...code.matchAll(/^ *console\.log\(.*\) \/\/ ([-\d. ]+)$/gm)].map((match) => match[1])

const anchorsOf = (file: string) =>
  [...parsePage(file, readFileSync(file, "utf8")).prose.matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-")
  )

const brokenLinks = ({ path, prose }: Page) =>
  [...prose.matchAll(/\]\((?!\w+:)(([^)#\s]*)(?:#([^)\s]+))?)\)/g)]
    .filter(([, , target, anchor]) => {
      const file = join(ROOT, target ? join(dirname(path), target) : path)
      return !existsSync(file) || (anchor !== undefined && !anchorsOf(file).includes(anchor))
    })
    .map((link) => `${path}:${lineAt(prose, link.index)}: ${link[1]} does not exist.`)

/** Shell blocks need keys and servers, so they are not run. The scripts, commands and options in them must exist. */
const unknownCommands = async ({ page, line, code }: Block) => {
  const unknown = [...code.matchAll(/\bnpm run ([\w:-]+)/g)].filter(([, script]) => !(script! in manifest.scripts))
  for (const call of code.matchAll(/(?:^|[|&$] |npx |=\S+ )heddle ([a-z]+)((?:\\\n|[^|&#\n])*)/gm)) {
    const help = await Effect.runPromise(heddle([call[1]!, "--help"]))
    const [options = ""] = call[2]!.replace(/"[^"]*"|'[^']*'/g, "").split(" -- ")
    const offered = help.stdout.split(/[\s,]/)
    if (help.code !== 0 || options.match(/(?<= )--?[a-z][\w-]*/g)?.some((name) => !offered.includes(name)))
      unknown.push(call)
  }
  return unknown.map((call) => `${page}:${line + lineAt(code, call.index)}: ${call[0].trim()}`)
}

const pages = readPages()
const examples = existsSync(join(ROOT, "examples")) ? filesIn("examples", ".ts") : []
const faulty = parsePage(
  "faulty.md",
  `[A link](missing.md), [another](README.md#missing)
~~~ts
import * as Cost from "heddle/Cost"
export const total: number = Cost.sum([])
~~~
~~~ts
import type { Cost } from "heddle"

throw new Error("Planted.")
~~~
~~~ts
import { Effect } from "effect"
import { RequestGuard } from "heddle"
console.log(Effect.runSync(RequestGuard.allowRealModelRequests))
~~~
~~~sh
npm run missing
heddle run --json "--fine" | heddle run --missing
~~~`
)

let workshop: ReturnType<typeof openWorkshop>

beforeAll(async () => {
  workshop = openWorkshop(
    [...pages, faulty].flatMap(({ blocks }) => blocks.filter(isScript)),
    examples.map((path) => join(ROOT, path))
  )
  // The first test keeps the worker busy for as long again, and vitest fails one that does not answer it.
  await setImmediate()
  return workshop.close
}, 120_000)

for (const page of pages) {
  describe(page.path, () => {
    it("links to files and headings that exist", () => expect(brokenLinks(page)).toEqual([]))

    for (const block of page.blocks.filter(isScript)) {
      it(`line ${block.line} ${block.info === "ts" ? "compiles and runs" : "compiles"}`, async () => {
        expect(["ts", "ts no-run"], "The fence").toContain(block.info)
        expect(workshop.typeErrors(block)).toEqual([])
        if (block.info === "ts no-run") return
        expect(block.code, "runMain cannot be awaited: use Effect.runPromise, or ts no-run").not.toMatch(/\brunMain\b/)
        expect(await workshop.run(block)).toEqual(expect.arrayContaining(promisedFigures(block)))
      })
    }

    for (const block of page.blocks.filter(({ info }) => /^(sh|bash|console)$/.test(info))) {
      it(`line ${block.line} names real commands`, async () => expect(await unknownCommands(block)).toEqual([]))
    }
  })
}

for (const path of examples) it(`${path} compiles`, () => expect(workshop.typeErrors(join(ROOT, path))).toEqual([]))

describe("these checks", () => {
  const [mistyped, throwing, guarded, shell] = faulty.blocks as [Block, Block, Block, Block]

  it("name the page and line of each kind of fault", async () => {
    expect(brokenLinks(faulty)).toEqual([
      "faulty.md:1: missing.md does not exist.",
      "faulty.md:1: README.md#missing does not exist."
    ])
    expect(workshop.typeErrors(mistyped)).toEqual([expect.stringMatching(/^faulty\.md:4: Type /)])
    await expect(workshop.run(throwing)).rejects.toThrow("faulty.md:9: Error: Planted.")
    expect(await unknownCommands(shell)).toEqual([
      "faulty.md:17: npm run missing",
      "faulty.md:18: | heddle run --missing"
    ])
  })

  it("run blocks with real requests blocked", async () => expect(await workshop.run(guarded)).toEqual(["false"]))
})
