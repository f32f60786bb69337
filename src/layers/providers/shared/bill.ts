import * as Exit from "effect/Exit"
import { bytesOfParts, estimateInput, estimateUsage, likelyOutput } from "../../../schema/spend/estimate.js"
import { chargedUsage, type Spend, withCost } from "../../../schema/spend/spend.js"
import * as Usage from "../../../schema/Usage.js"
import { errorOf } from "../../../services/internal/exit.js"
import { likeBill } from "../../../services/internal/quote.js"
import { identifySpend, listenersIn } from "../../../services/spendScope.js"
import { endedEarly, outcomeOf } from "../../http/accounting.js"
import type { Attempt, Bill, Ending } from "../../http/operation.js"
import { costOf, withAssumedTerms, withEndpointRegion, withTerms } from "./price.js"
import { outlookAfter, outputLimitOf } from "./quote.js"
import type { Reply } from "./reply/reply.js"
import { partsOf } from "./reply/response.js"
import type { Call } from "./send.js"

const tellSent = ({ lookup, outgoing: { url, body }, prepared }: Call, reply: Reply, spend: Spend): void => {
  for (const { onSent } of listenersIn(lookup[0]))
    onSent?.({
      url,
      body,
      spend,
      hasAutomaticPoints: prepared.prompt.automaticPoints?.areAll === true,
      endsInToolCall: reply.drafts.some(({ kind }) => kind === "toolCall")
    })
}

/** Where the model was at work and its count is missing or early. Otherwise a stream would be free to whoever left it. */
const estimateOf = (call: Call, reply: Reply, spend: Spend, exit: Ending): Usage.Usage | undefined => {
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

/** Makes the attempt's one `Spend`, however it ended. */
export const billOf = (call: Call, attempt: Attempt, reply: Reply, exit: Ending): Bill => {
  const { prepared, request, lookup } = call
  const { reported } = reply
  const counted = reported && withEndpointRegion(prepared, reported.usage)
  const identity = attempt.hold?.identity ?? identifySpend(lookup[0], request, prepared.prompt, attempt.at)
  const unpriced: Spend = Object.assign(identity, {
    outcome: outcomeOf(exit),
    usage: counted ?? Usage.make({ requests: Exit.isSuccess(exit) ? 1 : 0 }),
    partial: reply.progress !== "closed" && endedEarly(attempt, exit)
  })
  const estimate = estimateOf(call, reply, unpriced, exit)
  const charged = estimate ?? counted
  let warning: string | undefined
  const priced = charged && costOf(call, reply, attempt.at, charged, (text) => (warning = text))
  const cost = priced ?? (estimate && likeBill(call.client.last?.billed))
  // A limit prices an unpriced entry again, and must find the same rate missing.
  if (!cost && !estimate && reply.missingRate)
    Object.assign(unpriced, { usage: withAssumedTerms(prepared, unpriced.usage) })
  const spend = withCost(unpriced, estimate, cost)
  if (reported) tellSent(call, reply, spend)
  if (Exit.isSuccess(exit)) call.client.last = outlookAfter(reply, call, spend)
  const { stream, automaticPoints } = prepared.prompt
  const hasAutomaticPoints = automaticPoints?.areAll
  return { spend, isReported: reported !== undefined, stream, hasAutomaticPoints, metadata: request.metadata, warning }
}
