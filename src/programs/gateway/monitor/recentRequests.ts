import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { StoredRequest } from "../../../schema/gateway/requests.js"
import type { StoreUnavailable } from "../../../services/spendStore.js"
import { repeatEvery } from "./repeat.js"
import type { Watched } from "./watched.js"

const FLUSH_MILLIS = 1000

/** Only the latest are kept in any case, and the totals do not rest on them. */
const MOST_UNSAVED = 10_000

export interface RecentRequests {
  /** It is written a moment later, together with others. */
  readonly add: (request: StoredRequest) => void
  readonly flush: Effect.Effect<void, StoreUnavailable>
}

export const startRecentRequests = (gateway: Watched): Effect.Effect<RecentRequests, never, Scope.Scope> =>
  Effect.gen(function* () {
    let unsaved: Array<StoredRequest> = []
    const flush = Effect.suspend(() => {
      const [requests, { records }] = [unsaved, gateway.spend]
      unsaved = []
      if (records === undefined || requests.length === 0) return Effect.void
      const putBack = Effect.sync(() => (unsaved = [...requests, ...unsaved].slice(-MOST_UNSAVED)))
      return Effect.onError(records.requests.add(requests), () => putBack)
    }).pipe((yield* Effect.makeSemaphore(1)).withPermits(1))

    yield* Effect.addFinalizer(() => Effect.ignore(flush))
    yield* repeatEvery(FLUSH_MILLIS, "Storing the recent requests", flush)
    return { add: (request) => void unsaved.push(request), flush }
  })
