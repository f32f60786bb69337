// Providers add fields and send null for absent ones. These readers take what is there, at no cost for each delta.
import { isList, isObject, type Json, type JsonObject } from "./json.js"

const NOTHING: JsonObject = {}

export const objectOf = (value: Json | undefined): JsonObject => (isObject(value) ? value : NOTHING)

export const listOf = (value: Json | undefined): ReadonlyArray<Json> => (isList(value) ? value : [])

export const objectsOf = (value: Json | undefined): ReadonlyArray<JsonObject> =>
  isList(value) ? value.filter(isObject) : []

export const entriesOf = (value: Json | undefined): Array<[string, Json]> =>
  Object.entries(isObject(value) ? value : {}).filter((entry): entry is [string, Json] => entry[1] !== undefined)

/** Empty text counts as absent. */
export const textOf = (value: Json | undefined): string | undefined =>
  typeof value === "string" && value !== "" ? value : undefined

export const countOf = (value: Json | undefined): number | undefined =>
  typeof value === "number" && Number.isSafeInteger(value) && value >= 0 ? value : undefined

export const isPresent = (value: Json | undefined): value is NonNullable<Json> => value !== undefined && value !== null

/** The named fields that say something, or `undefined` if none does. */
export const pickPresent = (source: JsonObject, names: ReadonlyArray<string>): JsonObject | undefined => {
  const entries = names
    .map((name) => [name, source[name]] as const)
    .filter(([, value]) => isPresent(value) && !(isList(value) && value.length === 0))
  return entries.length === 0 ? undefined : Object.fromEntries(entries)
}
