import { isList, isObject, type Json, type JsonObject, parseJson } from "../../../../schema/internal/json.js"
import { objectOf, objectsOf, textOf } from "../../../../schema/internal/wire.js"

/** What an error body says, in whichever of the providers' shapes it came. */
export interface Complaint {
  readonly message: string | undefined
  readonly type: string | undefined
  readonly code: string | undefined
  /** The HTTP status that the body names, which is all that an error inside a 200 may have. */
  readonly status: number | undefined
  readonly requestId: string | undefined
  /** The wait that the body asks for, in milliseconds. */
  readonly retryAfter: number | undefined
  /** The body holds what the model wrote. */
  readonly quotesOutput: boolean
}

/** Google's `details` is a list of records, among them `RetryInfo` and `ErrorInfo`. */
const googleDetail = (details: Json | undefined, field: string): string | undefined =>
  textOf(objectsOf(details).find((detail) => field in detail)?.[field])

const millisOf = (duration = ""): number | undefined =>
  (/^\d{1,9}(\.\d+)?s$/.test(duration) && Math.ceil(parseFloat(duration) * 1000)) || undefined

const statusOf = ({ code, status_code, http_status_code }: JsonObject): number | undefined =>
  [code, status_code, http_status_code]
    .map((value) => (typeof value === "object" ? NaN : Number(value)))
    .find((value) => value >= 400 && value < 600)

const partsOf = (json: Json | undefined): readonly [body: JsonObject, error: JsonObject] => {
  const body = objectOf(isList(json) ? json[0] : json)
  return [body, isObject(body.error) ? body.error : body]
}

const readOwn = (body: JsonObject, error: JsonObject): Complaint => ({
  message: textOf(error.message ?? error.Message) ?? textOf(body.error) ?? textOf(body.detail),
  type: error.type === "error" ? undefined : (textOf(error.type) ?? textOf(error.status)),
  code: textOf(objectOf(error.details).error_code) ?? googleDetail(error.details, "reason") ?? textOf(error.code),
  status: statusOf(error),
  requestId: textOf(body.request_id),
  retryAfter: millisOf(googleDetail(error.details, "retryDelay")),
  quotesOutput: typeof error.failed_generation === "string"
})

export const readComplaint = (json: Json | undefined): Complaint => {
  const [body, error] = partsOf(json)
  const own = readOwn(body, error)
  // OpenRouter says only "Provider returned error", and keeps the provider's own body here.
  const raw = textOf(objectOf(error.metadata).raw)
  if (own.message === undefined || raw === undefined) return own
  const upstream = readOwn(...partsOf(parseJson(raw)))
  return {
    ...own,
    message: `${own.message}: ${upstream.message ?? raw}`,
    code: own.code ?? upstream.code,
    quotesOutput: upstream.quotesOutput
  }
}

/** Whether its type or its code is one of `names`. */
export const isNamed = ({ type, code }: Complaint, names: ReadonlyArray<string>): boolean =>
  names.some((name) => name === type || name === code)

/** Wordings are looked for in this much of a message. */
export const openingOf = ({ message = "" }: Complaint): string => message.slice(0, 2000)

export const anyOf = (...patterns: ReadonlyArray<string>): RegExp => new RegExp(patterns.join("|"), "i")
