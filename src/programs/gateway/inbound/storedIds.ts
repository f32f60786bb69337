import { formatKey } from "../../../schema/internal/decodeInput.js"
import { isList, isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { badBody } from "./decode.js"
import type { Mention } from "./protocol.js"

/**
 * By the kind of thing and not by a list of fields, so that a new field for a known kind is covered from its first day.
 * In any case of letters, as servers written in Go read keys.
 */
const STORED_ID =
  /(^|_)(file|vector_store|container|conversation|response|message|thread|tunnel|approval_request)_ids?$|^(container|conversation)$/i

const STORED_ID_IN_OBJECT = /^((container|conversation|prompt)\.id|resumption\.token)$/i

const NO_REFERENCES = new Set([
  // A caller, a tool or a model may fill these with any keys.
  ...["input_schema", "input_examples", "output_schema", "schema", "parameters", "arguments"],
  ...["metadata", "client_metadata", "headers", "env"],
  // These name a thing without loading it.
  ...["annotations", "results", "diagnostics", "comparison_response_id"]
])

/** Each has to be looked up. */
const MAX_IDS = 10_000

type Path = Array<string | number>

const isStored = (id: string, path: Path): boolean => {
  const name = String(path.findLast((step) => typeof step === "string"))
  // The vendors' own skills have names, and those that are uploaded have ids.
  if (name === "skill_id") return /^skill[-_]/.test(id)
  return STORED_ID.test(name) || STORED_ID_IN_OBJECT.test(`${path.at(-2)}.${name}`)
}

/** The ids of what a provider stores, each where it first stands in a request. It throws a `GatewayError`. */
export const storedIdsIn = (json: JsonObject): ReadonlyArray<Mention> => {
  const found = new Map<string, Mention>()
  const path: Path = []
  const note = (value: string): void => {
    if (found.size === MAX_IDS) throw badBody(`names more than ${MAX_IDS} things that a provider stores.`)
    found.set(value, { value, param: path.map(formatKey).join("").slice(1) })
  }
  const visitAt = (step: string | number, value: Json | undefined): void => {
    path.push(step)
    if (typeof value === "string") {
      if (value !== "" && isStored(value, path) && !found.has(value)) note(value)
    } else if (isList(value)) value.forEach((item, at) => visitAt(at, item))
    else if (isObject(value)) visitFields(value)
    path.pop()
  }
  const visitFields = (object: JsonObject): void => {
    const isCall = path.length > 0 && typeof object.type === "string" && object.type.endsWith("tool_use")
    // A stored prompt's variables have names of the caller's choosing, and may be files.
    const hasOwnNames = path.at(-1) === "variables"
    for (const key in object) {
      const isSkipped = hasOwnNames ? !isObject(object[key]) : NO_REFERENCES.has(key) || (isCall && key === "input")
      if (!isSkipped) visitAt(key, object[key])
    }
  }
  visitFields(json)
  return [...found.values()]
}
