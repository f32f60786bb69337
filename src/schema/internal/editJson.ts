// Changes to a JSON text that leave the rest of it as it was written. The text must be valid.
import { endOfString } from "./exactJson.js"
import type { JsonObject } from "./json.js"

interface Member {
  /** Its key, or its index in a list. */
  readonly name: string | number
  /** Where its key or its value begins, where its value does, and where that ends. White space is included. */
  readonly start: number
  readonly value: number
  readonly end: number
}

/** Of the object or list that begins at `from`, or after white space there. */
function* membersAt(text: string, from: number): Generator<Member> {
  const tokens = /["{}[\],:]/g
  tokens.lastIndex = from
  let [depth, index, start, value] = [0, 0, from, from]
  for (let token = tokens.exec(text); token !== null; token = tokens.exec(text)) {
    const [char, at] = [token[0], token.index]
    if (char === '"') tokens.lastIndex = endOfString(text, at) + 1
    else if (char === "{" || char === "[") {
      if (depth++ === 0) start = value = at + 1
    } else if (depth > 1) depth -= Number(char === "}" || char === "]")
    else if (char === ":") value = at + 1
    else {
      const name = value === start ? index++ : (JSON.parse(text.slice(start, value - 1)) as string)
      yield { name, start, value, end: at }
      if (char !== ",") return
      start = value = at + 1
    }
  }
}

/** `path` is such as `messages[2].content`. `change` gets the text of the value there, which must exist. */
export const editAt = (text: string, path: string, change: (value: string) => string): string => {
  let span = { value: 0, end: text.length }
  for (const step of path.split(/[.[\]]+/).filter(Boolean)) {
    for (const member of membersAt(text, span.value)) {
      if (String(member.name) !== step) continue
      span = member
      break
    }
  }
  return text.slice(0, span.value) + change(text.slice(span.value, span.end)) + text.slice(span.end)
}

/** `object` with these fields in place of its own. One that is `undefined` is removed. */
export const withFields = (object: string, fields: JsonObject): string => {
  const kept = [...membersAt(object, 0)]
    .filter(({ name }) => typeof name === "string" && !Object.hasOwn(fields, name))
    .map(({ start, end }) => object.slice(start, end))
  return `{${[...kept, JSON.stringify(fields).slice(1, -1)].filter(Boolean).join(",")}}`
}
