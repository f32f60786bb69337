// Approval as a caller sees it, in any process.
import * as Effect from "effect/Effect"
import type { SetupError } from "../../schema/ModelError.js"
import { checkDecisions, type Decisions, type PendingCall } from "../agent/run/decisions.js"
import { type Approvals, approvalsFormat, undecidedCalls, withDecisions } from "./approvals.js"
import type { DurableError, Standing, Store } from "./store.js"

type Pending = Effect.Effect<ReadonlyArray<PendingCall>, DurableError | SetupError>

const isOver = ({ cancelled, ended }: Standing): boolean => cancelled || ended

const approvalsIn = ({ approvals }: Standing): Effect.Effect<Approvals | undefined, SetupError> =>
  approvals === null ? Effect.succeed(undefined) : approvalsFormat.read(approvals)

const pendingIn = (standing: Standing): Pending =>
  Effect.map(approvalsIn(standing), (approvals) => (approvals && !isOver(standing) ? undecidedCalls(approvals) : []))

export const pendingOf = (store: Store, id: string): Pending => Effect.flatMap(store.standing(id), pendingIn)

export const awaitPendingOf = (store: Store, id: string): Pending =>
  Effect.gen(function* () {
    for (let standing = yield* store.standing(id); ; standing = yield* store.awaitChange(id, standing.approvals)) {
      const calls = yield* pendingIn(standing)
      if (calls.length > 0 || standing.ended) return calls
    }
  })

export const decideOn = (
  store: Store,
  id: string,
  decisions: Decisions
): Effect.Effect<void, DurableError | SetupError> =>
  Effect.gen(function* () {
    yield* checkDecisions(decisions, "decisions")
    // It goes round again only if a runner or another caller has written meanwhile.
    for (;;) {
      const standing = yield* store.standing(id)
      const decided = yield* withDecisions(yield* approvalsIn(standing), isOver(standing), decisions)
      if (decided === undefined) return
      if (yield* store.decide(id, standing.approvals!, yield* approvalsFormat.write(decided))) return
    }
  })
