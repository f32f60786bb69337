import { expect, it } from "@effect/vitest"
import { readFileSync } from "node:fs"
import { report, undocumented } from "../scripts/apiReport.js"

it("api.txt is the public surface; after an addition, run: npm run api", () =>
  expect(report).toBe(readFileSync(new URL("../api.txt", import.meta.url), "utf8")))

it("every export has a doc comment", () => expect(undocumented).toEqual([]))
