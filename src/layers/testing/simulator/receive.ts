import * as Either from "effect/Either"
import { readRequest } from "../../../schema/cache/read.js"
import { rulesFor } from "../../../schema/cache/rules.js"
import type { Snapshot } from "../../../schema/catalog/snapshot.js"
import { isJson, isObject, type Json, MAX_JSON_DEPTH, parseJson } from "../../../schema/internal/json.js"
import { type Demands, type Endpoint, type Received, type Refusal, refuse } from "./endpoint.js"
import type { Request } from "./reply/script.js"

export interface WireRequest {
  readonly method: string
  /** Whole, or from its path on. A vendor's host selects that vendor's offerings and rules. */
  readonly url: string
  readonly headers: Received["headers"]
  /** `undefined` if it has more than `MAX_BODY_BYTES`. */
  readonly body: string | undefined
}

/** Anthropic's limit. OpenAI's is higher. */
const MAX_BODY_MIB = 32
export const MAX_BODY_BYTES = MAX_BODY_MIB * 1024 * 1024

const ENDPOINTS = "POST /v1/messages, /v1/chat/completions and /v1/responses"
export const NOT_FOUND: Refusal = { status: 404, message: `The simulator serves only ${ENDPOINTS}.` }

/** Reads a request, and refuses it where the provider would. */
export const receive = (
  { method, url, headers, body: text }: WireRequest,
  endpoint: Endpoint,
  catalog: Snapshot
): Either.Either<Received, Refusal> => {
  if (text === undefined) return Either.left({ status: 413, message: `The request exceeds ${MAX_BODY_MIB} MiB.` })
  if (method !== "POST") return Either.left(NOT_FOUND)
  const body = parseJson(text)
  if (!isObject(body) || !isJson(body))
    return Either.left({ message: `The body must be a JSON object, at most ${MAX_JSON_DEPTH} levels deep.` })
  const reading = readRequest({ url, body })!
  const { outline } = reading
  if (outline.model === "") return Either.left(refuse("model", "is required."))
  const inputTokens = outline.blocks.reduce((sum, { tokens }) => sum + tokens, 0)
  const received = { ...reading, body, headers, rules: rulesFor(catalog, outline), inputTokens }
  const [refusal] = endpoint.check(received)
  return refusal === undefined ? Either.right(received) : Either.left(refusal)
}

/** A model with no native mode for it is given the schema in an instruction, on a line of its own. */
export const promptedSchema = ({ texts }: Received): Json | undefined =>
  texts
    .map((text) => /JSON Schema.{0,100}:\n(\{.*)/.exec(text)?.[1])
    .flatMap((line) => (line && parseJson(line)) ?? [])
    .at(-1)

/** The request as a script sees it. */
export const describe = (
  { outline, texts, body }: Received,
  { tools }: Demands,
  url: string,
  call: number
): Request => {
  const { protocol, model, blocks } = outline
  return {
    call,
    protocol,
    model,
    text: texts[blocks.findLastIndex(({ section, kind }) => section === "messages" && kind === "text")] ?? "",
    toolResults: texts.slice(blocks.findLastIndex(({ kind }) => kind !== "toolResult") + 1),
    tools: tools.map(({ name }) => name),
    url,
    body
  }
}
