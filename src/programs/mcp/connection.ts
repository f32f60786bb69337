import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { inChildScope } from "../../services/internal/childScope.js"
import { Problem, sentence } from "./problem.js"
import { type Endpoint, openSession, type Request, type Session, within } from "./session.js"

/** Sends a request in the time allowed, in a new session if the last one has ended. */
export type Send = <A>(request: Request<A>) => Effect.Effect<A, Problem>

interface Held extends Session {
  readonly scope: Scope.CloseableScope
  requests: number
  expired: boolean
}

/** Connects on first use. `onToolsChanged` also hears of each new session, whose tools may differ. */
export const makeConnection = (
  endpoint: Endpoint,
  timeout: Duration.DurationInput,
  onToolsChanged: () => void
): Effect.Effect<Send, never, Scope.Scope> =>
  Effect.gen(function* () {
    const parent = yield* Effect.scope
    const lock = yield* Effect.makeSemaphore(1)
    let current: Held | undefined

    const connect = inChildScope(parent, (scope) =>
      Effect.gen(function* () {
        let isClosed = false
        // On a closed scope this runs at once.
        yield* Effect.addFinalizer(() => Effect.sync(() => (isClosed = true)))
        if (isClosed) return yield* new Problem({ what: "was closed with its scope.", outcome: "refused" })
        if (current)
          yield* Effect.logWarning(sentence(endpoint.name, "has stopped, or ended its session. Connecting again."))
        const session = yield* openSession(endpoint, timeout, onToolsChanged)
        if (current) onToolsChanged()
        return { ...session, scope, requests: 0, expired: false }
      }).pipe(Scope.extend(scope))
    )

    const isUsable = (held: Held): boolean => held.isOpen() && !held.expired

    /** Closing it any sooner would cut off requests that are about to learn that they may be sent again. */
    const closeIfDone = (held: Held): Effect.Effect<void> =>
      Effect.suspend(() => (held.requests > 0 || isUsable(held) ? Effect.void : Scope.close(held.scope, Exit.void)))

    const session = lock.withPermits(1)(
      Effect.gen(function* () {
        if (current !== undefined && isUsable(current)) return current
        if (current !== undefined) yield* Effect.uninterruptible(closeIfDone(current))
        return yield* Effect.tap(connect, (held) => void (current = held))
      })
    )

    const attempt: Send = (request) =>
      Effect.flatMap(session, (held) =>
        Effect.acquireUseRelease(
          Effect.sync(() => held.requests++),
          () =>
            Effect.tapError(within(timeout)(held.send(request)), ({ outcome }) =>
              Effect.sync(() => (held.expired ||= outcome === "expired"))
            ),
          () => (held.requests--, closeIfDone(held))
        )
      )

    return (request) => Effect.retry(attempt(request), { times: 1, while: ({ outcome }) => outcome === "expired" })
  })
