// A session keeps the checkpoints of its suspended runs, so that a decision needs nothing but the session, and holds once.
import * as Schema from "effect/Schema"
import { NonNegativeInt, optional } from "effect/Schema"
import { AgentCheckpoint } from "../run/checkpoint.js"
import { firstChange, type History } from "../run/state.js"

/** A run that has been suspended. It loses its `checkpoint` when it goes on, and `sequence` then marks that as used. */
export interface SuspendedRun {
  readonly runId: string
  readonly sequence: number
  readonly checkpoint?: AgentCheckpoint | undefined
}

export type SuspendedRuns = ReadonlyArray<SuspendedRun>

/** The first `shared` messages of the checkpoint are those of the session's history, and are stored only there. Its archive is in the session's log. */
export const StoredRun = Schema.Struct({
  runId: Schema.String,
  sequence: NonNegativeInt,
  shared: optional(NonNegativeInt),
  checkpoint: optional(AgentCheckpoint)
})
type StoredRun = typeof StoredRun.Type

export const toStored = ({ checkpoint, ...run }: SuspendedRun, history: History): StoredRun => {
  if (checkpoint === undefined) return run
  const changed = firstChange(history, checkpoint.messages)
  const shared = changed < 0 ? checkpoint.messages.length : changed
  const { archive: _, ...rest } = checkpoint
  return { ...run, shared, checkpoint: { ...rest, messages: checkpoint.messages.slice(shared) } }
}

export const fromStored = (
  { checkpoint, shared = 0, ...run }: StoredRun,
  history: History,
  archive: History | undefined
): SuspendedRun => {
  if (checkpoint === undefined) return run
  const messages = [...history.slice(0, shared), ...checkpoint.messages]
  return {
    ...run,
    checkpoint: { ...checkpoint, messages, ...(checkpoint.compacted !== undefined && archive && { archive }) }
  }
}

/** Whether the checkpoint was read without its archive. */
export const isPartial = ({ compacted, archive }: AgentCheckpoint): boolean =>
  compacted !== undefined && archive === undefined

const withRun = (runs: SuspendedRuns, run: SuspendedRun): SuspendedRuns => [
  ...runs.filter(({ runId }) => runId !== run.runId),
  run
]

export const withWaiting = (runs: SuspendedRuns, checkpoint: AgentCheckpoint): SuspendedRuns =>
  withRun(runs, { runId: checkpoint.runId, sequence: checkpoint.sequence, checkpoint })

export const withResumed = (runs: SuspendedRuns, { runId, sequence }: AgentCheckpoint): SuspendedRuns =>
  withRun(runs, { runId, sequence: sequence + 1 })

/** Where the run of `given` waits now, or `undefined` if it has gone on since. */
export const latestOf = (runs: SuspendedRuns, given: AgentCheckpoint): AgentCheckpoint | undefined => {
  const run = runs.find(({ runId }) => runId === given.runId)
  return run !== undefined && run.sequence > given.sequence ? run.checkpoint : given
}

export const checkpointsOf = (runs: SuspendedRuns): ReadonlyArray<AgentCheckpoint> =>
  runs.flatMap(({ checkpoint }) => checkpoint ?? [])

/** The checkpoints hold the conversation too. One that a caller still has counts as used. */
export const withoutCheckpoints = (runs: SuspendedRuns): SuspendedRuns =>
  runs.map(({ runId, sequence }) => ({ runId, sequence: sequence + 1 }))
