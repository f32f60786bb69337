// What Messages and Responses have in common: a request passes through where it can, and is translated elsewhere.
import * as Either from "effect/Either"
import { endOfString } from "../../../schema/internal/exactJson.js"
import type { HeaderMap } from "../../../schema/internal/headers.js"
import { isList, isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { textOf } from "../../../schema/internal/wire.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import * as Part from "../../../schema/Part.js"
import { otherModelsIn } from "../../../schema/request/nativeBody.js"
import { type GatewayError, untranslatable } from "../error.js"
import { badBody, catching, sessionIdOf } from "./decode.js"
import type { InboundCall, Mention, RequestHeaders, RouteOptions, Routing } from "./protocol.js"

export type Translation = Pick<InboundCall, "request" | "options" | "unenforced">

const NO_OPTIONS: RouteOptions = {
  reasoning: undefined,
  cacheAtEnd: undefined,
  cacheAfterTools: undefined,
  user: undefined,
  promptCacheKey: undefined
}

/** What providers do not count as text. */
const SEALED = ["signature", "encrypted_content"]

const fileIn = ({ type, media_type: mediaType, data, url, file_url, image_url, file_data, result }: JsonObject) => {
  const inline = type === "base64" ? textOf(data) : type === "image_generation_call" ? textOf(result) : undefined
  const stated = textOf(mediaType) ?? (type === "input_file" || type === "url" ? "application/pdf" : "image/png")
  if (inline !== undefined) return Part.file(`data:${stated};base64,${inline}`, stated)
  const address = textOf(type === "url" ? url : (file_url ?? image_url ?? file_data))
  return address === undefined ? undefined : Part.file(address, stated)
}

/** All the text and the files of a body as one message, which is enough to estimate its size. */
const outlineOf = (json: JsonObject): ModelRequest => {
  const [texts, files]: [Array<string>, Array<Part.File>] = [[], []]
  const visit = (value: Json | undefined): void => {
    if (typeof value === "string") texts.push(value)
    else if (isList(value)) value.forEach(visit)
    else if (isObject(value)) {
      const file = fileIn(value)
      if (file !== undefined) files.push(file)
      else for (const key in value) if (!SEALED.includes(key)) visit(value[key])
    }
  }
  visit(json)
  return { messages: [{ role: "user", parts: [Part.text(texts.join("\n")), ...files] }] }
}

/** What `translate` throws is kept for the routes that need a translation. */
export const tryTranslation = (
  json: JsonObject,
  headers: RequestHeaders,
  translate: () => Translation
): Translation & { readonly refusal: GatewayError | undefined } => {
  const translated = catching(translate)
  const { request, options, unenforced } = Either.getOrElse(translated, () => ({
    request: outlineOf(json),
    options: NO_OPTIONS,
    unenforced: []
  }))
  const refusal = Either.isLeft(translated) ? translated.left : undefined
  return { request: { ...request, context: { sessionId: sessionIdOf(headers) } }, options, unenforced, refusal }
}

const countKeys = (value: Json | undefined): number => {
  if (typeof value !== "object" || value === null) return 0
  const inner = Object.values(value) as ReadonlyArray<Json>
  return inner.reduce((sum: number, item) => sum + countKeys(item), isList(value) ? 0 : inner.length)
}

/** Of a key that is there twice, the gateway would check one value, and the provider might read the other. */
export const checkKeysDiffer = (text: string, json: JsonObject): void => {
  const tokens = /[":]/g
  let keys = 0
  for (let token = tokens.exec(text); token !== null; token = tokens.exec(text)) {
    if (token[0] === ":") keys++
    else tokens.lastIndex = endOfString(text, token.index) + 1
  }
  if (keys !== countKeys(json)) throw badBody("has an object in which a key is repeated.")
}

export const headersMatching = (headers: RequestHeaders, pattern: RegExp): HeaderMap =>
  Object.fromEntries(
    Object.entries(headers).flatMap(([name, value]) => (pattern.test(name) ? [[name, String(value)]] : []))
  )

export const routingTo = (model: string): Routing => ({
  models: [model],
  order: undefined,
  only: undefined,
  ignore: undefined,
  allowFallbacks: true,
  sort: undefined,
  maxPrice: undefined
})

export const namedEvent = (type: string, json: string): string => `event: ${type}\ndata: ${json}\n\n`

/** `features` says what each field asks for. One that is off, empty or zero asks for nothing. */
export const refuseFields = (json: JsonObject, features: Readonly<Record<string, string>>): void => {
  for (const [field, feature] of Object.entries(features)) {
    const value = json[field]
    if (isList(value) ? value.length > 0 : value) throw untranslatable(field, feature)
  }
}

/** Each is checked against each route. */
const MAX_OTHER_MODELS = 64

/** `*` stands for a model that the provider chooses. */
export const otherModelsOf = (json: JsonObject): ReadonlyArray<Mention> => {
  const models = otherModelsIn(json)
  if (models.length > MAX_OTHER_MODELS) throw badBody(`names more than ${MAX_OTHER_MODELS} models.`)
  return models.map(({ name = "*", field }) => ({ value: name, param: field }))
}
