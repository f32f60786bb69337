import * as HttpServerRequest from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import * as Stream from "effect/Stream"
import { checker } from "../../schema/internal/decodeInput.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import type { Agent } from "../agent/Agent.js"
import * as Session from "../agent/Session.js"
import { agUiProtocol } from "./agUi.js"
import { aiSdkProtocol } from "./aiSdk.js"
import { eventStream } from "./browser.js"
import { BUSY, reportFailure } from "./failure.js"
import { sessionId } from "./ids.js"
import { planFor } from "./plan.js"
import { enqueue, isIdle } from "./queue.js"
import { type ChatRequestError, Id, reader, refuse } from "./request.js"
import { respond, type RunSettings } from "./respond.js"
import { turnsOf } from "./turns.js"

/** How a chat is served. `metadata`, `limits` and `settings` go to each run. */
export interface ServeOptions extends RunSettings {
  readonly protocol: "aiSdk" | "agUi"
  /** Who is signed in, by your own authentication. The browser's chat id chooses among this user's chats only. */
  readonly user: string
  /** 16 MiB by default. */
  readonly maxBodyBytes?: number | undefined
}

const checkOptions = checker(
  Schema.Struct({
    protocol: Schema.Literal("aiSdk", "agUi"),
    user: Schema.NonEmptyString,
    maxBodyBytes: Schema.optional(Schema.Int.pipe(Schema.positive()))
  }),
  "ignore"
)

const readId = reader(Id)

const PRIVATE = { "cache-control": "no-store, no-transform", "x-content-type-options": "nosniff" }

const readJson = (
  { headers, stream }: HttpServerRequest.HttpServerRequest,
  limit: number
): Effect.Effect<unknown, ChatRequestError, Scope> =>
  Effect.gen(function* () {
    // Another site can post any other type with the user's cookies, without asking first.
    if (!/^application\/json\s*(;|$)/i.test(headers["content-type"] ?? ""))
      return yield* refuse(415, "The body must be declared as JSON. Send the header Content-Type: application/json.")
    const tooLarge = () => refuse(413, `The request is larger than the limit of ${limit} bytes.`)
    if (Number(headers["content-length"]) > limit) return yield* tooLarge()
    const decoder = new TextDecoder()
    let [text, size] = ["", 0]
    // In the request's scope, since leaving the body closes the connection, and the refusal must go out first.
    const pull = yield* Stream.toPull(stream)
    for (let next = yield* Effect.option(pull); Option.isSome(next); next = yield* Effect.option(pull)) {
      for (const bytes of next.value) {
        if ((size += bytes.length) > limit) return yield* tooLarge()
        text += decoder.decode(bytes, { stream: true })
      }
    }
    return yield* Either.orElse(
      Either.try((): unknown => JSON.parse(text + decoder.decode())),
      () => refuse(400, "The body is not valid JSON.")
    )
  })

const refusal = (status: number, message: string): HttpServerResponse.HttpServerResponse =>
  HttpServerResponse.text(message, { status, headers: { ...PRIVATE, ...(status === 405 && { allow: "GET, POST" }) } })

export const handle = <R>(
  agent: Agent<unknown, R>,
  options: ServeOptions
): Effect.Effect<
  HttpServerResponse.HttpServerResponse,
  never,
  HttpServerRequest.HttpServerRequest | Scope | KeyValueStore | ModelAdapter | R
> =>
  Effect.gen(function* () {
    const { protocol: name, user, maxBodyBytes, ...runOptions } = options
    yield* checkOptions(options, "options")
    const protocol = name === "aiSdk" ? aiSdkProtocol : agUiProtocol
    const http = yield* HttpServerRequest.HttpServerRequest

    if (http.method === "GET") {
      const chatId = yield* readId(new URLSearchParams(http.url.split("?")[1]).get("id"), "query.id")
      const session = yield* Session.stored(agent, sessionId(user, chatId))
      const turns = turnsOf(yield* session.transcript, yield* session.suspended)
      return HttpServerResponse.unsafeJson(protocol.conversation(turns), { headers: PRIVATE })
    }
    if (http.method !== "POST") return yield* refuse(405, "Use POST to chat, or GET to load a conversation.")

    const request = yield* Effect.flatMap(readJson(http, maxBodyBytes ?? 16 * 2 ** 20), protocol.read)
    const session = yield* Session.stored(agent, sessionId(user, request.chatId))
    // This gives a refusal its status. The plan that counts is made once the chat's earlier requests have ended.
    if (isIdle(session.id)) yield* planFor(request, session)
    const body = eventStream(protocol.encoder(request), protocol.trailer, (browser) =>
      enqueue(session.id, respond(session, request, runOptions, browser), browser.send([{ type: "error", ...BUSY }]))
    )
    // The body is read outside this effect, and so without its services.
    const services = yield* Effect.context<KeyValueStore | ModelAdapter | R>()
    return HttpServerResponse.stream(Stream.provideContext(body, services), {
      contentType: "text/event-stream",
      headers: { ...PRIVATE, "x-accel-buffering": "no", ...protocol.headers }
    })
  }).pipe(
    Effect.catchTag("ChatRequestError", ({ status, message }) => Effect.succeed(refusal(status, message))),
    Effect.catchAllCause((cause) => Effect.map(reportFailure(cause), ({ message }) => refusal(500, message)))
  )
