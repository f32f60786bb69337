// Requests match on what is left of them here, so whatever is hidden can no longer tell two of them apart. Text that
// people wrote therefore loses only what is surely a credential, and what tools take and give loses all that may be.
import * as Record from "effect/Record"
import { REDACTED_JSON, redactJson, redactText } from "../../../schema/audit/redact/json.js"
import { foldName, type IsSecret, isSecretName, MIN_KEY_CHARS } from "../../../schema/audit/redact/names.js"
import { redactShapes } from "../../../schema/audit/redact/shapes.js"
import { isList, isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { textOf } from "../../../schema/internal/wire.js"

const CONVERSATION = /^(messages|input|contents|tools|toolConfig)$/

/** Instructions, and the settings that hold stop sequences or the schema of the output. */
const WRITTEN_SETTINGS =
  /^(system(Instruction)?|instructions|prompt|stop(_sequences)?|text|response_format|output_(config|format)|(generation|inference|output)Config)$/

/** Chat Completions, Gemini and Bedrock put calls and results under a key. */
const TOOL_KEY =
  /^(tool_calls|function(Call|Response)|tool(Use|Call|Result|Response)|executableCode|codeExecutionResult)$/

/** Anthropic and Responses give them a type, which for a provider's own tools has a prefix. */
const TOOL_TYPE = /(tool_use|tool_result|_call|_call_output|_approval_request)$/

/** How a call or a result begins where a provider would refuse it as such, and it is sent as text. */
const TOOL_AS_TEXT = /^(?:Called the tool \S+ with|(?:Result|Error) of the tool \S*:) /m

/** A short `token` is as often a coin or a word. */
const isSecret: IsSecret = (name, value) =>
  foldName(name) === "token" ? value !== undefined && value.length >= MIN_KEY_CHARS : isSecretName(name, value)

const redactWrittenText = (text: string): string => {
  const opening = TOOL_AS_TEXT.exec(text)
  if (opening === null) return redactShapes(text)
  const at = opening.index + opening[0].length
  return redactShapes(text.slice(0, at)) + redactText(text.slice(at), isSecret)
}

/** A definition holds no call, whatever its fields are named. */
const redactWritten = (value: Json, isDefinition: boolean): Json => {
  if (typeof value === "string") return redactWrittenText(value)
  if (isList(value)) return value.map((item) => redactWritten(item, isDefinition))
  if (!isObject(value)) return value
  if (!isDefinition && (value.role === "tool" || TOOL_TYPE.test(textOf(value.type) ?? "")))
    return redactJson(value, isSecret)
  return Record.map(value, (inner = null, key) => {
    if (!isDefinition && TOOL_KEY.test(key)) return redactJson(inner, isSecret)
    // Such as the `authorization` of a remote MCP server. A field that a schema describes is an object, and stays.
    return typeof inner === "string" && isSecret(key, inner) ? REDACTED_JSON : redactWritten(inner, isDefinition)
  })
}

/** Whatever stands under such a name, a schema or a flag too: the recordings that users have were made so. */
const hideByName = (object: JsonObject): JsonObject =>
  JSON.parse(JSON.stringify(object, (key, value: Json) => (isSecretName(key) ? REDACTED_JSON : value))) as JsonObject

/** The body of a request as it is stored and compared. */
export const redactBody = (body: Json): Json =>
  isObject(body)
    ? Record.map(body, (value = null, key) => {
        if (CONVERSATION.test(key)) return redactWritten(value, key.startsWith("tool"))
        const setting = hideByName({ [key]: value })
        return WRITTEN_SETTINGS.test(key)
          ? redactWritten(setting[key] ?? null, true)
          : (redactJson(setting) as JsonObject)[key]
      })
    : redactJson(body)
