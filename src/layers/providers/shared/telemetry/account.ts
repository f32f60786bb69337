import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Snapshot } from "../../../../schema/catalog/snapshot.js"
import type { ModelError } from "../../../../schema/ModelError.js"
import { ownerOf, type Spend } from "../../../../schema/spend/spend.js"
import * as Usage from "../../../../schema/Usage.js"
import { errorOf } from "../../../../services/internal/exit.js"
import { reportSpend } from "../../../../services/spend.js"
import type { Attempt, Call } from "../attempt.js"
import { costOf } from "../cost.js"
import { audit } from "./audit.js"

type Ending = Exit.Exit<void, ModelError>

const outcomeOf = (exit: Ending): Spend["outcome"] => {
  if (Exit.isSuccess(exit)) return "success"
  return Exit.isInterrupted(exit) ? "interrupted" : "failure"
}

/** Whether the model may have been at work, and billing, when the attempt ended. */
const endedEarly = ({ head, reply }: Attempt, exit: Ending): boolean => {
  if (Exit.isSuccess(exit) || reply.progress === "closed") return false
  if (head !== undefined) return head.status < 300
  const error = errorOf(exit)
  return error === undefined || (error._tag === "ApiError" && error.kind === "timeout")
}

/** Prices an attempt, however it ended, and tells the telemetry. It gives what tells the others, if any listen. */
export const account = (
  call: Call,
  attempt: Attempt,
  exit: Ending,
  catalog: Snapshot
): Effect.Effect<void> | undefined => {
  const { prepared, lookup, trace } = call
  const { prompt } = prepared
  let warning: Effect.Effect<void> | undefined
  const warn = (message: string): void => void (warning = Effect.logWarning(message))
  const cost = (attempt.cost = costOf(attempt.reply, prompt, attempt.at, catalog, lookup, warn))
  const spend: Spend = {
    at: new Date(attempt.at).toISOString(),
    providerName: prompt.providerName,
    modelName: prompt.modelName,
    outcome: outcomeOf(exit),
    usage: attempt.reply.metering?.usage ?? Usage.make({ requests: Exit.isSuccess(exit) ? 1 : 0 }),
    partial: attempt.sent && endedEarly(attempt, exit)
  }
  Object.assign(spend, ownerOf(call.request), cost && { cost })
  if (attempt.sent) {
    trace.attempt(spend)
    call.onSpend?.(spend)
  }
  const reported = attempt.sent ? reportSpend(lookup, spend) : undefined
  const tasks = [reported, audit(call, attempt, spend, errorOf(exit)), warning].filter((task) => task !== undefined)
  return tasks.length === 0 ? undefined : Effect.withParentSpan(Effect.all(tasks, { discard: true }), trace.span)
}
