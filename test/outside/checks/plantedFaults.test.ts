// A lint rule with a broken resolver finds nothing and passes, so each check is shown a fault that it must find.
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { beforeAll, expect, it } from "vitest"
import { ROOT } from "../../docs/pages.js"
import { scratchFolder, start } from "../support/processes.js"

const FAULTS = {
  "src/layers/high.ts": "export const high = 1\n",
  "src/schema/upward.ts": 'export { high } from "../layers/high.js"\n',
  "src/services/egg.ts": 'import { hen } from "./hen.js"\nexport const egg = (): unknown => hen\n',
  "src/services/hen.ts": 'import { egg } from "./egg.js"\nexport const hen = (): unknown => egg\n',
  "src/programs/unawaited.ts": "export const go = (): void => {\n  Promise.resolve()\n}\n",
  "test/loose.ts": "export const same = (a: unknown) => a == 1\n",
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
  for (const file of ["package.json", "tsconfig.json", "eslint.config.js", "scripts/check.js"]) {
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
  expect(result.stdout).toMatch(/^Types and Effect: 2 errors .*\nESLint: 5 errors /m)
})

it("the linter finds an import that points upward, and a cycle", () => {
  expect(result.stdout).toMatch(/upward\.ts\n.*import-x\/no-restricted-paths/)
  expect(result.stdout).toMatch(/egg\.ts\n.*import-x\/no-cycle/)
})

it("the linter knows the types of the source, and reads the tests", () => {
  expect(result.stdout).toMatch(/unawaited\.ts\n.*no-floating-promises/)
  expect(result.stdout).toMatch(/loose\.ts\n.*eqeqeq/)
})

it("the compiler finds a wrong type", () => expect(result.stdout).toMatch(/mistyped\.ts.*TS2322/))

it("the Effect check finds a floating Effect", () => expect(result.stdout).toMatch(/floating\.ts.*floatingEffect/))
