import { hash } from "node:crypto"
import { readdirSync, readFileSync, statSync } from "node:fs"
import { expect, it } from "@effect/vitest"
import { pathOf, textOf } from "./samples.js"

// Writing a sample again would make its test pass, and hide that users' files no longer open.
it("each sample has the bytes that it was added with", () => {
  const sums = readdirSync(pathOf("."), { recursive: true, encoding: "utf8" })
    .filter((name) => /^v\d+\//.test(name) && statSync(pathOf(name)).isFile())
    .map((name) => `${hash("sha256", readFileSync(pathOf(name)))}  ${name}`)
  expect(sums.toSorted()).toEqual(textOf("SHA256SUMS").trimEnd().split("\n").toSorted())
})
