// Changes to a JSON text that leave the rest of it as it was written. The text must be valid.
import { endOfString } from "./exactJson.js"
import type { JsonObject } from "./json.js"

/** The place of the comma or bracket that follows the value at `from`. */
const endOfValue = (text: string, from: number): number => {
  let depth = 0
  for (let at = from; at < text.length; at++) {
    const char = text[at]
    if (char === '"') at = endOfString(text, at)
    else if (char === "{" || char === "[") depth++
    else if (char === "}" || char === "]" ? depth-- === 0 : char === "," && depth === 0) return at
  }
  return text.length
}

/** Where each member of the object or list at `from` begins, and where its value does. */
function* membersAt(text: string, from: number): Generator<{ name: string; start: number; value: number }> {
  let end = from + text.slice(from).search(/\S/)
  const isList = text[end] === "["
  if (/^\s*[}\]]/.test(text.slice(end + 1))) return
  for (let index = 0; index === 0 || text[end] === ","; index++) {
    const start = end + 1
    const value = isList ? start : text.indexOf(":", endOfString(text, text.indexOf('"', start))) + 1
    yield { name: isList ? String(index) : (JSON.parse(text.slice(start, value - 1)) as string), start, value }
    end = endOfValue(text, value)
  }
}

/** `path` is such as `messages[2].content`. `change` gets the text of the value there, which must exist. */
export const editAt = (text: string, path: string, change: (value: string) => string): string => {
  let start = 0
  for (const step of path.split(/[.[\]]+/).filter(Boolean)) {
    for (const { name, value } of membersAt(text, start)) {
      if (name !== step) continue
      start = value
      break
    }
  }
  const end = endOfValue(text, start)
  return text.slice(0, start) + change(text.slice(start, end)) + text.slice(end)
}

/** `object` with these fields in place of its own. One that is `undefined` is removed. */
export const withFields = (object: string, fields: JsonObject): string => {
  const kept = [...membersAt(object, 0)]
    .filter(({ name }) => !Object.hasOwn(fields, name))
    .map(({ start, value }) => object.slice(start, endOfValue(object, value)))
  return `{${[...kept, JSON.stringify(fields).slice(1, -1)].filter(Boolean).join(",")}}`
}
