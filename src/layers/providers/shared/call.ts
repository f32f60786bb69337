// One call of a chat model, as an operation of the HTTP layer.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { RuntimeFiber } from "effect/Fiber"
import type { ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import type { Spend } from "../../../schema/spend/spend.js"
import type { StreamEvent } from "../../../schema/StreamEvent.js"
import type { Push } from "../../../services/internal/eventStream.js"
import { thenForget } from "../../../services/internal/forget.js"
import { type Restore, unlessAwaited } from "../../../services/internal/reserve.js"
import { resolveTarget } from "../../../services/internal/targetOverride.js"
import type { ReadDecision, ResponseHead } from "../../../services/internal/transport.js"
import type { Framing } from "../../http/body.js"
import { replyError, truncatedError } from "../../http/errors/failures.js"
import { execute } from "../../http/execute.js"
import type { Attempt, Bill, Ending, Operation, Reader } from "../../http/operation.js"
import { traced } from "../../http/telemetry.js"
import { billOf } from "./bill.js"
import type { Client } from "./client.js"
import { promptsOf } from "./prompts.js"
import type { Decoder } from "./protocol.js"
import { quoteOf } from "./quote.js"
import { jsonBody, serverSentEvents } from "./reply/framing.js"
import { Relay } from "./reply/relay.js"
import type { Reply } from "./reply/reply.js"
import { toResponse } from "./reply/response.js"
import { cutEvents } from "./reply/stopSequences.js"
import { type Call, finishReply, newReply, prepareFor, targetOf, toOutgoing } from "./send.js"

/** Takes the events of one network chunk. */
export type Emit = Push<StreamEvent>

/** An error in a 200 comes as plain JSON even when a stream was asked for, and some endpoints only stream. */
const isEventStream = ({ headers }: ResponseHead, asked: boolean): boolean =>
  /event-?stream/i.test(headers["content-type"] ?? "") || (asked && !/json|html/i.test(headers["content-type"] ?? ""))

class ReplyReader implements Reader<ModelResponse> {
  readonly #reply: Reply
  readonly #decoder: Decoder
  readonly #pingsCountFrom: number | undefined
  #framing: Framing | undefined
  #isPinged = false
  #spend: Spend | undefined

  constructor(
    private readonly call: Call & Pick<Operation<ModelResponse>, "trace">,
    private readonly attempt: Attempt,
    private readonly emit: Emit | undefined
  ) {
    const { client, prepared } = call
    const { firstEventTimeoutMillis = 0, waitWhilePinged } = prepared.prompt.settings
    this.#reply = newReply(client, prepared)
    this.#decoder = client.protocol.decoder(this.#reply)
    // Bytes in the first half of the wait, such as those that open the stream, do not show that it is still alive.
    this.#pingsCountFrom = waitWhilePinged && emit ? attempt.at + firstEventTimeoutMillis / 2 : undefined
  }

  hasAnswered(): boolean {
    return this.#isPinged
  }

  head(head: ResponseHead): void {
    const [{ client, prepared }, reply] = [this.call, this.#reply]
    const isStream = isEventStream(head, prepared.prompt.stream)
    reply.headers = head.headers
    // A reply in another form than the caller asked for is of no use to it as it is.
    if (this.attempt.isNative && isStream === prepared.prompt.stream) reply.relay = new Relay()
    const framing = isStream ? (client.protocol.streamFraming?.make ?? serverSentEvents) : jsonBody
    this.#framing = framing(this.#decoder, reply)
  }

  #decision(): ReadDecision {
    return this.#reply.progress === "closed" ? "finished" : this.#reply.failure === undefined ? "more" : "abandon"
  }

  bytes(bytes: Uint8Array): ReadDecision {
    if (this.#pingsCountFrom !== undefined && !this.attempt.delivered)
      this.#isPinged = this.call.trace.clock.unsafeCurrentTimeMillis() >= this.#pingsCountFrom
    this.#framing?.push(bytes)
    return this.#decision()
  }

  deliver(): Effect.Effect<void> | undefined {
    const { attempt, emit } = this
    const events = this.#reply.takeEvents()
    if (emit === undefined) return undefined
    this.#reply.relay?.addTo(events, attempt.delivered)
    if (events.length === 0) return undefined
    attempt.delivered = true
    return unlessAwaited(emit(events), attempt.hold)
  }

  /** How the transfer failed no longer matters once the reply has said it all. */
  end(head: ResponseHead, broken: ModelError | undefined, now: number): ModelError | undefined {
    const reply = this.#reply
    if (broken === undefined && this.#decision() === "more") this.#framing?.end()
    if (reply.failure === undefined && reply.progress === "partial") return broken ?? truncatedError(this.attempt)
    const failure = finishReply(reply, this.#decoder)
    return failure && replyError(this.attempt, head, failure, now)
  }

  bill(exit: Ending): Bill {
    const bill = billOf(this.call, this.attempt, this.#reply, exit)
    this.#spend = bill.spend
    return bill
  }

  result(): ModelResponse {
    const response = toResponse(this.#reply, this.call.prepared, this.#spend!)
    this.call.trace.response(response)
    return response
  }
}

const run = (
  client: Client,
  given: ModelRequest,
  emit: Emit | undefined,
  fiber: RuntimeFiber<unknown, unknown>,
  restore: Restore
): Effect.Effect<ModelResponse, ModelError> => {
  const [request, resolved] = resolveTarget(given, client.target)
  if (resolved.refusal) return Effect.fail(resolved.refusal)
  const target = targetOf(client, resolved)
  const stream = emit !== undefined || client.protocol.onlyStreams === true
  return traced(fiber, "chat", target, client.connection.origin, (trace) => {
    const fitted = prepareFor(client, request, stream, target, resolved.defaultSettings)
    if (Either.isLeft(fitted)) return Effect.fail(fitted.left)
    const prepared = fitted.right
    const { prompt, stops } = prepared
    trace.request(prompt)
    const timed = emit && trace.timeFirstChunk(stops.length === 0 ? emit : cutEvents(emit, stops))
    const call: Call & Operation<ModelResponse> = {
      client,
      request,
      prepared,
      lookup: [fiber.currentContext, client.services],
      trace,
      outgoing: toOutgoing(client, prepared, request),
      prompts: () => promptsOf(request),
      isNative: prepared.native !== undefined,
      // By a second attempt, the entry that a renewal is for may have expired.
      maxRetries: request.context?.renewal ? 0 : undefined,
      firstEventTimeoutMillis: prompt.settings.firstEventTimeoutMillis,
      quote: () => quoteOf(call),
      reader: (attempt) => new ReplyReader(call, attempt, timed)
    }
    return execute(client, call, restore)
  })
}

/**
 * One call from start to finish, streamed if there is an `emit`. It reads its fiber once and takes few steps through
 * Effect's runtime, as on a small request those steps would cost more than all of its own work.
 */
export const callModel = (client: Client, given: ModelRequest, emit?: Emit): Effect.Effect<ModelResponse, ModelError> =>
  Effect.withFiberRuntime((fiber) =>
    Effect.uninterruptibleMask(thenForget((restore) => run(client, given, emit, fiber, restore)))
  )
