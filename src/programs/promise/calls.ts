// Effects as promises, and streams as async iterables, behaving as plain async code does.
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import { constVoid, identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import { AsyncLocalStorage } from "node:async_hooks"
import { checker } from "../../schema/internal/decodeInput.js"
import { SetupError } from "../../schema/ModelError.js"
import { inChildScope } from "../../services/internal/childScope.js"
import { forEachChunk } from "../../services/internal/eventStream.js"
import { fork, fromAsync, keepAlive } from "./runtime.js"

/** What every call takes. */
export interface CallOptions {
  /** Ends the call and closes its connection. The call then rejects with the signal's reason. */
  readonly signal?: AbortSignal | undefined
}

/** Not `instanceof`: a test's DOM has a class of its own. */
const Signal = Schema.declare((it): it is unknown => it === null || Predicate.hasProperty(it, "throwIfAborted"), {
  description: "an AbortSignal"
})
const WithSignal = Schema.Struct({ signal: Schema.optional(Signal) })
const checkSignal = checker(WithSignal, "ignore")
const checkSignalAlone = checker(WithSignal)

/** For a call that takes nothing else. An `abortSignal` or a `maxTokens` must not pass unnoticed. */
export const checkCallOptions = (options: CallOptions = {}): Effect.Effect<unknown, SetupError> =>
  checkSignalAlone(options, "options")

interface Call<A> {
  /** Settles once the call has released all that it held, and has been charged. */
  readonly outcome: Promise<A>
  readonly stop: (reason: unknown) => Promise<void>
}

export type Provided<R> = Effect.Effect<Context.Context<R>, SetupError>

/** Runs what requires `R`. */
export interface Runner<R> {
  readonly run: <A>(effect: Effect.Effect<A, unknown, R>, options?: CallOptions) => Promise<A>
  /** The stream starts when it is first read, and ends when its reader leaves. */
  readonly iterate: <A>(stream: Stream.Stream<A, unknown, R>, options?: CallOptions) => AsyncIterable<A>
}

const closedError = (): SetupError => new SetupError({ message: "The client has been closed. Create another." })

/** Within a listener that has not returned, the client whose call waits for it. */
const listening = new AsyncLocalStorage<{ to?: Calls | undefined }>()

/** The calls of one client, and the services that they share. */
export class Calls {
  private readonly scope = Effect.runSync(Scope.make())
  private readonly open = new Set<Call<unknown>>()
  private closing: Promise<void> | undefined

  /** Builds a service on first use, for as long as the client lasts. After a failure the next call tries again. */
  shared<A, E>(make: Effect.Effect<A, E, Scope.Scope>): Effect.Effect<A, E> {
    let built: Effect.Effect<A> | undefined
    const build = Effect.tap(
      inChildScope(this.scope, (scope) => Scope.extend(make, scope)),
      (service) => void (built = Effect.succeed(service))
    )
    const buildOnce = Effect.unsafeMakeSemaphore(1).withPermits(1)(Effect.suspend(() => built ?? build))
    return Effect.suspend(() => built ?? buildOnce)
  }

  async run<A>(effect: Effect.Effect<A, unknown>, options?: CallOptions): Promise<A> {
    return keepAlive(this.start(effect, options).outcome)
  }

  /** Calls a function of the user's that even a stopped call waits for. */
  tell(listener: () => unknown): Effect.Effect<unknown, unknown> {
    return fromAsync(async () => {
      const mark: { to?: Calls | undefined } = { to: this }
      try {
        return await listening.run(mark, listener)
      } finally {
        mark.to = undefined
      }
    })
  }

  with<R>(services: Provided<R>): Runner<R> {
    const provide = <A>(effect: Effect.Effect<A, unknown, R>) =>
      Effect.flatMap(services, (it) => Effect.mapInputContext(effect, Context.merge(it)<never>))
    return {
      run: (effect, options) => this.run(provide(effect), options),
      iterate: (stream, options) =>
        iterate((consume) => this.start(provide(forEachChunk(stream, consume)), options), options?.signal)
    }
  }

  /** Calls end first, so that their spend reaches the store before it closes. */
  close(): Promise<void> {
    this.closing ??= keepAlive(
      Promise.all([...this.open].map((call) => call.stop(closedError()))).then(() =>
        Effect.runPromise(Scope.close(this.scope, Exit.void))
      )
    )
    // A listener that waited for its own call to end would wait for ever.
    return listening.getStore()?.to === this ? Promise.resolve() : this.closing
  }

  private start<A>(effect: Effect.Effect<A, unknown>, options: CallOptions = {}): Call<A> {
    Either.getOrThrowWith(checkSignal(options, "options"), identity)
    const { signal } = options
    signal?.throwIfAborted()
    if (this.closing) throw closedError()
    const fiber = fork(effect)
    let stopped: { readonly reason: unknown } | undefined
    const ended = new Promise<Exit.Exit<A, unknown>>((resolve) => fiber.addObserver(resolve))
    const onAbort = (): void => void call.stop(signal!.reason)
    const call: Call<A> = {
      outcome: ended.then((exit) => {
        this.open.delete(call)
        signal?.removeEventListener("abort", onAbort)
        if (Exit.isSuccess(exit)) return exit.value
        throw stopped ? stopped.reason : Cause.originalError(Cause.squash(exit.cause))
      }),
      stop: (reason) => {
        stopped ??= { reason }
        fiber.unsafeInterruptAsFork(fiber.id())
        return keepAlive(ended.then(constVoid))
      }
    }
    this.open.add(call)
    // The fiber has already begun, and a callback of the user's may have aborted it.
    if (signal?.aborted) onAbort()
    else signal?.addEventListener("abort", onAbort)
    return call
  }
}

/** Why a call is stopped when its reader has left. Nobody is told. */
const LEFT = Symbol()

/** Hands each chunk over when it is asked for, so that a slow reader slows the provider. */
const iterate = <A>(
  start: (consume: (chunk: Iterable<A>) => Effect.Effect<void>) => Call<void>,
  signal: AbortSignal | undefined
): AsyncIterable<A> => {
  const wanted = Effect.unsafeMakeLatch()
  let hand: (chunk: Iterable<A>) => void = constVoid
  let call: Call<void> | undefined

  async function* read(): AsyncGenerator<A, void> {
    call = start((chunk) =>
      Effect.map(wanted.await, () => {
        wanted.unsafeClose()
        hand(chunk)
      })
    )
    let isOver = false
    void call.outcome.catch(constVoid).then(() => {
      isOver = true
      hand([])
    })
    try {
      while (!isOver) {
        const chunk = new Promise<Iterable<A>>((resolve) => (hand = resolve))
        wanted.unsafeOpen()
        for (const event of await keepAlive(chunk)) {
          signal?.throwIfAborted()
          yield event
        }
      }
      await call.outcome
    } catch (error) {
      if (error !== LEFT) throw error
    } finally {
      await call.stop(LEFT)
    }
  }

  return stopWhenLeft(read(), async () => call?.stop(LEFT))
}

/** A reader may just be dropped, as by `pipe` when its destination closes. Its call would keep what it reserved. */
const dropped = new FinalizationRegistry<() => Promise<void>>((stop) => void stop())

/** Apart from `iterate`, so that the call's closures do not hold on to `events`. */
const stopWhenLeft = <A>(events: AsyncGenerator<A, void>, stop: () => Promise<void>): AsyncIterable<A> => {
  const [finish, fail] = [events.return.bind(events), events.throw.bind(events)]
  // A generator would first wait for a read that is under way, and so for the provider's next event.
  events.return = (value) => stop().then(() => finish(value))
  events.throw = (error) => stop().then(() => fail(error))
  dropped.register(events, stop)
  return events
}
