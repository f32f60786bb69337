import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import { makeMask } from "../../../../schema/audit/mask.js"
import { AUDIT_FORMAT, type AuditRecord } from "../../../../schema/audit/record.js"
import { redactText } from "../../../../schema/audit/redact/json.js"
import { readRequest } from "../../../../schema/cache/read.js"
import { parseUnrounded } from "../../../../schema/internal/exactJson.js"
import { errorType } from "../../../../schema/internal/extension.js"
import type { JsonObject } from "../../../../schema/internal/json.js"
import type { ModelError } from "../../../../schema/ModelError.js"
import type { Spend } from "../../../../schema/spend/spend.js"
import { AuditRecorder, type Recorder } from "../../../../services/auditRecorder.js"
import { runListener } from "../../../../services/internal/callbacks.js"
import { findServices } from "../../../../services/internal/lookup.js"
import type { Attempt, CallContext } from "../attempt.js"

type Payload = Pick<AuditRecord, "url" | "metadata" | "headers" | "body" | "outline">

const payloadFor = (recorder: Recorder, call: CallContext, { headers, errorContext }: Attempt): Payload => {
  const { policy = "metadataOnly", digests = false, secretHeaders = [], secretKeys = [] } = recorder
  const hasPayloads = policy === "redactedPayloads" || policy === "fullPayloads"
  const { url } = call.outgoing
  const { metadata = {} } = call.request
  // Read back from the bytes, so that the record shares nothing with the caller's own objects.
  const body = (): JsonObject => parseUnrounded(new TextDecoder().decode(call.outgoing.body)) as JsonObject
  const outline = digests ? readRequest({ url, body: body() })?.outline : undefined
  const content = (masked: (body: JsonObject) => JsonObject): Pick<Payload, "body" | "outline"> =>
    hasPayloads && !digests ? { body: masked(body()) } : { ...(outline && { outline }) }
  if (policy === "fullPayloads") return { url, metadata, headers, ...content(identity) }
  const mask = makeMask(errorContext.secrets(), secretHeaders, secretKeys)
  return {
    url: mask.url(url),
    metadata: mask.json(metadata),
    ...(policy === "redactedPayloads" && { headers: mask.headers(headers) }),
    ...content(mask.json)
  }
}

/** Gives each recorder its own record of the attempt, by its own policy. */
export const audit = (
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
      attempt: attempt.errorContext.attempts,
      stream: call.prepared.prompt.stream,
      method: "POST"
    }
    return Effect.forEach(
      recorders,
      (recorder) =>
        runListener("The audit recorder", () => recorder.record({ ...base, ...payloadFor(recorder, call, attempt) })),
      { discard: true }
    )
  })
}
