import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import { randomUUID } from "node:crypto"
import type { IncomingMessage, ServerResponse } from "node:http"
import { withExit } from "../../../services/internal/exit.js"
import { admit } from "../access/admit.js"
import { errorBody, GatewayError } from "../refusal.js"
import type { State } from "../state.js"
import { answerCors, strangerRefusal } from "./browser.js"
import { endpoints } from "./endpoints.js"
import { type Exchange, sendJson } from "./exchange.js"

/** nginx's status for a caller that hung up, which is never sent. */
const CALLER_LEFT = 499

const dispatch = (exchange: Exchange, path: string): Effect.Effect<void, GatewayError> => {
  const { request, response, record } = exchange
  const endpoint = endpoints.find(({ pattern }) => pattern.test(path))
  record.endpoint = endpoint?.path ?? record.endpoint
  const refusal = strangerRefusal(exchange)
  if (refusal !== undefined) return refusal
  if (answerCors(exchange)) return Effect.void
  if (endpoint === undefined)
    return new GatewayError({
      status: 404,
      message: "There is no such path. The gateway serves Chat Completions, at a base URL that ends in /api/v1 or /v1."
    })
  const { method, scope, pattern, answer } = endpoint
  if (method !== (request.method === "HEAD" ? "GET" : request.method)) {
    response.setHeader("Allow", method)
    return new GatewayError({ status: 405, message: `${endpoint.path} takes ${method} only.` })
  }
  const answered = () => answer(exchange, pattern.exec(path)?.[1] ?? "")
  return scope === undefined ? answered() : Effect.flatMap(admit(exchange, scope), answered)
}

const refuse = (exchange: Exchange, refusal: GatewayError): void => {
  const { request, response, generation, dialect } = exchange
  if (response.headersSent) return void response.end()
  const { status, retryAfterMillis: wait } = refusal
  if (wait !== undefined) response.setHeader("Retry-After", Math.max(1, Math.ceil(wait / 1000)))
  if (status === 401) response.setHeader("WWW-Authenticate", "Bearer")
  if (status === 408) response.setHeader("Connection", "close")
  sendJson(exchange, { error: errorBody(refusal, dialect) }, status)
  if (request.complete) return
  // To hang up on a caller that is still sending would lose it the reply, so the rest is thrown away for a while.
  const timer = setTimeout(() => request.socket.destroy(), generation.millis.upload).unref()
  request.once("close", () => clearTimeout(timer)).resume()
}

/** A defect's message may quote a prompt, so only its class and its place are logged. */
const describe = (defect: unknown): string =>
  defect instanceof Error ? `${defect.name}${defect.stack?.replace(String(defect), "") ?? ""}` : typeof defect

const conclude = (exchange: Exchange, exit: Exit.Exit<void, GatewayError>, start: number): Effect.Effect<void> => {
  const { response, record, state, now } = exchange
  state.bodies.release(exchange.request)
  const hasLeft = response.destroyed && !response.writableEnded
  const defect = Exit.isFailure(exit) ? Option.map(Cause.dieOption(exit.cause), describe) : Option.none()
  if (Exit.isFailure(exit) && !hasLeft) {
    const otherwise = (): GatewayError =>
      Option.isSome(defect)
        ? new GatewayError({ status: 500, message: "The gateway failed. Its log has this request's id." })
        : new GatewayError({ status: 503, message: "The gateway is shutting down." })
    refuse(exchange, Option.getOrElse(Cause.failureOption(exit.cause), otherwise))
  }
  const status = hasLeft ? CALLER_LEFT : response.statusCode
  const millis = now() - start
  state.metrics.ended(record, status, millis / 1000)
  const isRoutine = status === 200 && /^\/(health|metrics)/.test(record.endpoint)
  const log = Option.isSome(defect) ? Effect.logError : isRoutine ? Effect.logDebug : Effect.logInfo
  return log("request", Object.assign(record, { status, millis, defect: Option.getOrUndefined(defect) }))
}

/**
 * Answers one request, whatever becomes of it. Only the waits for its body and for a provider can be interrupted, so
 * that what it has spent is always charged and logged.
 */
export const handle = (
  state: State,
  request: IncomingMessage,
  response: ServerResponse,
  url: string
): Effect.Effect<void> =>
  Effect.uninterruptible(
    Effect.withFiberRuntime((fiber) => {
      const clock = Context.get(fiber.currentDefaultServices, Clock.Clock)
      const { generation } = state
      const path = url.replace(/\?.*/s, "")
      const exchange: Exchange = {
        request,
        response,
        dialect: path.startsWith("/v1/") ? "openai" : "openrouter",
        state,
        generation,
        record: { requestId: randomUUID(), endpoint: "unknown", attempts: [] },
        now: () => clock.unsafeCurrentTimeMillis(),
        key: undefined
      }
      const start = exchange.now()
      state.metrics.began()
      response.setHeader("X-Request-Id", exchange.record.requestId).setHeader("X-Content-Type-Options", "nosniff")
      if (generation.simulated) response.setHeader("X-Heddle-Simulated", "true")
      return withExit(
        Effect.suspend(() => dispatch(exchange, path)),
        (exit) => conclude(exchange, exit, start)
      )
    })
  )
