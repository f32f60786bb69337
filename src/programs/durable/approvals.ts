// What a run that has waited for approval stores: its checkpoint, and the calls with their decisions.
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { Json } from "../../schema/internal/json.js"
import { AgentCheckpoint } from "../agent/run/checkpoint.js"
import { Decision, type Decisions, pending, type PendingCall } from "../agent/run/decisions.js"
import { type Format, format } from "./records.js"
import { DurableError } from "./store.js"

const { optional } = Schema

const Approvals = Schema.Struct({
  /** How many times the run has been suspended. */
  round: Schema.Int,
  /** The step at which it was last suspended. */
  step: Schema.Int,
  /** Every call that has ever waited. */
  asked: Schema.Array(Schema.Struct({ id: Schema.String, decision: optional(Decision) })),
  /** The calls that the checkpoint waits on, each with the id that the checkpoint has for it. */
  held: Schema.Array(
    Schema.Struct({
      idInRun: Schema.String,
      call: Schema.Struct({
        id: Schema.String,
        name: Schema.String,
        arguments: Json,
        via: Schema.optionalWith(Schema.Array(Schema.String), { exact: true })
      })
    })
  ),
  /** The decisions with which the run has left the checkpoint. Later ones are for the next round, in a replay too. */
  taken: optional(Schema.Array(Schema.Struct({ idInRun: Schema.String, decision: Decision })))
})
export type Approvals = typeof Approvals.Type

export const approvalsFormat: Format<Approvals> = format("record of approvals", Approvals)
export const checkpointFormat: Format<AgentCheckpoint> = format("checkpoint", AgentCheckpoint)

const decisionOn = ({ asked }: Approvals, id: string): Decision | undefined =>
  asked.find((entry) => entry.id === id)?.decision

export const undecidedCalls = (approvals: Approvals): ReadonlyArray<PendingCall> =>
  approvals.held.flatMap(({ call }) => (decisionOn(approvals, call.id) ? [] : call))

export const decidedCalls = (approvals: Approvals): NonNullable<Approvals["taken"]> =>
  approvals.held.flatMap(({ idInRun, call }) => {
    const decision = decisionOn(approvals, call.id)
    return decision ? { idInRun, decision } : []
  })

/** The approvals of a run that is now suspended at `checkpoint`. A call that goes on waiting keeps its id. */
export const nextRound = (before: Approvals | undefined, checkpoint: AgentCheckpoint): Approvals => {
  const round = (before?.round ?? 0) + 1
  const step = checkpoint.runStep
  const asked = [...(before?.asked ?? [])]
  const left = before?.held.filter(({ idInRun }) => !before.taken?.some((taken) => taken.idInRun === idInRun))
  const newId = (idInRun: string): string => {
    // An id can come again once compaction has dropped its first call, whose decision must not apply to this one.
    let id = idInRun
    while (asked.some((entry) => entry.id === id)) id += `~${round}`
    asked.push({ id })
    return id
  }
  const held = pending(checkpoint).map((call) => {
    const same = before?.step === step ? left?.find(({ idInRun }) => idInRun === call.id) : undefined
    return same ?? { idInRun: call.id, call: { ...call, id: newId(call.id) } }
  })
  return { round, step, asked, held }
}

const refusalOf = (
  approvals: Approvals | undefined,
  isOver: boolean,
  [id, { approved }]: readonly [string, Decision]
): DurableError | undefined => {
  const earlier = approvals && decisionOn(approvals, id)
  if (earlier?.approved === approved) return undefined
  const call = `The call ${JSON.stringify(id)}`
  if (earlier !== undefined) {
    const message = `${call} was already ${earlier.approved ? "approved" : "denied"}, and the first decision stands.`
    return new DurableError({ reason: "alreadyDecided", message })
  }
  if (!isOver && approvals?.held.some(({ call }) => call.id === id)) return undefined
  const advice = isOver ? "The run has ended or was cancelled." : "Use the ids that DurableAgent.pending gives."
  return new DurableError({ reason: "notPending", message: `${call} does not wait for a decision. ${advice}` })
}

/** Adds all of `decisions` or none. It gives `undefined` if there is nothing new in them. */
export const withDecisions = (
  approvals: Approvals | undefined,
  isOver: boolean,
  decisions: Decisions
): Either.Either<Approvals | undefined, DurableError> => {
  const given = new Map(Object.entries(decisions))
  const [refusal] = [...given].flatMap((entry) => refusalOf(approvals, isOver, entry) ?? [])
  if (refusal !== undefined) return Either.left(refusal)
  if (!approvals?.asked.some(({ id, decision }) => !decision && given.has(id))) return Either.right(undefined)
  const asked = approvals.asked.map(({ id, decision = given.get(id) }) => ({ id, decision }))
  return Either.right({ ...approvals, asked })
}
