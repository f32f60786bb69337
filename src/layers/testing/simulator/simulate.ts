import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { identity } from "effect/Function"
import { STATUS_CODES } from "node:http"
import { makeCache } from "../../../schema/cache/cache.js"
import type { WireProtocol } from "../../../schema/cache/outline.js"
import { protocolOf } from "../../../schema/cache/read.js"
import { sha256 } from "../../../schema/internal/digest.js"
import { SetupError } from "../../../schema/ModelError.js"
import * as Catalog from "../../../services/Catalog.js"
import { messages } from "./anthropic/messages.js"
import type { Endpoint, Refusal } from "./endpoint.js"
import { chat } from "./openai/chat.js"
import { responses } from "./openai/responses.js"
import { describe, NOT_FOUND, promptedSchema, receive, type WireRequest } from "./receive.js"
import { compose, hasContent } from "./reply/compose.js"
import { checkOptions, checkReply, type Fields, type Options, type Request } from "./reply/script.js"

export interface WireResponse {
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

const failureOf = ({ status, message, type, code }: NonNullable<Fields["error"]>): Refusal => ({
  status,
  type,
  code,
  message: message ?? `Simulated error: ${STATUS_CODES[status] ?? status}.`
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
      const native = endpoint.demands(body)
      const demands = { ...native, schema: native.schema ?? promptedSchema(received) }
      const request = describe(received, demands, wire.url, ++calls)

      const scripted = scriptedReply(options, request)
      const failure = scripted.error && failureOf(scripted.error)
      const isStream = body.stream === true
      if (failure && !(isStream && hasContent(scripted))) return fail(failure, scripted.error?.retryAfterSeconds)

      const callId = (index: number) => {
        const digits = sha256(id + index)
        return outline.provider === "mistral" ? digits.slice(0, 9) : endpoint.callIdPrefix + digits.slice(0, 24)
      }
      const content = compose(scripted, request, demands, callId)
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
