import { hash } from "node:crypto"
import { isObject, type Json } from "./json.js"

/** Lower-case hex of the text's UTF-8 bytes. */
export const sha256 = (text: string): string => hash("sha256", text)

const sortKeys = (_: string, value: Json): Json =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value

/** The same for any order of keys: databases and clients each have an order of their own. */
export const sortedJson = (value: object): string => JSON.stringify(value, sortKeys)

export const digestJson = (value: object): string => sha256(sortedJson(value))
