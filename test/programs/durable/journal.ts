import { Effect, Option } from "effect"
import type { Decisions } from "../../../src/programs/agent/run/decisions.js"
import { approvalsFormat, withDecisions } from "../../../src/programs/durable/approvals.js"
import type { Journal, Pause, StoredRun, Worker } from "../../../src/programs/durable/store.js"

/** All that a store keeps for a run in progress. */
export interface Kept {
  readonly steps: Map<string, string>
  pause?: Pause | undefined
  cancelled?: boolean
}

/** The journal of a runner that finds `kept`, and adds to it. */
export const journalOver = (kept: Kept): Journal => ({
  isReplay: kept.steps.size > 0,
  record: (name, work) =>
    kept.steps.has(name)
      ? Effect.succeed(kept.steps.get(name)!)
      : Effect.tap(work, (text) => kept.steps.set(name, text)),
  isCancelled: Effect.sync(() => kept.cancelled === true),
  awaitCancel: Effect.suspend(() => (kept.cancelled ? Effect.void : Effect.never)),
  pause: Effect.sync(() => kept.pause),
  setPause: (before, after) => Effect.sync(() => kept.pause?.approvals === before && Boolean((kept.pause = after)))
})

/** The outcome of a run that does not have to wait. */
export const outcomeOf = ({ work }: Worker, run: StoredRun, kept: Kept) =>
  Effect.map(work(run, journalOver(kept)), Option.getOrThrow)

/** Stores `decisions`, as a caller in another process would. */
export const decideIn = (kept: Kept, decisions: Decisions) =>
  Effect.gen(function* () {
    const decided = yield* withDecisions(yield* approvalsFormat.read(kept.pause!.approvals), false, decisions)
    kept.pause = { ...kept.pause!, approvals: yield* approvalsFormat.write(decided!) }
  })

/** The journal of a runner that dies as it is about to store a suspension. */
export const dyingAtSuspension = (kept: Kept): Journal => ({
  ...journalOver(kept),
  setPause: (before, after) =>
    after.checkpoint === kept.pause?.checkpoint ? journalOver(kept).setPause(before, after) : Effect.interrupt
})
