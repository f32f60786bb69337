import * as HttpBody from "@effect/platform/HttpBody"
import * as HttpClient from "@effect/platform/HttpClient"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import { times, toDecimal } from "../../../schema/spend/decimal.js"
import { formatDollars } from "../../doctor/text.js"
import type { BudgetUse } from "../access/holders.js"

export const POST_MILLIS = 10_000

/** The problem holds no URL, which is the webhook's secret. */
export class NotSent extends Data.TaggedError("NotSent")<{ readonly problem?: string; readonly waitMillis?: number }> {}

/** Slack reads these three as markup, such as a link or a call to everyone. */
const escape = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;")

export const describeAlert = (use: BudgetUse, threshold: number, isSimulated: boolean): string => {
  const { kind, name, team, unit, used, limit, per, resetsAt, share } = use
  const who = `The ${kind} ${name}${team === undefined ? "" : ` of the team ${team}`}`
  const amounts = unit === "usd" ? `${formatDollars(used)} of ${formatDollars(limit)}` : `${used} of ${limit} tokens`
  const end = resetsAt && `${resetsAt.slice(0, 10)} (UTC)`
  const next =
    share >= 1 ? `Its requests are refused until ${end ?? "it is raised"}.` : end && `It starts again on ${end}.`
  const reached = `has reached ${times(toDecimal(threshold), "100")}% of its budget${per ? ` for the ${per}` : ""}`
  return [isSimulated && "(Simulated)", `${who} ${reached}: ${amounts}.`, next].filter(Boolean).join(" ")
}

export const postAlert = (client: HttpClient.HttpClient, url: string, text: string): Effect.Effect<void, NotSent> =>
  HttpClient.withScope(client)
    .post(url, { body: HttpBody.unsafeJson({ text: escape(text), mrkdwn: false }) })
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
