import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { checker } from "../../../schema/checker.js"
import type { Json } from "../../../schema/json.js"
import { SetupError } from "../../../schema/ModelError.js"
import * as Part from "../../../schema/Part.js"
import type { AgentCheckpoint } from "./checkpoint.js"
import { type Call, callsOf, pendingCalls } from "./history.js"
import type { State } from "./state.js"

/** Whether a call that waits may run. The model is told the `reason` for a denial. */
export const Decision = Schema.Struct({ approved: Schema.Boolean, reason: Schema.optional(Schema.String) })
export interface Decision extends Schema.Schema.Type<typeof Decision> {}

/** By the `id` of each pending call. */
export type Decisions = Readonly<Record<string, Decision>>

/** A call that waits for a decision. */
export interface PendingCall {
  /** The tool call's own id, with a suffix if another call of the conversation has it too. */
  readonly id: string
  readonly name: string
  /** The text that the model wrote, if that is not JSON. */
  readonly arguments: Json
}

/** Why a run waits, and the places of the calls that must not run. */
export interface Hold {
  readonly reason: string
  readonly calls: ReadonlySet<number>
}

const checkDecisions = checker(Schema.Record({ key: Schema.String, value: Decision }))

const callIds = ({ messages }: State): ReadonlyArray<string> =>
  messages.flatMap(({ parts }) => callsOf(parts).map(({ id }) => id))

const SUFFIX = /#\d+\.\d+$/

/** Some servers use one id again and again, and a decision on one call must not pass for one on the next. */
const waitingCalls = (state: State): ReadonlyArray<{ id: string; call: Call; at: number }> => {
  const ids = callIds(state)
  return pendingCalls(state).map(({ call, at }) => {
    const isUnique = ids.indexOf(call.id) === ids.lastIndexOf(call.id)
    return { id: isUnique ? call.id : `${call.id}#${state.runStep}.${at}`, call, at }
  })
}

/** The calls that a suspended checkpoint waits on, under the ids that `decisions` takes. */
export const pending = (checkpoint: AgentCheckpoint): ReadonlyArray<PendingCall> =>
  waitingCalls(checkpoint).map(({ id, call }) => ({
    id,
    name: call.name,
    arguments: call.type === "toolCall" ? call.arguments : call.raw
  }))

const denial = (call: Call, reason: string | undefined): Part.ToolResult =>
  Part.toolResult(call, `The call was denied, and was not run.${reason ? ` Reason: ${reason}` : ""}`, { isError: true })

/** Answers the calls that are denied, and holds those that have no decision. */
export const decide = (
  state: State,
  decisions: Decisions,
  reason = "A call has no decision."
): Either.Either<{ readonly state: State; readonly hold: Hold | undefined }, SetupError> =>
  Either.flatMap(checkDecisions(decisions, "options.decisions"), () => {
    // One on a call that has been answered is passed over, so that a caller may repeat itself.
    const known = new Set(callIds(state))
    const stray = Object.keys(decisions).find((id) => !known.has(id) && !known.has(id.replace(SUFFIX, "")))
    if (stray !== undefined) {
      const message = `options.decisions names ${JSON.stringify(stray)}, which is no call of this run. Use the ids of its pending calls.`
      return Either.left(new SetupError({ message }))
    }
    const returns = [...state.returns]
    const calls = new Set<number>()
    for (const { id, call, at } of waitingCalls(state)) {
      const decision = Object.hasOwn(decisions, id) ? decisions[id] : undefined
      if (decision === undefined) calls.add(at)
      else if (!decision.approved) returns[at] = denial(call, decision.reason)
    }
    return Either.right({ state: { ...state, returns }, hold: calls.size > 0 ? { reason, calls } : undefined })
  })
