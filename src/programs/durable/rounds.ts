// Approval as a runner sees it. A round is the stretch of a run from its start, or a suspension, to the next.
import * as Effect from "effect/Effect"
import type { SetupError } from "../../schema/ModelError.js"
import type { AgentCheckpoint } from "../agent/run/checkpoint.js"
import type { Decisions } from "../agent/run/decisions.js"
import { approvalsFormat, checkpointFormat, decidedIds, decisionsOn, nextRound } from "./approvals.js"
import type { Journal } from "./store.js"

/** Where a run that has been suspended goes on. */
export interface Round {
  readonly number: number
  readonly checkpoint: AgentCheckpoint
  /** Absent while there is none, and if the run is cancelled before it has taken any. */
  readonly decisions: Decisions | undefined
}

/** The round that the run is in, unless that is its first. Its decisions are stored before anything runs on them. */
export const currentRound = (journal: Journal): Effect.Effect<Round | undefined, SetupError> =>
  Effect.gen(function* () {
    for (;;) {
      const pause = yield* journal.pause
      if (pause === undefined) return undefined
      const approvals = yield* approvalsFormat.readOrWait(pause.approvals)
      const taken = approvals.taken ?? ((yield* journal.isCancelled) ? [] : decidedIds(approvals))
      if (approvals.taken === undefined && taken.length > 0) {
        const after = { ...pause, approvals: yield* approvalsFormat.write({ ...approvals, taken }) }
        if (!(yield* journal.setPause(pause.approvals, after))) continue
      }
      return {
        number: approvals.round,
        checkpoint: yield* checkpointFormat.readOrWait(pause.checkpoint),
        decisions: taken.length > 0 ? decisionsOn(approvals, taken) : undefined
      }
    }
  })

/** Stores the suspension that ends `round`, unless another runner has been past it already. */
export const endRound = (
  journal: Journal,
  round: Round | undefined,
  suspended: AgentCheckpoint
): Effect.Effect<void, SetupError> =>
  Effect.gen(function* () {
    const checkpoint = yield* checkpointFormat.write(suspended)
    for (;;) {
      const pause = yield* journal.pause
      const before = pause && (yield* approvalsFormat.readOrWait(pause.approvals))
      if (before?.round !== round?.number) return
      const approvals = yield* approvalsFormat.write(nextRound(before, suspended))
      if (yield* journal.setPause(pause?.approvals, { approvals, checkpoint })) return
    }
  })
