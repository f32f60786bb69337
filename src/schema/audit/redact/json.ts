// Finds credentials by their names and shapes, where their values are not known. JSON and text may hold each other.
import { endOfString } from "../../internal/exactJson.js"
import { isJson, isList, isObject, type Json, type JsonObject, memberOf, parseJson } from "../../internal/json.js"
import { redactProse } from "./prose.js"
import { endOfBrackets, matchAt, REDACTED, rewrite } from "./scan.js"
import { type IsSecret, isSecretName } from "./secrets.js"

export const REDACTED_JSON = { redacted: true } as const

/** Each level of JSON inside a string is read again by all those around it. */
const MAX_NESTING = 8

/** A JSON Schema names a field without holding its value, unless it gives one. */
const onlyDescribes = (schema: Json): boolean =>
  isObject(schema) && !["default", "const", "enum", "examples"].some((keyword) => keyword in schema)

/** What the `value` of `{ name, value }` is called. AWS writes `ParameterKey` and `ParameterValue`. */
const namesOfValue = (object: JsonObject): ReadonlyArray<Json | undefined> =>
  Object.keys(object).flatMap((key) => (/^(parameter|header)?(name|key)$/i.test(key) ? [object[key]] : []))

/** An item is named by the one before it in a list of pairs, and after a flag in the arguments of a command. */
const nameOfItem = (list: ReadonlyArray<Json>, at: number, isRow: boolean): string | undefined => {
  const [before, item] = [list[at - 1], list[at]]
  if (typeof before !== "string" || !/^[\w.[\]-]+$/.test(before)) return undefined
  const isArgument = before.startsWith("--") && typeof item === "string" && !item.startsWith("-")
  return isArgument || (isRow && list.length === 2) ? before : undefined
}

const redactValue = (root: Json, isSecret: IsSecret, redactString: (text: string) => string): Json => {
  const isHidden = (name: Json | undefined, value: Json): boolean =>
    typeof name === "string" &&
    value !== null &&
    typeof value !== "boolean" &&
    isSecret(name, typeof value === "object" ? undefined : String(value))

  const fields = (object: JsonObject, areSchemas: boolean): JsonObject => {
    let pairNames: ReadonlyArray<Json | undefined> | undefined
    return Object.fromEntries(
      Object.entries(object).flatMap(([key, inner]) => {
        if (inner === undefined) return []
        const names = /^(parameter|header)?values?$/i.test(key) ? (pairNames ??= namesOfValue(object).slice(0, 4)) : []
        if (!(areSchemas && onlyDescribes(inner)) && [key, ...names].some((name) => isHidden(name, inner)))
          return [[key, REDACTED_JSON]]
        const holdsSchemas = key === "properties" && [object.type].flat().includes("object") && isObject(inner)
        return [[key, holdsSchemas ? fields(inner, true) : walk(inner, false)]]
      })
    )
  }
  const walk = (value: Json, isRow: boolean): Json => {
    if (typeof value === "string") return redactString(value)
    if (!isList(value)) return isObject(value) ? fields(value, false) : value
    return value.map((item, at) => (isHidden(nameOfItem(value, at, isRow), item) ? REDACTED_JSON : walk(item, true)))
  }
  return walk(root, false)
}

const TOKEN = /["[\]{}]|[^\s"[\]{},:]+/g
const COLON = /\s*:/y

/** Edits the text of `before` to say `after`. Writing it afresh would round long numbers and change spacing. */
const editJson = (text: string, before: Json, after: Json): string => {
  const open: Array<{ before: Json | undefined; after: Json | undefined; key: string | number }> = [
    { before: [before], after: [after], key: 0 }
  ]
  return rewrite(text, TOKEN, ({ 0: token, index }) => {
    if (token === "}" || token === "]") return void open.pop()
    const parent = open.at(-1)!
    const end = token === '"' ? endOfString(text, index) + 1 : index + token.length
    const literal = text.slice(index, end)
    const string = token === '"' ? (JSON.parse(literal) as string) : undefined
    if (string !== undefined && matchAt(COLON, text, end) !== null) {
      parent.key = string
      return [index, end, literal]
    }
    const [was, now] = [memberOf(parent.before, parent.key), memberOf(parent.after, parent.key)]
    if (typeof parent.key === "number") parent.key++
    const opens = token === "{" || token === "["
    // Of two fields with one key only the last was parsed and searched.
    const isUnread = opens ? typeof was !== "object" : string !== undefined && string !== was
    if (now === REDACTED_JSON || isUnread)
      return [index, opens ? endOfBrackets(text, index) : end, JSON.stringify(REDACTED_JSON)]
    if (opens) open.push({ before: was, after: now, key: 0 })
    return string === undefined ? undefined : [index, end, now === was ? literal : JSON.stringify(now)]
  })
}

/** A failed parse costs as much as reading a page. After this many, what looks like JSON is read as prose. */
const MAX_FAILED_PARSES = 1000

const redactOnce = (whole: string, isSecret: IsSecret): string => {
  let failures = 0
  const redactIfJson = (text: string, nesting: number): string | undefined => {
    if (failures === MAX_FAILED_PARSES) return undefined
    const value = parseJson(text)
    if (!isJson(value)) return void failures++
    if (nesting === MAX_NESTING) return REDACTED
    const redacted = redactValue(value, isSecret, (inner) => redact(inner, nesting + 1))
    return editJson(text, value, redacted)
  }
  const redact = (text: string, nesting: number): string =>
    (/^\s*["[{]/.test(text) && !text.startsWith(REDACTED) ? redactIfJson(text, nesting) : undefined) ??
    redactProse(text, isSecret, (part) => redactIfJson(part, nesting))
  return redact(whole, 0)
}

/** Hiding a value can change how the rest reads, as when it makes broken JSON whole. */
const MAX_PASSES = 4

/** Hides the credentials in a message, a URL or JSON text, and leaves every other character as it is. */
export const redactText = (given: string, isSecret: IsSecret = isSecretName): string => {
  let text = given
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const redacted = redactOnce(text, isSecret)
    if (redacted === text) return text
    text = redacted
  }
  // Only crafted text keeps changing after this many passes, so all of it is hidden.
  return REDACTED
}

/** Hides the value under each secret name, and the credentials in every string. */
export const redactJson = (value: Json, isSecret: IsSecret = isSecretName): Json =>
  redactValue(value, isSecret, (text) => redactText(text, isSecret))
