import { type JsonObject, overlayDefined } from "../../../schema/json.js"
import { listOf, objectOf, objectsOf } from "../../../schema/wire.js"
import type { Protocol } from "../client/protocol.js"
import { unlessEmpty } from "../client/request/content.js"
import { joinTools } from "../client/request/extraBody.js"

/** All functions go in one entry of `tools`, and each built-in tool in one of its own. */
export const joinExtraBody: Protocol["joinExtraBody"] = (encoded, extraBody, { providerName }, report) => {
  const own = objectsOf(encoded.tools)[0]?.functionDeclarations
  if (own === undefined || (extraBody.tools === undefined && extraBody.toolConfig === undefined)) return {}
  const entries = objectsOf([extraBody.tools ?? []].flat())
  const functions = entries.flatMap((entry) => listOf(entry.functionDeclarations ?? entry.function_declarations))
  const builtIn = entries.flatMap(({ functionDeclarations, function_declarations, ...rest }): Array<JsonObject> =>
    Object.keys(rest).length === 0 ? [] : [rest]
  )
  // The Gemini API takes built-in tools beside functions only with this field, and Vertex does not have it.
  const includeServerSideToolInvocations = (builtIn.length > 0 && providerName !== "vertex") || undefined
  const toolConfig = { ...objectOf(encoded.toolConfig), includeServerSideToolInvocations }
  return {
    tools: [{ functionDeclarations: joinTools(own, functions, ({ name }) => name, report) }, ...builtIn],
    toolConfig: unlessEmpty(overlayDefined(toolConfig, objectOf(extraBody.toolConfig)))
  }
}
