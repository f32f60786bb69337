// From a caller's request to one that is on the wire, and to the reply that will be read.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import { vendors } from "../../../schema/catalog/vendors.js"
import { mergeHeaders } from "../../../schema/internal/headers.js"
import type { MappingError, ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import * as ModelSettings from "../../../schema/ModelSettings.js"
import { checkRequest } from "../../../schema/request/validate.js"
import type { ServiceLookup } from "../../../services/internal/lookup.js"
import type { Restore } from "../../../services/internal/reserve.js"
import type { ModelTarget } from "../../../services/internal/targetOverride.js"
import { type Outgoing, urlOf } from "../../http/connection.js"
import type { ReplyFailure } from "../../http/errors/failures.js"
import type { Operation } from "../../http/operation.js"
import { traced } from "../../http/telemetry.js"
import type { Client } from "./client.js"
import type { Decoder, Target } from "./protocol.js"
import { Reply } from "./reply/reply.js"
import { provisionalIn } from "./reply/response.js"
import { waitsForClosingTag } from "./reply/thinkTags.js"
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
  { protocol, region, extraBody }: Client,
  request: ModelRequest,
  stream: boolean,
  target: Target,
  defaultSettings: ModelSettings.ModelSettings
): Either.Either<Prepared, MappingError> =>
  Either.flatMap(checkRequest(request), (valid) => {
    const fit = (request: ModelRequest): Either.Either<Prepared, MappingError> => {
      if (request.native?.protocol === protocol.name)
        return prepareNative(request, request.native, target, defaultSettings, protocol.fitNative)
      const defaults = extraBody ? ModelSettings.merge({ extraBody }, defaultSettings) : defaultSettings
      return prepare(request, stream, protocol, target, defaults)
    }
    const fitted = valid.context?.renewal
      ? Either.flatMap(fit(withoutLimit(valid)), (prepared) => toRenewal(protocol, prepared))
      : fit(valid)
    return region === undefined ? fitted : Either.map(fitted, (it) => ({ ...it, asked: { ...it.asked, region } }))
  })

export const toOutgoing = (
  { protocol, connection }: Client,
  { prompt, body, native }: Prepared,
  { messages }: ModelRequest
): Outgoing => ({
  method: "POST",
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

/** A request that is ready for one provider. */
export interface Call {
  readonly client: Client
  readonly request: ModelRequest
  readonly prepared: Prepared
  readonly outgoing: Outgoing
  readonly lookup: ServiceLookup
}

export const newReply = ({ protocol }: Client, prepared: Prepared): Reply =>
  new Reply(
    protocol.name,
    prepared.toolNames.toCaller,
    waitsForClosingTag(prepared.prompt.modelName, prepared.prompt.stream),
    provisionalIn(prepared),
    prepared.asked,
    (id) => (prepared.native?.bytes ?? JSON.stringify(prepared.body)).includes(id)
  )

/** Completes a reply that has been read to its end, or says why it is no answer. */
export const finishReply = (reply: Reply, decoder: Decoder): ReplyFailure | undefined => {
  if (reply.failure !== undefined) return reply.failure
  decoder.finish?.()
  reply.checkKept()
  if (reply.failure === undefined) for (const draft of reply.drafts) reply.end(draft)
  return reply.failure
}

/** Opens the span of an operation other than chat. `run` cannot be interrupted, except in what it gives to `restore`. */
export const operate = <A>(
  client: Client,
  name: string,
  run: (scope: Pick<Operation<A>, "lookup" | "trace">, restore: Restore) => Effect.Effect<A, ModelError>
): Effect.Effect<A, ModelError> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.withFiberRuntime((fiber) =>
      traced(fiber, name, client.target, client.connection.origin, (trace) =>
        run({ lookup: [fiber.currentContext, client.services], trace }, restore)
      )
    )
  )
