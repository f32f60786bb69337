import * as HttpClient from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Random from "effect/Random"
import { resolveProfile } from "../../../schema/catalog/lookup.js"
import { overlayDefined } from "../../../schema/internal/json.js"
import type { ModelError, SetupError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import type { Spend } from "../../../schema/spend/spend.js"
import { finalResult } from "../../../schema/StreamEvent.js"
import * as Catalog from "../../../services/Catalog.js"
import { fromProducer } from "../../../services/internal/eventStream.js"
import { errorOf, withExit } from "../../../services/internal/exit.js"
import { isOffline, shortcutOf } from "../../../services/internal/httpClientMarks.js"
import { type Hold, reserve, type Restore } from "../../../services/internal/reserve.js"
import { markReporting } from "../../../services/internal/scopedCall.js"
import { resolveTarget } from "../../../services/internal/targetOverride.js"
import { ModelAdapter } from "../../../services/ModelAdapter.js"
import { TokenCounter } from "../../../services/tokenCounter.js"
import { viaHttpClient } from "../../http/viaHttpClient.js"
import { account } from "./accounting.js"
import { type Attempt, type CallContext, type Client, type Emit, newAttempt } from "./attempt.js"
import { connect } from "./connection.js"
import { countTokens } from "./count.js"
import type { Authorizer } from "./credentials.js"
import { checkOptions, type VendorOptions } from "./options.js"
import type { Protocol } from "./protocol.js"
import { quoteOf } from "./quote.js"
import { toResponse } from "./reply/response.js"
import { cutEvents } from "./reply/stopSequences.js"
import { prepareFor, send, targetOf, toOutgoing } from "./send.js"
import { traced } from "./telemetry.js"

const FIRST_WAIT_MILLIS = 500
const LONGEST_BACKOFF_MILLIS = 8_000

/** A caller that is asked to wait longer would rather hear of it. */
const LONGEST_RETRY_AFTER_MILLIS = 60_000

/** Waits until it is time for the next attempt, or fails with `error` if there is to be none. */
const waitToRetry = (error: ModelError, attempt: Attempt, maxRetries: number): Effect.Effect<void, ModelError> => {
  const { attempts } = attempt
  // A second attempt would repeat the events that the caller has already seen.
  if (error._tag !== "ApiError" || attempt.delivered || attempts > maxRetries) return Effect.fail(error)
  const advice = attempt.head?.headers["x-should-retry"]
  const asked = error.retryAfter ?? 0
  if (advice === "false" || !(error.retryable || advice === "true") || asked > LONGEST_RETRY_AFTER_MILLIS) {
    return Effect.fail(error)
  }
  const backoff = Math.min(FIRST_WAIT_MILLIS * 2 ** (attempts - 1), LONGEST_BACKOFF_MILLIS)
  return Effect.flatMap(Random.nextRange(0.75, 1), (jitter) => Effect.sleep(Math.max(backoff * jitter, asked)))
}

/** Only sending and waiting can be interrupted, so that every attempt is accounted for. */
const untilAnswered = (call: CallContext, restore: Restore): Effect.Effect<ModelResponse, ModelError> => {
  const { authorizer } = call.client
  // By a second attempt, the entry that a renewal is for may have expired.
  const maxRetries = call.request.context?.renewal ? 0 : call.client.maxRetries
  const renew = authorizer?.renew
  const from = (
    attempts: number,
    renewals: number,
    hold: Hold | undefined
  ): Effect.Effect<ModelResponse, ModelError> => {
    const attempt = newAttempt(call, attempts, hold)
    const goOn = (exit: Exit.Exit<void, ModelError>, spend: Spend): Effect.Effect<ModelResponse, ModelError> => {
      if (Exit.isSuccess(exit)) return Exit.succeed(toResponse(attempt.reply, call.prepared, spend))
      const error = errorOf(exit)
      if (error === undefined) return Exit.failCause(exit.cause)
      const renews = renew !== undefined && attempt.head?.status === 401 && renewals === 0
      const wait = renews ? renew(attempt.headers) : waitToRetry(error, attempt, maxRetries + renewals)
      return Effect.flatMap(restore(wait), () => reserved(attempts + 1, renewals + Number(renews)))
    }
    return withExit(restore(send(call, attempt)), (exit) =>
      Effect.flatMap(account(call, attempt, exit), (spend) => goOn(exit, spend))
    )
  }
  const reserved = (attempts: number, renewals: number): Effect.Effect<ModelResponse, ModelError> =>
    Effect.flatMap(
      reserve(call.lookup[0], () => quoteOf(call), restore),
      (hold) => from(attempts, renewals, hold)
    )
  return reserved(1, 0)
}

/**
 * One call from start to finish, streamed if there is an `emit`. It reads its fiber once and takes few steps through
 * Effect's runtime, as on a small request those steps would cost more than all of its own work.
 */
const callModel = (client: Client, given: ModelRequest, emit?: Emit): Effect.Effect<ModelResponse, ModelError> =>
  Effect.uninterruptibleMask((restore) =>
    Effect.withFiberRuntime((fiber) => {
      const { protocol, connection } = client
      const [request, resolved] = resolveTarget(given, client.target)
      const target = targetOf(client, resolved)
      const stream = emit !== undefined || protocol.onlyStreams === true
      const lookup = [fiber.currentContext, client.services] as const
      return traced(fiber, target, connection.origin, (trace) => {
        const prepared = prepareFor(client, request, stream, target, resolved.defaultSettings)
        if (Either.isLeft(prepared)) return Effect.fail(prepared.left)
        const { prompt, stops } = prepared.right
        trace.request(prompt)
        const call: CallContext = {
          client,
          lookup,
          trace,
          request,
          prepared: prepared.right,
          outgoing: toOutgoing(client, prepared.right, request),
          emit: emit && trace.timeFirstChunk(stops.length === 0 ? emit : cutEvents(emit, stops))
        }
        return untilAnswered(call, restore)
      })
    })
  )

/** Public signatures spell it out, since a user's declarations could not name it. */
export type ProviderLayer = Layer.Layer<ModelAdapter, SetupError, HttpClient.HttpClient>

const DEFAULT_MAX_RETRIES = 2
const DEFAULT_IDLE_TIMEOUT = "10 minutes"

/** A `ModelAdapter` that speaks `protocol` through the `HttpClient` that it is given. */
export const providerLayer = (protocol: Protocol, options: VendorOptions, authorizer?: Authorizer): ProviderLayer =>
  Layer.effectContext(
    Effect.gen(function* () {
      yield* checkOptions(options, "options")
      const http = yield* HttpClient.HttpClient
      const catalog = yield* Catalog.current
      const identity = { providerName: options.vendor ?? protocol.defaultVendor, modelName: options.model.trim() }
      const known = resolveProfile(catalog, { ...identity, protocol: protocol.name })
      const offline = isOffline(http)
      const keyNeed = authorizer !== undefined ? "none" : offline ? "optional" : "usual"
      const client: Client = {
        protocol,
        catalog,
        target: {
          ...identity,
          profile: { ...overlayDefined(known, options.profile), protocol: protocol.name },
          defaultSettings: options.settings ?? {}
        },
        extraBody: options.extraBody,
        connection: yield* connect(protocol, identity.providerName, options, keyNeed),
        authorizer,
        transport: shortcutOf(http) ?? viaHttpClient(http),
        offline,
        maxRetries: options.maxRetries ?? DEFAULT_MAX_RETRIES,
        idleMillis: Duration.toMillis(options.idleTimeout ?? DEFAULT_IDLE_TIMEOUT),
        services: yield* Effect.context<never>(),
        last: undefined
      }
      const model = ModelAdapter.of({
        ...client.target,
        request: (request) => callModel(client, request),
        stream: (request) =>
          fromProducer((emit: Emit) =>
            Effect.map(callModel(client, request, emit), (response) => emit([finalResult(response)]))
          )
      })
      const reporting = markReporting(model, Context.add(client.services, Catalog.Catalog, catalog))
      const services = Context.make(ModelAdapter, reporting)
      const { counting } = protocol
      return counting
        ? Context.add(services, TokenCounter, { count: (request) => countTokens(client, counting, request) })
        : services
    })
  )
