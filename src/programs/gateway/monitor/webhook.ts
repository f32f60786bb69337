import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientRequest from "@effect/platform/HttpClientRequest"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import { unescape } from "node:querystring"
import { times, toDecimal } from "../../../schema/spend/decimal.js"
import { formatDollars } from "../../shared/format.js"
import type { BudgetUse } from "../access/holders.js"

export const POST_MILLIS = 10_000

/** The problem holds no URL, which is the webhook's secret. */
export class NotSent extends Data.TaggedError("NotSent")<{ readonly problem?: string; readonly waitMillis?: number }> {}

/** Slack reads these three as markup, such as a link or a call to everyone. */
const escape = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")

/** An alert that had to be retried may go out after its period. */
const outlookOf = ({ share, resetsAt }: BudgetUse, now: number): string => {
  if (resetsAt === undefined) return share >= 1 ? " Its requests are refused until it is raised." : ""
  const day = `${resetsAt.slice(0, 10)} (UTC)`
  if (now >= Date.parse(resetsAt)) return ` That was before it started again on ${day}.`
  return share >= 1 ? ` Its requests are refused until ${day}.` : ` It starts again on ${day}.`
}

export const describeAlert = (use: BudgetUse, threshold: number, now: number): string => {
  const { kind, name, team, unit, used, limit, per } = use
  const who = `The ${kind} ${name}${team === undefined ? "" : ` of the team ${team}`}`
  const amounts = unit === "usd" ? `${formatDollars(used)} of ${formatDollars(limit)}` : `${used} of ${limit} tokens`
  const reached = `has reached ${times(toDecimal(threshold), "100")}% of its budget${per ? ` for the ${per}` : ""}`
  return `${who} ${reached}: ${amounts}.${outlookOf(use, now)}`
}

/** HTTP clients drop or refuse a user and a password in the URL. */
const requestTo = (webhook: string): HttpClientRequest.HttpClientRequest => {
  const { username, password } = new URL(webhook)
  const request = HttpClientRequest.post(Object.assign(new URL(webhook), { username: "", password: "" }).href)
  return username ? HttpClientRequest.basicAuth(request, unescape(username), unescape(password)) : request
}

export const postAlert = (client: HttpClient.HttpClient, url: string, text: string): Effect.Effect<void, NotSent> =>
  HttpClient.withScope(client)
    .execute(HttpClientRequest.bodyUnsafeJson(requestTo(url), { text: escape(text), mrkdwn: false }))
    .pipe(
      Effect.mapError(() => new NotSent({ problem: "could not be reached" })),
      Effect.timeoutFail({
        duration: POST_MILLIS,
        onTimeout: () => new NotSent({ problem: "did not answer in time" })
      }),
      Effect.flatMap(({ status, headers }) =>
        status < 300
          ? Effect.void
          : new NotSent({ problem: `answered ${status}`, waitMillis: 1000 * Number(headers["retry-after"]) || 0 })
      ),
      Effect.scoped,
      Effect.withTracerEnabled(false)
    )
