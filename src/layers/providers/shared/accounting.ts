import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { makeMask } from "../../../schema/audit/mask.js"
import { AUDIT_FORMAT, type AuditRecord } from "../../../schema/audit/record.js"
import { redactText } from "../../../schema/audit/redact/json.js"
import { readRequest } from "../../../schema/cache/read.js"
import { parseUnrounded } from "../../../schema/internal/exactJson.js"
import { errorType } from "../../../schema/internal/extension.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { ModelError } from "../../../schema/ModelError.js"
import { bytesOfParts, estimateInput, estimateUsage, likelyOutput } from "../../../schema/spend/estimate.js"
import { chargedUsage, type Spend, withCost } from "../../../schema/spend/spend.js"
import * as Usage from "../../../schema/Usage.js"
import { AuditRecorder, type Recorder } from "../../../services/auditRecorder.js"
import { runListener } from "../../../services/internal/callbacks.js"
import { errorOf } from "../../../services/internal/exit.js"
import { findServices } from "../../../services/internal/lookup.js"
import { likeBill } from "../../../services/internal/quote.js"
import { identifySpend, inTurn, listenersIn, reportSpend } from "../../../services/spendScope.js"
import type { Attempt, CallContext } from "./attempt.js"
import { costOf, withAssumedTerms, withTerms } from "./price.js"
import { outlookAfter, outputLimitOf } from "./quote.js"
import { partsOf } from "./reply/response.js"

type Payload = Pick<AuditRecord, "url" | "metadata" | "headers" | "body" | "outline">

const payloadFor = (recorder: Recorder, call: CallContext, { headers, secrets }: Attempt): Payload => {
  const { policy = "metadataOnly", digests = false, secretHeaders = [], secretKeys = [] } = recorder
  const hasPayloads = policy === "redactedPayloads" || policy === "fullPayloads"
  const { url } = call.outgoing
  const { metadata = {} } = call.request
  // Read back from the bytes, so that the record shares nothing with the caller's own objects.
  const body = (): JsonObject => parseUnrounded(new TextDecoder().decode(call.outgoing.body)) as JsonObject
  const outline = digests ? readRequest({ url, body: body() })?.outline : undefined
  const content = (masked: (body: JsonObject) => JsonObject): Pick<Payload, "body" | "outline"> =>
    hasPayloads && !digests ? { body: masked(body()) } : { ...(outline && { outline }) }
  if (policy === "fullPayloads") return { url, metadata, headers, ...content((body) => body) }
  const mask = makeMask(secrets(), secretHeaders, secretKeys)
  return {
    url: mask.url(url),
    metadata: mask.json(metadata),
    ...(policy === "redactedPayloads" && { headers: mask.headers(headers) }),
    ...content(mask.json)
  }
}

/** Gives each recorder its own record of the attempt, by its own policy. */
const audit = (
  call: CallContext,
  attempt: Attempt,
  spend: Spend,
  error: ModelError | undefined
): Effect.Effect<void> => {
  const recorders = findServices(call.lookup, AuditRecorder)
  if (recorders.length === 0) return Effect.void
  const { usage, ...rest } = spend
  return Effect.clockWith((clock) => {
    const base = {
      ...AUDIT_FORMAT,
      ...rest,
      outcome: error?._tag === "RequestBlocked" ? ("blocked" as const) : spend.outcome,
      // Zeros would read as a cache miss.
      ...(attempt.reply.reported && { usage }),
      ...(attempt.head && { status: attempt.head.status }),
      ...(error && { error: { type: errorType(error), message: redactText(error.message) } }),
      durationMillis: clock.unsafeCurrentTimeMillis() - attempt.at,
      attempt: attempt.attempts,
      stream: call.prepared.prompt.stream,
      ...(call.prepared.prompt.automaticPoints?.areAll && { automaticPoints: true as const }),
      method: "POST"
    }
    const tell = (recorder: Recorder) => () => recorder.record({ ...base, ...payloadFor(recorder, call, attempt) })
    return inTurn(recorders.map((recorder) => runListener("The audit recorder", tell(recorder), call.trace.span)))
  })
}

const tellSent = (
  { lookup, outgoing: { url, body }, prepared }: CallContext,
  { reply }: Attempt,
  spend: Spend
): void => {
  for (const { onSent } of listenersIn(lookup[0]))
    onSent?.({
      url,
      body,
      spend,
      hasAutomaticPoints: prepared.prompt.automaticPoints?.areAll === true,
      endsInToolCall: reply.drafts.some(({ kind }) => kind === "toolCall")
    })
}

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

/** Where the model was at work and its count is missing or early. Otherwise a stream would be free to whoever left it. */
const estimateOf = (call: CallContext, { reply }: Attempt, spend: Spend, exit: Ending): Usage.Usage | undefined => {
  const { outcome, usage, partial } = spend
  if (outcome === "success" ? chargedUsage(spend).totalTokens > 0 : !partial) return undefined
  const written = bytesOfParts(partsOf(reply, call.prepared))
  const known = withTerms(reply.shown?.() ?? {}, usage)
  const error = errorOf(exit)
  const gaveUpWaiting =
    error?._tag === "ApiError" &&
    error.kind === "timeout" &&
    error.statusCode === undefined &&
    error.cause === undefined
  if (outcome === "failure" && !gaveUpWaiting && written === 0 && !known.providerToolCalls) return undefined
  // A reply that is not streamed shows nothing until it is whole, and providers finish it whether anyone waits or not.
  const unseen =
    outcome === "success" || call.prepared.prompt.stream
      ? 0
      : likelyOutput(outputLimitOf(call.prepared), call.client.last?.outputTokens)
  const stored = call.prepared.native?.storedTokens
  const inputTokens = known.inputTokens || (stored ? stored + estimateInput(call.request) : 0)
  const counted = { ...known, inputTokens, outputTokens: known.outputTokens || unseen }
  return withAssumedTerms(call.prepared, estimateUsage(counted, call.request, written), reply.reported !== undefined)
}

/** Makes the attempt's one `Spend`, however it ended, and gives it to the telemetry, the scope and the audit log. */
export const account = (call: CallContext, attempt: Attempt, exit: Ending): Effect.Effect<Spend> => {
  const { prepared, request, lookup, trace } = call
  const { reply, hold } = attempt
  const { reported } = reply
  const identity = hold?.identity ?? identifySpend(lookup[0], request, prepared.prompt, attempt.at)
  const unpriced: Spend = Object.assign(identity, {
    outcome: outcomeOf(exit),
    usage: reported?.usage ?? Usage.make({ requests: Exit.isSuccess(exit) ? 1 : 0 }),
    partial: attempt.connected && endedEarly(attempt, exit)
  })
  const estimate = estimateOf(call, attempt, unpriced, exit)
  const charged = estimate ?? reported?.usage
  let warning = Effect.void
  const priced = charged && costOf(call, attempt, charged, (text) => (warning = Effect.logWarning(text)))
  const cost = priced ?? (estimate && likeBill(call.client.last?.billed))
  // A limit prices an unpriced entry again, and must find the same rate missing.
  if (!cost && !estimate && reply.missingRate)
    Object.assign(unpriced, { usage: withAssumedTerms(prepared, unpriced.usage) })
  const spend = withCost(unpriced, estimate, cost)
  if (attempt.sent) trace.attempt(spend)
  if (reported) tellSent(call, attempt, spend)
  if (Exit.isSuccess(exit)) call.client.last = outlookAfter(attempt, call, spend)
  const charge = attempt.sent ? reportSpend(lookup, spend, trace.span) : hold?.release
  return Effect.as(inTurn([charge, audit(call, attempt, spend, errorOf(exit)), warning]), spend)
}
