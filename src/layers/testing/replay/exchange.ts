import type { HttpClientRequest } from "@effect/platform/HttpClientRequest"
import * as UrlParams from "@effect/platform/UrlParams"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { isUtf8 } from "node:buffer"
import { credentialsIn, makeMask, type Mask } from "../../../schema/audit/mask.js"
import { type HeaderMap, headerMapOf } from "../../../schema/internal/headers.js"
import { isJson, Json, parseJson } from "../../../schema/internal/json.js"
import { registeredSecrets } from "../../../services/internal/httpClientMarks.js"
import { redactBody } from "./redactBody.js"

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

/** Those that a reply is read by. The others may name the account or set a cookie. */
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
