import type { HttpClientRequest } from "@effect/platform/HttpClientRequest"
import * as UrlParams from "@effect/platform/UrlParams"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { isUtf8 } from "node:buffer"
import { credentialsIn, makeMask, type Mask } from "../../../schema/audit/mask.js"
import { REDACTED_JSON, redactJson, redactText } from "../../../schema/audit/redact/json.js"
import {
  foldName,
  type IsSecret,
  isSecretName,
  MIN_KEY_CHARS,
  redactShapes
} from "../../../schema/audit/redact/secrets.js"
import { type HeaderMap, headerMapOf } from "../../../schema/internal/headers.js"
import { isJson, isList, isObject, Json, type JsonObject, parseJson } from "../../../schema/internal/json.js"
import { textOf } from "../../../schema/internal/wire.js"
import { registeredSecrets } from "../../../services/internal/httpClientMarks.js"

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
  const prefix = TOOL_AS_TEXT.exec(text)
  if (prefix === null) return redactShapes(text)
  const at = prefix.index + prefix[0].length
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

/** Hides any value under a secret name, even a schema or a flag, because existing recordings were made that way. */
const hideByName = (object: JsonObject): JsonObject =>
  JSON.parse(JSON.stringify(object, (key, value: Json) => (isSecretName(key) ? REDACTED_JSON : value))) as JsonObject

/**
 * The body of a request as it is stored and compared. What is hidden can no longer tell two requests apart, so text
 * that people wrote loses only what is surely a credential. Tool calls and results lose anything that may be one.
 */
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

export const RECORDING_FORMAT = { format: "heddle.recording", version: 1 } as const

/** One line of a recording. */
export const Exchange = Schema.Struct({
  format: Schema.Literal(RECORDING_FORMAT.format),
  version: Schema.Literal(RECORDING_FORMAT.version),
  request: Schema.Struct({
    method: Schema.String,
    url: Schema.String.pipe(Schema.filter((url) => URL.canParse(url), { description: "a full URL" })),
    body: Json
  }),
  response: Schema.Struct({
    status: Schema.Int.pipe(Schema.between(200, 599, { description: "an HTTP status from 200 to 599" })),
    headers: headerMapOf(
      Schema.String.pipe(Schema.pattern(/^[\t\x20-\xff]*$/, { description: "one line of Latin-1 text" }))
    ),
    body: Schema.String,
    /** Set where the body is not text. */
    encoding: Schema.optional(Schema.Literal("base64"))
  })
})
export interface Exchange extends Schema.Schema.Type<typeof Exchange> {}

/** The headers needed to read a reply. The others may name the account or set a cookie. */
const KEPT_HEADERS = /^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|x-amzn-(errortype|requestid))$/

const urlOf = ({ url, urlParams }: HttpClientRequest): URL => {
  const whole = new URL(url)
  for (const [name, value] of UrlParams.fromInput(urlParams)) whole.searchParams.append(name, value)
  return whole
}

export const maskFor = (request: HttpClientRequest): Mask =>
  makeMask(credentialsIn(request.headers, urlOf(request).searchParams, registeredSecrets(request.body)))

const bodyOf = ({ body }: HttpClientRequest): Json => {
  if (body._tag !== "Uint8Array") return null
  const text = new TextDecoder().decode(body.body)
  const parsed = parseJson(text)
  return isJson(parsed) ? parsed : text
}

/** The request without its headers and credentials. A request to be replayed goes through this too, so the two match. */
export const storedRequest = (request: HttpClientRequest, mask: Mask): Exchange["request"] => ({
  method: request.method,
  url: mask.url(urlOf(request).href),
  body: redactBody(mask.values(bodyOf(request)))
})

export const storedResponse = (
  status: number,
  headers: HeaderMap,
  bytes: Buffer,
  mask: Mask
): Exchange["response"] => ({
  status,
  headers: Record.map(
    Record.filter(headers, (_value, name) => KEPT_HEADERS.test(name)),
    mask.text
  ),
  // Latin-1 gives each byte a character of its own, so a key is found among them too.
  ...(isUtf8(bytes)
    ? { body: mask.text(bytes.toString()) }
    : { body: Buffer.from(mask.text(bytes.toString("latin1")), "latin1").toString("base64"), encoding: "base64" })
})

/** `Response` refuses a body, even an empty one, with these. */
export const hasNoBody = (status: number): boolean => [204, 205, 304].includes(status)
