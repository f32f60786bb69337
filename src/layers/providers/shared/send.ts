// From a caller's request to one that is on the wire.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import { vendors } from "../../../schema/catalog/vendors.js"
import { mergeHeaders } from "../../../schema/internal/headers.js"
import type { MappingError, ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import * as ModelSettings from "../../../schema/ModelSettings.js"
import { checkRequest } from "../../../schema/request/validate.js"
import { allowsRequests, requestBlocked } from "../../../services/internal/guard.js"
import { findService } from "../../../services/internal/lookup.js"
import type { ModelTarget } from "../../../services/internal/targetOverride.js"
import { RequestGuard } from "../../../services/RequestGuard.js"
import { type Attempt, type Client, type Exchange, runAttempt } from "./attempt.js"
import { urlOf } from "./connection.js"
import type { Outgoing } from "./credentials.js"
import type { Target } from "./protocol.js"
import { bodyBytes } from "./request/bodyBytes.js"
import { prepareNative } from "./request/native.js"
import { prepare, type Prepared } from "./request/prepare.js"
import { toRenewal, withoutLimit } from "./request/renewal.js"

/** A new provider name brings its quirks if it is a vendor's. Any other is only a label. */
export const targetOf = ({ target: own }: Client, { providerName, modelName, profile }: ModelTarget): Target => ({
  providerName,
  modelName,
  profile,
  quirks: (vendors.get(providerName) ?? vendors.get(own.providerName))?.quirks ?? {}
})

export const prepareFor = (
  { protocol, extraBody }: Client,
  request: ModelRequest,
  stream: boolean,
  target: Target,
  defaultSettings: ModelSettings.ModelSettings
): Either.Either<Prepared, MappingError> =>
  Either.flatMap(checkRequest(request), (valid) => {
    const fit = (request: ModelRequest): Either.Either<Prepared, MappingError> => {
      if (request.native?.protocol === protocol.name)
        return prepareNative(request, request.native, target, defaultSettings)
      const defaults = extraBody ? ModelSettings.merge({ extraBody }, defaultSettings) : defaultSettings
      return prepare(request, stream, protocol, target, defaults)
    }
    if (!valid.context?.renewal) return fit(valid)
    return Either.flatMap(fit(withoutLimit(valid)), (prepared) => toRenewal(protocol, prepared))
  })

export const toOutgoing = (
  { protocol, connection }: Client,
  { prompt, body, native }: Prepared,
  { messages }: ModelRequest
): Outgoing => ({
  url: urlOf(connection, protocol.path(connection.basePath, prompt)),
  headers: mergeHeaders(
    {
      "content-type": "application/json",
      accept: prompt.stream ? (protocol.streamFraming?.mediaType ?? "text/event-stream") : "application/json"
    },
    protocol.headers?.(prompt.settings),
    native?.headers,
    Redacted.value(connection.headers),
    prompt.settings.extraHeaders
  ),
  body: native?.bytes ?? bodyBytes(body, messages)
})

/** The guard comes before the credentials, as fetching them may be a real request too. */
export const send = (call: Exchange, attempt: Attempt): Effect.Effect<void, ModelError> => {
  const { offline, authorizer } = call.client
  if (!offline && !allowsRequests(findService(call.lookup, RequestGuard)))
    return Effect.fail(requestBlocked(call.outgoing.url))
  if (authorizer === undefined) return runAttempt(call, attempt)
  return Effect.flatMap(Effect.withParentSpan(authorizer.sign(call.outgoing), call.trace.span), (signed) => {
    attempt.headers = mergeHeaders(attempt.headers, signed)
    return runAttempt(call, attempt)
  })
}
