import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { identity } from "effect/Function"
import * as Stream from "effect/Stream"
import { STATUS_CODES } from "node:http"
import { protocolOf } from "../../../schema/cache/address.js"
import { makeCache } from "../../../schema/cache/cache.js"
import { tokensIn, type WireProtocol } from "../../../schema/cache/outline.js"
import { readRequest } from "../../../schema/cache/read.js"
import { rulesFor } from "../../../schema/cache/rules.js"
import type { Snapshot } from "../../../schema/catalog/offering.js"
import { sha256 } from "../../../schema/internal/digest.js"
import { isJson, isObject, type Json, MAX_JSON_DEPTH, parseJson } from "../../../schema/internal/json.js"
import { SetupError } from "../../../schema/ModelError.js"
import * as Catalog from "../../../services/Catalog.js"
import { messages } from "./anthropic/messages.js"
import { type Endpoint, type Received, type Refusal, refuse, type Requirements } from "./endpoint.js"
import { chat } from "./openai/chat.js"
import { responses } from "./openai/responses.js"
import { checkOptions, checkReply, compose, type Fields, hasContent, type Options, type Request } from "./script.js"

interface WireRequest {
  readonly method: string
  /** Whole, or from its path on. A vendor's host selects that vendor's offerings and rules. */
  readonly url: string
  readonly headers: Received["headers"]
  /** `undefined` if it has more than `MAX_BODY_BYTES`. */
  readonly body: string | undefined
}

/** Anthropic's limit. OpenAI's is higher. */
const MAX_BODY_MIB = 32
const MAX_BODY_BYTES = MAX_BODY_MIB * 1024 * 1024

const ENDPOINTS = "POST /v1/messages, /v1/chat/completions and /v1/responses"
const NOT_FOUND: Refusal = { status: 404, message: `The simulator serves only ${ENDPOINTS}.` }

/** Reads a request, and refuses it where the provider would. */
const receive = (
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
  const inputTokens = tokensIn(outline.blocks)
  const received = { ...reading, body, headers, rules: rulesFor(catalog, outline), inputTokens }
  const [refusal] = endpoint.check(received)
  return refusal === undefined ? Either.right(received) : Either.left(refusal)
}

/** A model with no native mode for it is given the schema in an instruction, on a line of its own. */
const promptedSchema = ({ texts }: Received): Json | undefined =>
  texts
    .map((text) => /JSON Schema.{0,100}:\n(\{.*)/.exec(text)?.[1])
    .flatMap((line) => (line && parseJson(line)) ?? [])
    .at(-1) ?? (texts.some((text) => text.includes("exactly one JSON object")) ? { type: "object" } : undefined)

/** The request as a script sees it. */
const toScriptRequest = (
  { outline, texts, body }: Received,
  { tools }: Requirements,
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

/** Gives `undefined` for a body past the limit. The rest is read and dropped, so that its sender gets the refusal. */
export const readBody = <E>(bytes: Stream.Stream<Uint8Array, E>): Effect.Effect<string | undefined, E> =>
  Effect.suspend(() => {
    const chunks: Array<Uint8Array> = []
    return Stream.runFold(bytes, 0, (size, chunk) => {
      if (size < MAX_BODY_BYTES) chunks.push(chunk)
      return size + chunk.length
    }).pipe(Effect.map((size) => (size > MAX_BODY_BYTES ? undefined : Buffer.concat(chunks).toString())))
  })

interface WireResponse {
  readonly status: number
  readonly headers: Readonly<Record<string, string>>
  readonly body: string
}

/** One provider account: it remembers its cache and its place in the script. */
export type Simulate = (request: WireRequest) => Effect.Effect<WireResponse>

const endpoints: Record<WireProtocol, Endpoint> = {
  anthropic: messages,
  "openai-chat": chat,
  "openai-responses": responses
}

/** A function that throws, or gives no valid reply, is a defect of the test and no reply of a provider. */
const scriptedReply = ({ replies = () => undefined }: Options, request: Request): Fields => {
  const entry = typeof replies === "function" ? replies : replies[request.call - 1]
  if (entry === undefined) {
    const message = `The simulator has no reply left for call ${request.call}. Add one to its script.`
    return { error: { status: 400, message } }
  }
  const reply = typeof entry === "function" ? (entry(request) ?? {}) : entry
  const checked = Either.getOrThrowWith(checkReply(reply, "reply"), identity)
  return typeof checked === "string" ? { text: checked } : checked
}

const failureOf = ({ message, ...error }: NonNullable<Fields["error"]>): Refusal => ({
  ...error,
  message: message ?? `Simulated error: ${STATUS_CODES[error.status] ?? error.status}.`
})

const responder = (endpoint: Endpoint, id: string) => {
  const respond = (status: number, type: string, body: string, headers = {}): WireResponse => ({
    status,
    headers: { "content-type": type, [endpoint.requestIdHeader]: `req_${id}`, "heddle-simulated": "true", ...headers },
    body
  })
  const fail = (refusal: Refusal, retryAfterSeconds?: number): WireResponse => {
    const headers = retryAfterSeconds === undefined ? {} : { "retry-after": `${retryAfterSeconds}` }
    const body = JSON.stringify(endpoint.errorBody(refusal, `req_${id}`))
    return respond(refusal.status ?? 400, "application/json", body, headers)
  }
  return { respond, fail }
}

export const makeSimulator = (options: Options = {}): Effect.Effect<Simulate, SetupError> =>
  Effect.gen(function* () {
    yield* checkOptions(options, "options")
    const latency = Duration.toMillis(options.latency ?? 0)
    const catalog = yield* Catalog.current
    const cache = makeCache()
    let calls = 0

    const answer = (wire: WireRequest, now: number): WireResponse => {
      // With the body in it, an id differs from those in a history that another simulator made.
      const id = sha256(`${calls} ${wire.body}`).slice(0, 24)
      const protocol = protocolOf(wire.url)
      if (protocol === undefined) return responder(chat, id).fail(NOT_FOUND)
      const endpoint = endpoints[protocol]
      const { respond, fail } = responder(endpoint, id)

      const checked = receive(wire, endpoint, catalog)
      if (Either.isLeft(checked)) return fail(checked.left)
      const received = checked.right
      const { body, outline, rules } = received
      const native = endpoint.requirements(body)
      const requirements = { ...native, schema: native.schema ?? promptedSchema(received) }
      const request = toScriptRequest(received, requirements, wire.url, ++calls)

      const scripted = scriptedReply(options, request)
      const failure = scripted.error && failureOf(scripted.error)
      const isStream = body.stream === true
      if (failure && !(isStream && hasContent(scripted))) return fail(failure, scripted.error?.retryAfterSeconds)

      const callId = (index: number) => {
        const digits = sha256(id + index)
        return outline.provider === "mistral" ? digits.slice(0, 9) : endpoint.callIdPrefix + digits.slice(0, 24)
      }
      const content = compose(scripted, request, requirements, callId)
      if (Either.isLeft(content)) return fail(content.left)
      const outcome = cache.serve(outline, rules, now, now + latency)
      const reply = { ...content.right, id, createdSeconds: Math.floor(now / 1000), cache: outcome }
      return isStream
        ? respond(200, "text/event-stream", endpoint.stream(reply, received, failure))
        : respond(200, "application/json", JSON.stringify(endpoint.body(reply, received)))
    }

    return (wire) =>
      Clock.currentTimeMillis.pipe(
        Effect.map((now) => answer(wire, now)),
        Effect.tap(() => (latency > 0 ? Effect.sleep(latency) : Effect.void))
      )
  })
