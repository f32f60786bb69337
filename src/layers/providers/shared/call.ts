import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Redacted from "effect/Redacted"
import type { Snapshot } from "../../../schema/catalog/snapshot.js"
import { vendors } from "../../../schema/catalog/vendors.js"
import { mergeHeaders } from "../../../schema/internal/headers.js"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import * as ModelSettings from "../../../schema/ModelSettings.js"
import { checkRequest } from "../../../schema/request/validate.js"
import type { Spend } from "../../../schema/spend/spend.js"
import { errorOf, withExit } from "../../../services/internal/exit.js"
import { allowsRequests, requestBlocked } from "../../../services/internal/guard.js"
import { findService } from "../../../services/internal/lookup.js"
import { type ModelTarget, resolveTarget } from "../../../services/internal/targetOverride.js"
import type { Transport } from "../../../services/internal/transport.js"
import { RequestGuard } from "../../../services/RequestGuard.js"
import { checkBudgets } from "../../../services/spendScope.js"
import { account } from "./accounting.js"
import { type Attempt, type CallContext, type Emit, newAttempt, runAttempt } from "./attempt.js"
import { type Connection, urlOf } from "./connection.js"
import type { Authorizer, Outgoing } from "./credentials.js"
import type { Protocol, Target } from "./protocol.js"
import { toResponse } from "./reply/response.js"
import { bodyBytes } from "./request/bodyBytes.js"
import { prepare, type Prepared } from "./request/prepare.js"
import { waitToRetry } from "./retry.js"
import { traced } from "./telemetry/trace.js"

/** All that a provider layer fixes when it is built. */
export interface Client {
  readonly protocol: Protocol
  readonly catalog: Snapshot
  readonly target: ModelTarget
  readonly extraBody: JsonObject | undefined
  readonly connection: Connection
  readonly authorizer: Authorizer | undefined
  readonly transport: Transport
  readonly offline: boolean
  readonly maxRetries: number
  readonly idleMillis: number
  /** What the layer was given. */
  readonly services: Context.Context<never>
}

/** A new provider name brings its quirks if it is a vendor's. Any other is only a label. */
const targetOf = ({ target: own }: Client, { providerName, modelName, profile }: ModelTarget): Target => ({
  providerName,
  modelName,
  profile,
  quirks: (vendors.get(providerName) ?? vendors.get(own.providerName))?.quirks ?? {}
})

const toOutgoing = (
  { protocol, connection }: Client,
  { prompt, body }: Prepared,
  { messages }: ModelRequest
): Outgoing => ({
  url: urlOf(connection, protocol.path(connection.basePath, prompt)),
  headers: mergeHeaders(
    {
      "content-type": "application/json",
      accept: prompt.stream ? (protocol.streamFraming?.mediaType ?? "text/event-stream") : "application/json"
    },
    protocol.headers?.(prompt.settings),
    Redacted.value(connection.headers),
    prompt.settings.extraHeaders
  ),
  body: bodyBytes(body, messages)
})

/** The guard comes before the credentials, as fetching them may be a real request too. */
const send = (
  { offline, authorizer }: Client,
  call: CallContext,
  attempt: Attempt
): Effect.Effect<void, ModelError> => {
  if (!offline && !allowsRequests(findService(call.lookup, RequestGuard)))
    return Effect.fail(requestBlocked(call.outgoing.url))
  if (authorizer === undefined) return runAttempt(call, attempt)
  return Effect.flatMap(Effect.withParentSpan(authorizer.sign(call.outgoing), call.trace.span), (signed) => {
    attempt.headers = mergeHeaders(attempt.headers, signed)
    return runAttempt(call, attempt)
  })
}

type Restore = <A, E>(effect: Effect.Effect<A, E>) => Effect.Effect<A, E>

/** Only sending and waiting can be interrupted, so that every attempt is accounted for. */
const untilAnswered = (
  client: Client,
  call: CallContext,
  restore: Restore
): Effect.Effect<ModelResponse, ModelError> => {
  const renew = client.authorizer?.renew
  const from = (attempts: number, renewals: number): Effect.Effect<ModelResponse, ModelError> => {
    const attempt = newAttempt(call, attempts)
    const goOn = (exit: Exit.Exit<void, ModelError>, spend: Spend): Effect.Effect<ModelResponse, ModelError> => {
      if (Exit.isSuccess(exit)) return Exit.succeed(toResponse(attempt.reply, call.prepared, spend))
      const error = errorOf(exit)
      if (error === undefined) return Exit.failCause(exit.cause)
      const renews = renew !== undefined && attempt.head?.status === 401 && renewals === 0
      const wait = renews ? renew(attempt.headers) : waitToRetry(error, attempt, client.maxRetries + renewals)
      return Effect.flatMap(restore(wait), () => checked(attempts + 1, renewals + Number(renews)))
    }
    return withExit(restore(send(client, call, attempt)), (exit) =>
      Effect.flatMap(account(call, attempt, exit, client.catalog), (spend) => goOn(exit, spend))
    )
  }
  const checked = (attempts: number, renewals: number): Effect.Effect<ModelResponse, ModelError> =>
    Effect.flatMap(checkBudgets, () => from(attempts, renewals))
  return checked(1, 0)
}

/**
 * One call from start to finish, streamed if there is an `emit`. It reads its fiber once and takes few steps through Effect's runtime, as on a small
 * request those steps would cost more than all of its own work.
 */
export const callModel = (client: Client, given: ModelRequest, emit?: Emit): Effect.Effect<ModelResponse, ModelError> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.withFiberRuntime((fiber) => {
      const { protocol, connection, transport, idleMillis, extraBody } = client
      const [request, resolved] = resolveTarget(given, client.target)
      const target = targetOf(client, resolved)
      const { defaultSettings } = resolved
      const defaults = extraBody ? ModelSettings.merge({ extraBody }, defaultSettings) : defaultSettings
      const stream = emit !== undefined || protocol.onlyStreams === true
      const lookup = [fiber.currentContext, client.services] as const
      return traced(fiber, target, connection.origin, (trace) => {
        const prepared = Either.flatMap(checkRequest(request), (valid) =>
          prepare(valid, stream, protocol, target, defaults)
        )
        if (Either.isLeft(prepared)) return Effect.fail(prepared.left)
        trace.request(prepared.right.prompt)
        const call: CallContext = {
          protocol,
          connection,
          transport,
          idleMillis,
          lookup,
          trace,
          request,
          prepared: prepared.right,
          outgoing: toOutgoing(client, prepared.right, request),
          emit: emit && trace.timeFirstChunk(emit)
        }
        return untilAnswered(client, call, restore)
      })
    })
  )
