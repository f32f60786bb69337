// Bytes are decoded in the socket's own callback. A Node stream and an Effect channel in between would cost more than
// everything else that is done for an event.
import type { Dispatcher } from "@effect/platform-node/Undici"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import { HttpClient } from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { MAX_TIMER_MILLIS } from "../../schema/internal/time.js"
import { SetupError } from "../../schema/ModelError.js"
import { thenForget } from "../../services/internal/forget.js"
import { withShortcut } from "../../services/internal/httpClientMarks.js"
import {
  type HttpRequest,
  LINGER_MILLIS,
  type Receiver,
  type Transport,
  type TransportFailure
} from "../../services/internal/transport.js"
import { withFetchOptions } from "./fetchOptions.js"

type Controller = Dispatcher.DispatchController
type Outcome = Effect.Effect<void, TransportFailure>

/** Cheaper than `queueMicrotask`, which makes an async resource each time. */
const NEXT_TURN = Promise.resolve()

class Exchange implements Dispatcher.DispatchHandler {
  /** Let go once the caller has its outcome, though the rest of the body may still be drained. */
  #receiver: Receiver | undefined
  #controller: Controller | undefined
  #isClosed = false
  #timer: NodeJS.Timeout
  readonly #deadline: NodeJS.Timeout | undefined
  #isDeliveryDue = false
  /** Set while the consumer is behind. */
  #stopWaiting: (() => void) | undefined

  constructor(
    receiver: Receiver,
    { idleMillis, firstEventTimeoutMillis }: HttpRequest,
    private readonly resume: (outcome: Outcome) => void
  ) {
    this.#receiver = receiver
    const giveUpAfter = (millis: number, isExcused: () => unknown): NodeJS.Timeout =>
      setTimeout(
        () => isExcused() || this.hangUp(Effect.fail({ type: "silence", millis })),
        Math.min(millis, MAX_TIMER_MILLIS)
      )
    this.#timer = giveUpAfter(idleMillis, () => this.#stopWaiting)
    this.#deadline =
      firstEventTimeoutMillis === undefined ? undefined : giveUpAfter(firstEventTimeoutMillis, receiver.hasAnswered)
  }

  #settle(outcome: Outcome): void {
    clearTimeout(this.#timer)
    clearTimeout(this.#deadline)
    if (this.#receiver === undefined) return
    this.#receiver = undefined
    this.#stopWaiting?.()
    this.resume(outcome)
  }

  #close(outcome: Outcome): void {
    this.#isClosed = true
    this.#controller = undefined
    this.#settle(outcome)
  }

  hangUp(outcome: Outcome = Effect.void): void {
    const controller = this.#controller
    this.#close(outcome)
    controller?.abort(new Error("The reply is no longer wanted."))
  }

  /** undici would report what a handler throws as a broken connection, which is retried. */
  #guarded(work: (receiver: Receiver) => void): void {
    try {
      if (this.#receiver !== undefined) work(this.#receiver)
    } catch (defect) {
      this.hangUp(Effect.die(defect))
    }
  }

  readonly #deliver = (): void => {
    this.#isDeliveryDue = false
    if (this.#receiver === undefined || this.#stopWaiting !== undefined) return
    this.#timer.refresh()
    const wait = this.#receiver.deliver()
    if (wait === undefined) return
    this.#controller?.pause()
    const goOn = Effect.sync(() => {
      this.#stopWaiting = undefined
      this.#controller?.resume()
      this.#deliverSoon()
    })
    // The yield keeps `goOn` from running before its canceller is stored.
    this.#stopWaiting = Effect.runCallback(Effect.all([Effect.yieldNow(), wait, goOn]))
  }

  /** One read of the socket may hold many HTTP chunks, and their events go out together. */
  #deliverSoon(): void {
    if (!this.#isDeliveryDue) void NEXT_TURN.then(this.#deliver)
    this.#isDeliveryDue = true
  }

  onRequestStart(controller: Controller): void {
    if (this.#isClosed) return controller.abort(new Error("The request is no longer wanted."))
    this.#controller = controller
    this.#receiver?.connected()
  }

  onResponseStart(_: Controller, status: number, fields: Record<string, string | Array<string> | undefined>): void {
    if (status < 200) return
    const headers = fields as Record<string, string>
    for (const name in fields) if (Array.isArray(fields[name])) headers[name] = fields[name].join(", ")
    this.#guarded((receiver) => {
      this.#timer.refresh()
      receiver.head({ status, headers })
    })
  }

  onResponseData(controller: Controller, bytes: Uint8Array): void {
    this.#guarded((receiver) => {
      const decision = receiver.bytes(bytes)
      if (decision === "more") return this.#deliverSoon()
      if (decision === "abandon") return this.hangUp()
      this.#settle(Effect.void)
      this.#timer = setTimeout(() => this.hangUp(), LINGER_MILLIS).unref()
      controller.resume()
    })
  }

  onResponseEnd(): void {
    this.#close(Effect.void)
  }

  onResponseError(_: Controller, cause: Error): void {
    this.#close(Effect.fail({ type: "broken", cause }))
  }
}

/** Made apart from the request, so that it does not keep that alive. */
const hangingUp = (exchange: Exchange): Effect.Effect<void> => Effect.sync(() => exchange.hangUp())

const viaDispatcher = (dispatcher: Dispatcher): Transport => {
  // Most requests go where the last one went.
  let last: URL | undefined
  return (request, receiver) =>
    Effect.async(
      thenForget((resume) => {
        const { method, url, headers } = request
        const body = method === "POST" ? request.body : null
        const exchange = new Exchange(receiver, request, resume)
        const { origin, pathname, search } = last?.href === url ? last : (last = new URL(url))
        const path = pathname + search
        receiver.sending()
        dispatcher.dispatch({ origin, path, method, headers, body, headersTimeout: 0, bodyTimeout: 0 }, exchange)
        return hangingUp(exchange)
      })
    )
}

/** `NodeHttpClient.Dispatcher`, without the import of undici that comes with it. */
const GivenDispatcher = Context.GenericTag<Dispatcher>("@effect/platform-node/NodeHttpClient/Dispatcher")

/** Bun puts an empty shell in the place of the undici package, and workerd cannot run it. */
const hasUndici = (): boolean =>
  process.versions.bun === undefined &&
  (globalThis as { navigator?: { userAgent: string } }).navigator?.userAgent !== "Cloudflare-Workers"

/** Like undici, it follows no redirect and has no timeouts. */
const overFetch = Layer.map(Layer.fresh(FetchHttpClient.layer), (context) =>
  Context.make(HttpClient, withFetchOptions(Context.get(context, HttpClient)))
)

const UNUSABLE_DISPATCHER =
  "UndiciHttpClient.layer was given a Dispatcher, but undici does not run on this runtime. Remove the Dispatcher. On Bun, set HTTPS_PROXY to use a proxy."

/**
 * `NodeHttpClient.layerUndici`, with a shorter way from the socket to a provider layer. It uses the
 * `NodeHttpClient.Dispatcher` that it is given, such as a proxy's, or else one of its own. On Bun and workerd it is
 * `FetchHttpClient.layer`, and dies if it is given a dispatcher.
 */
export const layer: Layer.Layer<HttpClient> = Layer.unwrapScoped(
  Effect.gen(function* () {
    const given = Option.getOrUndefined(yield* Effect.serviceOption(GivenDispatcher))
    if (!hasUndici()) {
      return given === undefined ? overFetch : Layer.die(new SetupError({ message: UNUSABLE_DISPATCHER }))
    }
    // Loaded on use: undici is slow to import.
    const Node = yield* Effect.promise(() => import("@effect/platform-node/NodeHttpClient"))
    const dispatcher = given ?? (yield* Node.makeDispatcher)
    return Layer.succeed(HttpClient, withShortcut(Node.makeUndici(dispatcher), viaDispatcher(dispatcher)))
  })
)
