// A lint rule with a broken resolver finds nothing and passes, so each check is shown a fault that it must find.
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { beforeAll, expect, it } from "vitest"
import { ROOT } from "../../docs/pages.js"
import { scratchFolder, start } from "../support/processes.js"

const G = "src/programs/gateway"

const tag = (name: string) => `export class ${name} extends Context.Tag("${name}")<${name}, number>() {}\n`
const tags = (...names: Array<string>) => `import * as Context from "effect/Context"\n${names.map(tag).join("")}`
const value = "export const value = 1\n"
const from = (path: string) => `export { value } from "${path}.js"\n`

/** Each of these files has one fault of layout, and says what the linter has to say of it. */
const LAYOUT: Record<string, readonly [code: string, message: string]> = {
  "src/schema/Upward.ts": [from("../layers/high"), "Imports point one way: programs"],
  "src/schema/helper.ts": [value, "public modules alone"],
  "src/services/two.ts": [tags("One", "Two"), "declares one tag"],
  "src/services/none.ts": [value, "declares one tag"],
  "src/services/internal/hidden.ts": [tags("Hidden"), "declares one tag"],
  "src/layers/egg.ts": ['import type { Hen } from "./hen.js"\nexport interface Egg { hen: Hen }\n', "in a circle"],
  "src/layers/hen.ts": ['import type { Egg } from "./egg.js"\nexport interface Hen { egg: Egg }\n', "in a circle"],
  "src/layers/http/knowing.ts": [from("../providers/shared/call"), "knows no provider"],
  "src/layers/providers/gemini/borrowing.ts": [from("../anthropic/encode"), "no other protocol"],
  "src/services/internal/lazy.ts": ['void import("../../layers/high.js")\n', "Imports point one way: programs"],
  "src/layers/whole.ts": ['import * as Schema from "effect/Schema"\nexport const { Struct } = Schema\n', "by name"],
  "src/layers/barrel.ts": ['export { Effect } from "effect"\n', "Import the module itself"],
  "src/programs/agent/layered.ts": [from("../../layers/high"), "knows services only"],
  [`${G}/sideDoor.ts`]: [from("../../layers/providers/shared/call"), "public layers alone"],
  [`${G}/socket.ts`]: [from("../../layers/http/transport"), "public layers alone"],
  [`${G}/simulated.ts`]: [from("../../layers/testing/simulator"), "no codec with the simulator"],
  [`${G}/routing/backward.ts`]: [from("../pipeline/context"), "Imports point one way: Gateway.ts"],
  [`${G}/pipeline/chatty.ts`]: [from("../inbound/chat/wire"), "no wire format"],
  [`${G}/pipeline/raw.ts`]: ['export type { Server } from "node:http"\n', "knows Node's server"]
}

const IMPORTED = [
  ...["high", "http/transport", "providers/shared/call", "providers/anthropic/encode", "testing/simulator"].map(
    (path) => `src/layers/${path}.ts`
  ),
  `${G}/pipeline/context.ts`,
  `${G}/inbound/chat/wire.ts`
]

const FAULTS = {
  ...Object.fromEntries(IMPORTED.map((file) => [file, value])),
  ...Object.fromEntries(Object.entries(LAYOUT).map(([file, [code]]) => [file, code])),
  "src/programs/unawaited.ts": "export const go = (): void => {\n  Promise.resolve()\n}\n",
  "test/loose.ts": "export const same = (a: unknown) => a == 1\n",
  [`${G}/dashboard/public/misread.js`]: "/** @param {HTMLElement} node */\nexport const read = (node) => node.text\n",
  "test/mistyped.ts": 'export const count: number = "one"\n',
  "src/programs/floating.ts": `import * as Effect from "effect/Effect"
export const program = Effect.gen(function* () {
  Effect.log("Never run.")
  yield* Effect.void
})
`
}

let result: Awaited<ReturnType<typeof start>["ended"]>

beforeAll(async () => {
  const project = scratchFolder()
  for (const file of [
    "package.json",
    "tsconfig.json",
    `${G}/dashboard/tsconfig.json`,
    ".oxlintrc.json",
    "scripts/check.js",
    "scripts/importZones.js",
    "scripts/lintRules.js"
  ]) {
    cpSync(join(ROOT, file), join(project.path, file))
  }
  symlinkSync(join(ROOT, "node_modules"), join(project.path, "node_modules"))
  for (const [file, code] of Object.entries(FAULTS)) {
    mkdirSync(dirname(join(project.path, file)), { recursive: true })
    writeFileSync(join(project.path, file), code)
  }
  result = await start(project.path, ["npm", "run", "check"]).ended
  return project.remove
})

it("npm run check fails, and counts each fault as an error", () => {
  expect(result).toMatchObject({ code: 1, stderr: "" })
  expect(result.stdout.match(/: error TS/g)).toHaveLength(3)
  expect(result.stdout.match(/: error \w+\(/g)).toHaveLength(Object.keys(LAYOUT).length + 2)
  expect(result.stdout).toContain("Failed: types, dashboard, lint\n")
})

it.each(Object.entries(LAYOUT))("the linter finds the fault of %s", (file, [, message]) => {
  expect(result.stdout.split("\n").find((line) => line.startsWith(`${file}:`))).toContain(message)
})

it("the linter knows the types of the source, and reads the tests", () => {
  expect(result.stdout).toMatch(/unawaited\.ts.*no-floating-promises/)
  expect(result.stdout).toMatch(/loose\.ts.*eqeqeq/)
})

it("the compiler finds a wrong type", () => expect(result.stdout).toMatch(/mistyped\.ts.*TS2322/))

it("the compiler reads the dashboard's scripts", () => expect(result.stdout).toMatch(/misread\.js.*TS2339/))

it("the Effect check finds a floating Effect", () => expect(result.stdout).toMatch(/floating\.ts.*floatingEffect/))
