import { stringifyExact } from "../../../../schema/internal/exactJson.js"
import { isJson, type Json, overlayDefined, parseJson } from "../../../../schema/internal/json.js"
import { ApiError, MappingError, RequestBlocked, ResponseParseError } from "../../../../schema/ModelError.js"
import type { ModelRequest } from "../../../../schema/ModelRequest.js"
import type { ResponseHead } from "../../../../services/internal/transport.js"
import type { ReplyFailure } from "../reply/reply.js"
import { classify, withoutOutput } from "./classify.js"
import { readErrorDetails, retryAfterOf } from "./details.js"
import { makeScrub, type Scrub } from "./scrub.js"

/** What one attempt's errors are made from. */
export interface ErrorContext {
  readonly url: string
  readonly request: ModelRequest
  readonly secrets: () => ReadonlyArray<string>
  readonly attempts: number
}

const defined = <A extends object>(fields: A): A => overlayDefined({} as A, fields)

const originOf = ({ url }: ErrorContext): string => new URL(url).origin

const providerError = (
  context: ErrorContext,
  { status, headers }: ResponseHead,
  body: Json | undefined,
  raw: string,
  now: number
): ApiError => {
  const parsed = readErrorDetails(body)
  // Amazon names the type in a header, with a URL after it.
  const type = parsed.type ?? headers["x-amzn-errortype"]?.split(":")[0]
  const details = withoutOutput({ ...parsed, type, message: parsed.message ?? raw })
  const requestId = headers["request-id"] || headers["x-request-id"] || headers["x-amzn-requestid"] || details.requestId
  const label = (text: string | undefined): string | undefined => text && makeScrub(context.secrets())(String(text))
  return new ApiError(
    defined({
      ...classify(status, details),
      statusCode: status,
      type: label(details.type),
      message: makeScrub(context.secrets(), context.request)(details.message ?? "") || "(empty body)",
      requestId: label(requestId),
      retryAfter: retryAfterOf(headers, now) ?? details.retryAfter,
      attempts: context.attempts
    })
  )
}

export const statusError = (context: ErrorContext, head: ResponseHead, text: string, now: number): ApiError =>
  providerError(context, head, parseJson(text), text, now)

export const replyError = (
  context: ErrorContext,
  head: ResponseHead,
  failure: ReplyFailure,
  now: number
): ApiError | ResponseParseError =>
  failure.type === "provider"
    ? providerError(context, head, failure.body, isJson(failure.body) ? stringifyExact(failure.body) : "", now)
    : new ResponseParseError({
        message: `The reply from ${originOf(context)} held ${failure.what}. Check that the base URL and the protocol are right.`
      })

export const truncatedError = (context: ErrorContext): ApiError =>
  new ApiError({
    kind: "transport",
    message: `${originOf(context)} ended its reply before it was complete. Discard what arrived, and retry. If it always does, check the protocol.`,
    attempts: context.attempts
  })

export const timeoutError = (context: ErrorContext, millis: number): ApiError =>
  new ApiError({
    kind: "timeout",
    message: `${originOf(context)} was silent for ${millis / 1000} s. Retry, or raise idleTimeout if the model reasons at length.`,
    attempts: context.attempts
  })

/** An error and those under it. `fetch` keeps the real reason one level down. */
const chainOf = (error: unknown, depth = 4): ReadonlyArray<NodeJS.ErrnoException> =>
  error instanceof Error && depth > 0 ? [error, ...chainOf(error.cause, depth - 1)] : []

/** The error itself if it is harmless, or else a copy without the fields that could hold the request. */
const safeCause = ([error, ...under]: ReadonlyArray<NodeJS.ErrnoException>, scrub: Scrub): Error | undefined => {
  if (error === undefined) return undefined
  const cause = safeCause(under, scrub)
  const isHarmless = (value: unknown): boolean =>
    typeof value === "string" ? scrub(value) === value : typeof value !== "object" || value === cause
  const fields = Reflect.ownKeys(error)
    .filter((key) => key !== "stack")
    .map((key): unknown => Reflect.get(error, key))
  if (fields.every(isHarmless)) return error
  const copy = new Error(scrub(error.message), cause && { cause })
  return Object.assign(copy, defined({ name: scrub(error.name), code: error.code }))
}

/** `reason` is the cause inside an `HttpClientError`, never that error itself: it holds the prompt and the keys. */
export const transportError = (context: ErrorContext, reason: unknown): ApiError | RequestBlocked | MappingError => {
  if (reason instanceof RequestBlocked || reason instanceof MappingError) return reason
  const scrub = makeScrub(context.secrets(), context.request)
  const chain = chainOf(reason)
  const root = chain.at(-1)
  return new ApiError(
    defined({
      kind: chain.some(({ name, code }) => /timeout|timedout/i.test(`${name} ${code}`)) ? "timeout" : "transport",
      message: scrub(
        `The connection to ${originOf(context)} failed: ${root?.message || root?.code || "no reason was given"}`
      ),
      attempts: context.attempts,
      cause: safeCause(chain, scrub)
    })
  )
}
