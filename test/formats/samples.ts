import { readFileSync } from "node:fs"
import { fileURLToPath } from "node:url"
import type { Wire } from "../programs/gateway/kit.js"

export const pathOf = (name: string) => fileURLToPath(new URL(name, import.meta.url))

export const textOf = (name: string) => readFileSync(pathOf(name), "utf8")

export const jsonOf = (name: string): Wire => JSON.parse(textOf(name))

export const linesOf = (name: string): Array<Wire> =>
  textOf(name)
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))

/** Every object in a request body, so that a block is found wherever its protocol puts it. */
export const objectsIn = (value: unknown): Array<object> =>
  typeof value === "object" && value !== null ? [value, ...Object.values(value).flatMap(objectsIn)] : []
