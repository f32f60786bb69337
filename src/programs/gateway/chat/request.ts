import * as Either from "effect/Either"
import * as Struct from "effect/Struct"
import { decodeInput } from "../../../schema/internal/decodeInput.js"
import { isObject, type JsonObject } from "../../../schema/internal/json.js"
import { isPresent, objectOf } from "../../../schema/internal/wire.js"
import { excessOf } from "../../../schema/jsonSchema/dialect/translate.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type * as Part from "../../../schema/Part.js"
import { badField, type Dialect, GatewayError, unsupported } from "../refusal.js"
import { makeBoundedParse } from "./boundedJson.js"
import { readMessage } from "./messages.js"
import { readOutput, readSettings, readTools } from "./parameters.js"
import { estimateInput } from "./size.js"
import * as Wire from "./wire.js"

export interface Routing {
  readonly models: ReadonlyArray<string>
  readonly order: ReadonlyArray<string> | undefined
  readonly only: ReadonlyArray<string> | undefined
  readonly ignore: ReadonlyArray<string> | undefined
  readonly allowFallbacks: boolean
  readonly sort: "price" | "latency" | "throughput" | undefined
  readonly maxPrice: { readonly prompt: number | undefined; readonly completion: number | undefined } | undefined
}

/** A checked request. It is the same for every attempt. */
export interface Chat {
  readonly json: JsonObject
  readonly body: Wire.Body
  /** All that does not depend on the route, with every cache point. */
  readonly request: ModelRequest
  readonly routing: Routing
  /** A rough estimate. */
  readonly inputTokens: number
  readonly hasControls: boolean
  readonly hasImages: boolean
  readonly hasRemoteFiles: boolean
  /** The fields that were accepted and have no effect, sorted. */
  readonly unenforced: ReadonlyArray<string>
}

const decodeBody = decodeInput(Wire.Body, "ignore")

const readRouting = ({ model, models, provider }: Wire.Body): Routing => {
  const names = [...new Set([model, ...(models ?? [])])].filter((name) => typeof name === "string")
  if (names.length === 0) throw badField("model", "is missing. Give a model id, such as anthropic/claude-sonnet-5-6.")
  const ids = (given: ReadonlyArray<string> | null | undefined) =>
    given?.length ? given.map((id) => id.toLowerCase()) : undefined
  const cap = (price: string | number | null | undefined) => (isPresent(price) ? Number(price) : undefined)
  const { order, only, ignore, allow_fallbacks: allowFallbacks, sort, max_price: maxPrice } = provider ?? {}
  return {
    models: names,
    order: ids(order),
    only: ids(only),
    ignore: ids(ignore),
    allowFallbacks: allowFallbacks ?? true,
    sort: (typeof sort === "string" ? sort : sort?.by) ?? undefined,
    maxPrice: maxPrice ? { prompt: cap(maxPrice.prompt), completion: cap(maxPrice.completion) } : undefined
  }
}

/** To pass over these would break a promise that the caller counts on, in either dialect. */
const checkDemands = ({ provider, n }: JsonObject): void => {
  const { zdr, data_collection: collection } = objectOf(provider)
  if (zdr === true) throw unsupported("provider.zdr", "privacy guarantees")
  if (collection === "deny") throw unsupported("provider.data_collection", "privacy guarantees")
  if (typeof n === "number" && n > 1) throw unsupported("n", "several choices")
}

const unenforcedIn = (json: JsonObject, known: JsonObject): ReadonlyArray<string> => {
  const others = (given: JsonObject, fields: object, prefix: string): ReadonlyArray<string> =>
    Object.keys(given).flatMap((name) => (isPresent(given[name]) && !Object.hasOwn(fields, name) ? prefix + name : []))
  const provider = objectOf(known.provider)
  return [
    ...others(json, known, ""),
    ...others(known, Wire.Body.fields, ""),
    ...others(provider, Wire.Preferences.fields, "provider."),
    ...others(objectOf(provider.max_price), { prompt: true, completion: true }, "provider.max_price.")
  ].sort()
}

const filesOf = (part: Part.Part): ReadonlyArray<Part.File> =>
  part.type === "file" ? [part] : part.type === "toolResult" ? (part.files ?? []) : []

/** The numbers in these reach the provider digit for digit. */
const SCHEMAS = new Set(["parameters", "schema"])

const read = (text: string, dialect: Dialect): Chat => {
  const parse = makeBoundedParse()
  const badBody = (problem: string): GatewayError => new GatewayError({ status: 400, message: `The body ${problem}` })
  const json = Either.getOrThrowWith(parse(text, SCHEMAS), badBody)
  if (!isObject(json)) throw badBody(json === undefined ? "is not valid JSON." : "must be one JSON object.")
  const { models, route, provider } = json
  const known =
    dialect === "openai" && isPresent(models ?? route ?? provider)
      ? Struct.omit(json, "models", "route", "provider")
      : json
  const body = Either.getOrThrowWith(decodeBody(known, ""), ({ path, message }) =>
    path === ""
      ? badBody(message.trim())
      : badField(path.slice(1), message.slice(path.length + 1).replace(/(,| or) null\./, "."))
  )
  checkDemands(json)
  const routing = readRouting(body)
  const messages = body.messages.map((message, at) => readMessage(message, at, parse))
  const tools = readTools(body)
  const request = { messages, tools, output: readOutput(body), settings: readSettings(body, tools) }
  const excess = excessOf([...(tools ?? []).map(({ parameters }) => parameters), request.output?.schema ?? []].flat())
  if (excess !== undefined)
    throw badField(tools ? "tools" : "response_format", `${excess} once its schemas' references are followed.`)
  const parts = messages.flatMap((message): ReadonlyArray<Part.Part> => message.parts)
  const files = parts.flatMap(filesOf)
  return {
    json,
    body,
    request,
    routing,
    inputTokens: estimateInput(parts, tools),
    hasControls:
      parts.some(({ type }) => type === "cachePoint") || [body, ...(body.tools ?? [])].some((it) => it.cache_control),
    hasImages: files.some(({ mediaType }) => /^image\//i.test(mediaType)),
    hasRemoteFiles: files.some(({ url }) => /^http/i.test(url)),
    unenforced: unenforcedIn(json, known)
  }
}

export const readChat = (text: string, dialect: Dialect): Either.Either<Chat, GatewayError> =>
  Either.try({
    try: () => read(text, dialect),
    catch: (error) => {
      if (error instanceof GatewayError) return error
      throw error
    }
  })
