import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type { Snapshot } from "../../../schema/catalog/snapshot.js"
import { mergeHeaders } from "../../../schema/headers.js"
import type { JsonObject } from "../../../schema/json.js"
import type { ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import * as ModelSettings from "../../../schema/ModelSettings.js"
import { vendors } from "../../../schema/vendors.js"
import { allowsRequests, requestBlocked } from "../../../services/guard.js"
import type { Surroundings } from "../../../services/optionalService.js"
import { type Shape, takeShape } from "../../../services/reshape.js"
import { type Attempt, type Call, type Emit, newAttempt, runAttempt } from "./attempt.js"
import type { Authorizer, Outgoing } from "./authorizer.js"
import { type Connection, urlOf } from "./connection.js"
import { account } from "./observe/account.js"
import { type Trace, traced } from "./observe/trace.js"
import type { Protocol, Target } from "./protocol.js"
import { toResponse } from "./reply/response.js"
import { type Prepared, prepare } from "./request/prepare.js"
import { waitToRetry } from "./retry.js"
import type { Transport } from "./transport/transport.js"

/** All that a provider layer fixes when it is built. */
export interface Client {
  readonly protocol: Protocol
  readonly catalog: Snapshot
  readonly shape: Shape
  readonly extraBody: JsonObject | undefined
  readonly connection: Connection
  readonly authorizer: Authorizer | undefined
  readonly transport: Transport
  readonly offline: boolean
  readonly maxRetries: number
  readonly idleMillis: number
  readonly surroundings: Effect.Effect<Surroundings>
}

/** A new provider name brings its quirks if it is a vendor's. Any other is only a label. */
const targetOf = ({ shape: own }: Client, { providerName, modelName, profile }: Shape): Target => ({
  providerName,
  modelName,
  profile,
  quirks: (vendors.get(providerName) ?? vendors.get(own.providerName))?.quirks ?? {}
})

const toOutgoing = ({ protocol, connection }: Client, { prompt, body }: Prepared): Outgoing => ({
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
  body: Buffer.from(JSON.stringify(body))
})

/** The guard comes before the credentials, as fetching them may be a real request too. */
const send = ({ offline, authorizer }: Client, call: Call, attempt: Attempt): Effect.Effect<void, ModelError> => {
  if (!offline && !allowsRequests(call.surroundings)) return Effect.fail(requestBlocked(call.outgoing.url))
  if (authorizer === undefined) return runAttempt(call, attempt)
  return Effect.flatMap(authorizer.sign(call.outgoing), (signed) => {
    attempt.headers = mergeHeaders(attempt.headers, signed)
    return runAttempt(call, attempt)
  })
}

const untilAnswered = (client: Client, call: Call, trace: Trace): Effect.Effect<ModelResponse, ModelError> =>
  Effect.gen(function* () {
    const renew = client.authorizer?.renew
    let renewals = 0
    for (let attempts = 1; ; attempts++) {
      const attempt = newAttempt(call, attempts, yield* Clock.currentTimeMillis)
      const outcome = yield* Effect.suspend(() => send(client, call, attempt)).pipe(
        Effect.onExit((exit) => account(call, attempt, exit, client.catalog, trace)),
        Effect.either
      )
      if (outcome._tag === "Right") return toResponse(attempt.reply, call.prepared, attempt.cost)
      if (renew !== undefined && attempt.head?.status === 401 && renewals === 0) {
        renewals++
        yield* renew(attempt.headers)
      } else {
        yield* waitToRetry(outcome.left, attempt, client.maxRetries + renewals)
      }
    }
  })

/** Says where the events of a reply go, once it is known how the request will be sent. */
export type Listen = (prepared: Prepared) => Emit

/** One call from start to finish. With `listen` the reply is streamed. */
export const callModel = (
  client: Client,
  given: ModelRequest,
  listen: Listen | undefined
): Effect.Effect<ModelResponse, ModelError> =>
  Effect.flatMap(client.surroundings, (surroundings) => {
    const { protocol, connection, transport, idleMillis } = client
    const [request, shape] = takeShape(given, client.shape)
    const target = targetOf(client, shape)
    const defaults = ModelSettings.merge({ extraBody: client.extraBody }, shape.defaultSettings)
    const stream = listen !== undefined || protocol.onlyStreams === true
    return traced(target, connection.origin, (trace) =>
      Effect.flatMap(prepare(request, stream, protocol, target, defaults), (prepared) => {
        trace.request(prepared.prompt)
        const outgoing = toOutgoing(client, prepared)
        const call = { protocol, connection, transport, idleMillis, surroundings, request, prepared, outgoing }
        return untilAnswered(client, { ...call, emit: listen && trace.timeFirstChunk(listen(prepared)) }, trace)
      })
    )
  })
