import { formatKey } from "../../../schema/internal/decodeInput.js"
import { isList, isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import type { Mention } from "./protocol.js"

/** By the kind of thing and not by a list of fields, so that a new field for a known kind is covered from its first day. */
const STORED_ID = /(^|_)(file|vector_store|container|conversation|response|message|thread|video|tunnel)_ids?$/

/** These hold an id, or an object with one. */
const STORED = ["container", "conversation"]

/** What a caller or a model may fill with any keys, and what only compares two prompts for the cache's sake. */
const NO_REFERENCES = [
  ...["input_schema", "input_examples", "output_schema", "schema", "parameters", "arguments"],
  ...["metadata", "client_metadata", "diagnostics", "comparison_response_id"]
]

type Path = Array<string | number>

const mention = (value: string, path: Path): Mention => ({ value, param: path.map(formatKey).join("").slice(1) })

const isStored = (id: string, path: Path): boolean => {
  const name = String(path.findLast((step) => typeof step === "string"))
  // The vendors' own skills have names, and those that are uploaded have ids.
  if (name === "skill_id") return /^skill[-_]/.test(id)
  if (name === "id" && path.at(-2) === "prompt") return true
  return STORED_ID.test(name) || STORED.includes(name === "id" ? String(path.at(-2)) : name)
}

/** The ids of what a provider stores, wherever they stand in a request. */
export const storedIdsIn = (json: JsonObject): ReadonlyArray<Mention> => {
  const found: Array<Mention> = []
  const path: Path = []
  const visitAt = (step: string | number, value: Json | undefined): void => {
    path.push(step)
    if (typeof value === "string") {
      if (value !== "" && isStored(value, path)) found.push(mention(value, path))
    } else if (isList(value)) value.forEach((item, at) => visitAt(at, item))
    else if (isObject(value)) visitFields(value)
    path.pop()
  }
  const visitFields = (object: JsonObject): void => {
    const isCall = typeof object.type === "string" && object.type.endsWith("tool_use")
    // A stored prompt's variables have names of the caller's choosing, and may be files.
    const hasOwnNames = path.at(-1) === "variables"
    for (const key in object) {
      if (hasOwnNames) {
        if (isObject(object[key])) visitAt(key, object[key])
      } else if (!NO_REFERENCES.includes(key) && !(isCall && key === "input")) visitAt(key, object[key])
    }
  }
  visitFields(json)
  return found
}
