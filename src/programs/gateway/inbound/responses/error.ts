import { type JsonObject, parseJson } from "../../../../schema/internal/json.js"
import { objectOf, textOf } from "../../../../schema/internal/wire.js"
import { type GatewayError, OVERFLOW } from "../../error.js"
import { openAiError } from "../openAiError.js"
import type { ErrorReply } from "../protocol.js"

/** Codex retries a stream that fails with any code that it does not know. */
const codeOf = ({ status, code }: GatewayError): string | undefined => {
  if (status === 429) return "rate_limit_exceeded"
  if (status === 402) return "insufficient_quota"
  return code === "content_filter" ? "invalid_prompt" : code
}

const upstreamError = ({ upstream }: GatewayError): JsonObject =>
  objectOf(objectOf(upstream && parseJson(upstream.body)).error)

export const errorOf = (error: GatewayError): JsonObject => {
  const theirs = upstreamError(error)
  const { retryAfterMillis: wait } = error
  // Codex reads the wait from these words.
  const advice = error.status === 429 && wait !== undefined ? ` Please try again in ${Math.ceil(wait / 1000)}s.` : ""
  return {
    ...openAiError(error),
    message: (textOf(theirs.message) ?? error.message) + advice,
    code: (error.code === OVERFLOW ? OVERFLOW : (textOf(theirs.code) ?? codeOf(error))) ?? null
  }
}

const isRelayed = (error: GatewayError): boolean => {
  const { message, code } = upstreamError(error)
  return textOf(message) !== undefined && (error.code !== OVERFLOW || code === OVERFLOW)
}

/** Codex compacts its conversation only if the overflow ends a stream, which is how OpenAI reports it. */
export const endsStream = (error: GatewayError): boolean =>
  error.code === OVERFLOW && (!isRelayed(error) || error.upstream!.isInStream)

export const encodeError = (error: GatewayError): ErrorReply =>
  isRelayed(error) ? error.upstream! : { status: error.status, body: JSON.stringify({ error: errorOf(error) }) }
