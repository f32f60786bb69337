import * as Data from "effect/Data"

/** An error reply. It holds no URL, no credential, and nothing about the operator's account. */
export class GatewayError extends Data.TaggedError("GatewayError")<{
  readonly status: 400 | 401 | 402 | 403 | 404 | 405 | 408 | 409 | 413 | 415 | 429 | 500 | 502 | 503 | 504
  readonly message: string
  /** The field at fault. */
  readonly param?: string | undefined
  /** OpenAI's word for it, where its clients look for one. */
  readonly code?: string | undefined
  readonly retryAfterMillis?: number | undefined
  /** How a provider refused a request that was passed through to it, where that says nothing of the operator. */
  readonly upstream?: { readonly status: number; readonly body: string; readonly isInStream: boolean } | undefined
}> {}

/** The `code` of an input that is too long for the model. Clients compact their conversation when they get it. */
export const OVERFLOW = "context_length_exceeded"

export const badField = (param: string, problem: string): GatewayError =>
  new GatewayError({ status: 400, param, message: `${param} ${problem}` })

/** `feature` is named as in the list of docs/reference/gateway-api.md. */
export const unsupported = (param: string, feature: string): GatewayError =>
  badField(param, `asks for ${feature}, which this gateway does not support.`)

/** `type` is the caller's own word, and is quoted only if it looks like one. */
export const untranslatable = (param: string, feature: string, type?: string): GatewayError => {
  const named = type === undefined ? feature : `${feature} ${/^[\w.-]{1,64}$/.test(type) ? `"${type}"` : "given"}`
  return badField(
    param,
    `asks for ${named}, which cannot be translated for this model. Leave it out, or choose a model that is served in this API's own protocol.`
  )
}

export const budgetUnreadable = (): GatewayError =>
  new GatewayError({
    status: 503,
    message:
      "This key's budget cannot be read just now, so nothing was sent. The gateway's log says what is wrong with its spend store."
  })

export const noDatabase = (): GatewayError =>
  new GatewayError({ status: 400, message: "This gateway has no database for that. Set database in its config." })
