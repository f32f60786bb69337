import * as Arr from "effect/Array"
import { isList, isObject, type Json, type JsonObject, overlayDefined } from "../../../../schema/internal/json.js"
import { isPresent, listOf, objectOf } from "../../../../schema/internal/wire.js"
import type { ModelSettings } from "../../../../schema/ModelSettings.js"
import type { Prompt, Protocol } from "../protocol.js"
import type { Report } from "./report.js"

/**
 * The request's tools and then those of `extraBody`. Providers refuse two tools of one name, so a second definition
 * takes the place of the first: the caller still gets its calls. A tool that the provider runs would take them away,
 * and is refused.
 */
export const joinTools = (
  own: Json | undefined,
  extra: Json | undefined,
  nameOf: (tool: JsonObject) => Json | undefined,
  report: Report,
  runsAtProvider: (tool: JsonObject) => boolean = () => false
): ReadonlyArray<Json> | undefined => {
  // `null` undoes the tools of a weaker `extraBody`, and not those of the request.
  if (!isPresent(extra)) return isList(own) ? own : undefined
  const joined = [...listOf(own)]
  const names = joined.map((tool) => nameOf(objectOf(tool)))
  for (const tool of Arr.ensure<Json>(extra)) {
    const name = nameOf(objectOf(tool))
    const at = typeof name === "string" ? names.indexOf(name) : -1
    joined[at < 0 ? joined.length : at] = tool
    if (at < 0) continue
    if (runsAtProvider(objectOf(tool))) {
      const message = `The request has a tool named "${name as string}", and so has extraBody, for the provider to run.`
      report.reject("invalidRequest", `${message} Rename your own tool.`)
    }
    report.note("toolReplaced", `The tool ${name as string} is sent as extraBody defines it.`, { wireName: name })
  }
  return joined
}

/** Bedrock keeps its tools in `toolConfig`. */
export const hasExtraTools = ({ extraBody }: ModelSettings): boolean =>
  [extraBody?.tools ?? objectOf(extraBody?.toolConfig).tools ?? []].flat().length > 0

/** Replacing a scalar is deliberate, but replacing a list or an object may drop content that the caller never saw. */
const losesContent = (written: Json | undefined, given: Json): boolean =>
  isList(written)
    ? written.length > 0
    : isObject(written) &&
      Object.keys(written).some((key) => written[key] !== undefined && objectOf(given)[key] === undefined)

/** Lays `extraBody` over the body. A field that the protocol does not join is replaced whole. */
export const applyExtraBody = (encoded: JsonObject, protocol: Protocol, prompt: Prompt, report: Report): JsonObject => {
  const { extraBody } = prompt.settings
  if (extraBody === undefined) return encoded
  const joined = { ...protocol.joinExtraBody(encoded, extraBody, prompt, report) }
  for (const [field, given] of Object.entries(extraBody)) {
    if (given === undefined || field in joined) continue
    if (protocol.settingGroups.includes(field) && isObject(given))
      joined[field] = overlayDefined(objectOf(encoded[field]), given)
    else if (losesContent(encoded[field], given))
      report.note("fieldReplaced", `extraBody.${field} replaced all that heddle wrote in that field.`, { field })
  }
  return { ...overlayDefined(encoded, extraBody), ...joined }
}
