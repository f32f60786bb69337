// What a run that has waited for approval stores: its checkpoint, and the calls with their decisions.
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { Json } from "../../schema/internal/json.js"
import { AgentCheckpoint } from "../agent/run/checkpoint.js"
import { Decision, type Decisions, pending, type PendingCall } from "../agent/run/decisions.js"
import { type Format, format } from "./records.js"
import { DurableError } from "./store.js"

const Approvals = Schema.Struct({
  /** How many times the run has been suspended. */
  round: Schema.Int,
  /** Every call that has ever waited. */
  asked: Schema.Array(Schema.Struct({ id: Schema.String, decision: optional(Decision) })),
  /** The calls that the checkpoint waits on. */
  held: Schema.Array(
    Schema.Struct({
      id: Schema.String,
      name: Schema.String,
      arguments: Json,
      via: Schema.optionalWith(Schema.Array(Schema.String), { exact: true })
    })
  ),
  /** The calls with whose decisions the run has left the checkpoint. Later ones are for the next round, in a replay too. */
  taken: optional(Schema.Array(Schema.String))
})
export type Approvals = typeof Approvals.Type

export const approvalsFormat: Format<Approvals> = format("record of approvals", Approvals)
export const checkpointFormat: Format<AgentCheckpoint> = format("checkpoint", AgentCheckpoint)

const decisionOn = ({ asked }: Approvals, id: string): Decision | undefined =>
  asked.find((entry) => entry.id === id)?.decision

export const undecidedCalls = (approvals: Approvals): ReadonlyArray<PendingCall> =>
  approvals.held.filter(({ id }) => !decisionOn(approvals, id))

export const decidedIds = (approvals: Approvals): ReadonlyArray<string> =>
  approvals.held.flatMap(({ id }) => (decisionOn(approvals, id) ? id : []))

export const decisionsOn = (approvals: Approvals, ids: ReadonlyArray<string>): Decisions =>
  Object.fromEntries(ids.map((id) => [id, decisionOn(approvals, id)!]))

/** The approvals of a run that is now suspended at `checkpoint`. A run gives out no id twice. */
export const nextRound = (before: Approvals | undefined, checkpoint: AgentCheckpoint): Approvals => {
  const { round = 0, asked = [] } = before ?? {}
  const held = pending(checkpoint)
  const added = held.flatMap(({ id }) => (asked.some((entry) => entry.id === id) ? [] : { id }))
  return { round: round + 1, asked: [...asked, ...added], held }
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
  if (!isOver && approvals?.held.some((call) => call.id === id)) return undefined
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
