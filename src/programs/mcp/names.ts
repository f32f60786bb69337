import { sha256 } from "../../schema/internal/digest.js"
import { isList, isObject, type Json, type JsonObject, pointerKeys } from "../../schema/internal/json.js"
import { entriesOf } from "../../schema/internal/wire.js"
import { translate } from "../../schema/jsonSchema/dialect/translate.js"
import { UnsupportedSchema } from "../../schema/jsonSchema/dialect/unsupported.js"
import { addNote } from "../../schema/jsonSchema/dialect/write.js"
import { mapSchemas } from "./inputSchema.js"

/** What every provider takes. Gemini is the one that minds the first character. */
const VALID_TOOL = /^[A-Za-z_][\w-]{0,63}$/

/** What Claude takes at the top level of a tool's schema. */
const VALID_ARGUMENT = /^[\w.-]{1,64}$/

/**
 * A changed name always ends in a hash, even with no clash in sight: if it depended on the other names, a stored or an
 * approved call could come to mean something else.
 */
const rewrite = (name: string): string => {
  const readable = name.replace(/[^\w-]/g, "_").replace(/^(?=[\d-])/, "_")
  return `${readable.slice(0, 55)}_${sha256(name).slice(0, 8)}`
}

/** The name that the model sees for a tool. */
export const shownName = (name: string, prefix: string | undefined): string => {
  const whole = prefix === undefined ? name : `${prefix}${/[_-]$/.test(prefix) ? "" : "_"}${name}`
  return VALID_TOOL.test(whole) ? whole : rewrite(whole)
}

/** A schema whose arguments have names that providers take. */
export interface Renamed {
  readonly schema: JsonObject
  /** Gives the model's arguments the server's names. */
  readonly restore: (args: Json) => Json
}

/** The mapping for providers brings the properties of a root's `allOf` and `$ref` to the top level. */
const topLevelNames = (schema: JsonObject): ReadonlyArray<string> => {
  const sent = translate(schema, "unenforced", "arguments")
  return entriesOf((sent instanceof UnsupportedSchema ? schema : sent.schema).properties).map(([name]) => name)
}

/** A name that changes does so at every depth, since the root may share a definition with the parts below it. */
export const renameArguments = (schema: JsonObject): Renamed => {
  const refused = topLevelNames(schema).filter((name) => !VALID_ARGUMENT.test(name))
  if (refused.length === 0) return { schema, restore: (args) => args }
  const shownNames = new Map(refused.map((name) => [name, rewrite(name)]))
  const ownNames = new Map(refused.map((name) => [rewrite(name), name]))

  const show = (name: string): string => shownNames.get(name) ?? name
  const showAll = (names: Json): Json => (isList(names) ? names.map((name) => show(name as string)) : names)
  const showKeys = (map: Json | undefined, f: (value: Json, key: string) => Json): Json | undefined =>
    map && Object.fromEntries(entriesOf(map).map(([key, value]) => [show(key), f(value, key)]))
  // Little may be left of a name, as of one in another script.
  const explain = (property: Json, name: string): Json =>
    shownNames.has(name) && isObject(property) ? addNote(property, `Stands for ${JSON.stringify(name)}.`) : property
  const showPointer = (ref: string): string =>
    ref.replace(/(?<=\/properties\/)[^/]*/g, (step) => shownNames.get(pointerKeys(`/${step}`).join("/")) ?? step)

  const restore = (value: Json): Json => {
    if (!isObject(value)) return isList(value) ? value.map(restore) : value
    return Object.fromEntries(entriesOf(value).map(([key, inner]) => [ownNames.get(key) ?? key, restore(inner)]))
  }
  return {
    restore,
    schema: mapSchemas(schema, (part) => ({
      ...part,
      properties: showKeys(part.properties, explain),
      required: part.required && showAll(part.required),
      dependencies: showKeys(part.dependencies, showAll),
      dependentRequired: showKeys(part.dependentRequired, showAll),
      dependentSchemas: showKeys(part.dependentSchemas, showAll),
      $ref: typeof part.$ref === "string" ? showPointer(part.$ref) : undefined
    }))
  }
}
