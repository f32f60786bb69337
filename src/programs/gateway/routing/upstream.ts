// How much a caller is told of a provider's refusal of a request that was passed through.
import * as Redacted from "effect/Redacted"
import { parseJson } from "../../../schema/internal/json.js"
import { objectOf, textOf } from "../../../schema/internal/wire.js"
import type { ApiError } from "../../../schema/ModelError.js"
import type { GatewayError } from "../error.js"

const HOLDER = "(organi[sz]ation|workspace|project|account|team|tenant|subscription|deployment)"

/** What a provider may say of who is calling it, or of where. */
const ACCOUNT_DETAILS = new RegExp(
  [
    `your ${HOLDER}|billing|credit balance|api[ _-]?key|\\[redacted\\]`,
    // Such a word before an id or a quoted name.
    `${HOLDER}([ _-]?(id|name)\\b|:? (\\S{0,40}\\d|[\`'"]))`,
    "(?<![a-z])(org|proj|wrkspc)[-_]\\w|arn:aws|\\w@[\\w-]{1,64}\\.\\w|[\\da-f]{8}-[\\da-f]{4}-[\\da-f]{4}-",
    "https?://(?!([\\w-]{1,32}\\.)?(openai|anthropic|claude)\\.com\\b)"
  ].join("|"),
  "i"
)

const asWord = (text: string | undefined): string | undefined =>
  text !== undefined && /^[\w.[\]-]{1,200}$/.test(text) && !ACCOUNT_DETAILS.test(text) ? text : undefined

/** Clients recover from some refusals by matching the provider's words, so they get those that are about the request. */
export const upstreamOf = (
  { native, statusCode = 0 }: ApiError,
  status: number
): Partial<Pick<GatewayError, "upstream" | "code" | "param">> => {
  if (native === undefined || ![400, 404, 413].includes(status)) return {}
  const body = Redacted.value(native)
  const { request_id: _, ...fields } = objectOf(parseJson(body))
  const { code, param } = objectOf(fields.error)
  const named = { code: asWord(textOf(code)), param: asWord(textOf(param)) }
  // Written anew, so that no escape hides a word.
  const said = JSON.stringify(fields)
    .replace(/\\[nrt]/g, " ")
    .replaceAll('\\"', "'")
  if (ACCOUNT_DETAILS.test(said)) return named
  return {
    ...named,
    upstream: { status: statusCode === 422 ? statusCode : status, body, isInStream: statusCode < 300 }
  }
}
