import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { checker } from "../../../schema/internal/decodeInput.js"
import { digestJson } from "../../../schema/internal/digest.js"
import type { Json } from "../../../schema/internal/json.js"
import { SetupError } from "../../../schema/ModelError.js"
import * as Part from "../../../schema/Part.js"
import { isPrompt } from "../compact/steps.js"
import { type AgentCheckpoint, childAt, type ChildCall } from "./checkpoint.js"
import type { StepEvent } from "./events.js"
import { type AnyToolCall, callsOf, interrupted, pendingCalls, type State, transcriptOf } from "./state.js"

/** Whether a call that waits may run. The model is told the `reason` for a denial. */
export const Decision = Schema.Struct({ approved: Schema.Boolean, reason: Schema.optional(Schema.String) })
export interface Decision extends Schema.Schema.Type<typeof Decision> {}

/** By the `id` of each pending call. */
export const Decisions = Schema.Record({ key: Schema.String, value: Decision })
export type Decisions = Readonly<Record<string, Decision>>

/** A call that waits for a decision. */
export interface PendingCall {
  /** The tool call's own id, with a suffix if another call of the conversation has it too. */
  readonly id: string
  readonly name: string
  /** The text that the model wrote, if that is not JSON. */
  readonly arguments: Json
  /** For a child agent's call: the names of the tools that lead to it, from the outermost. */
  readonly via?: ReadonlyArray<string>
}

type Ids = State & Pick<AgentCheckpoint, "childCalls">

/** An answered call may be here twice, if a compaction kept it. A pending call came after the compaction. */
const usedIds = ({ archive = [], messages, childCalls = [] }: Ids): ReadonlyArray<string> =>
  [...[...archive, ...messages].flatMap(({ parts }) => callsOf(parts)), ...childCalls].map(({ id }) => id)

/** The same for one place in one run, so that two runs of a session never give out the same id with a suffix. */
const suffixOf = ({ runId, runStep }: State, at: number): string => digestJson([runId, runStep, at]).slice(0, 8)

const SUFFIX = /#[0-9a-f]{8}$/

/** Some servers reuse ids, and a decision on one call must not apply to a later one. */
const ownCalls = (state: Ids): ReadonlyArray<{ id: string; call: AnyToolCall; at: number }> => {
  const ids = usedIds(state)
  return pendingCalls(state).map(({ call, at }) => {
    const isUnique = ids.indexOf(call.id) === ids.lastIndexOf(call.id)
    return { id: isUnique ? call.id : `${call.id}#${suffixOf(state, at)}`, call, at }
  })
}

const childCallsAt = ({ childCalls = [], runStep }: Ids, at: number): ReadonlyArray<ChildCall> =>
  childCalls.filter((entry) => entry.step === runStep && entry.at === at)

/** A call that waits, with the calls that run its agent, from the outermost. */
export interface WaitingCall {
  readonly id: string
  readonly call: AnyToolCall
  readonly parents: ReadonlyArray<AnyToolCall>
}

export const waitingCalls = (checkpoint: AgentCheckpoint): ReadonlyArray<WaitingCall> =>
  ownCalls(checkpoint).flatMap(({ id, call, at }) => {
    if (checkpoint.approved?.includes(at)) return []
    const child = childAt(checkpoint, at)
    if (child?.status !== "suspended") return { id, call, parents: [] }
    return waitingCalls(child).flatMap((inner) =>
      childCallsAt(checkpoint, at)
        .filter(({ idInChild }) => idInChild === inner.id)
        .map(({ id }) => ({ id, call: inner.call, parents: [call, ...inner.parents] }))
    )
  })

/** The calls that a suspended checkpoint waits on, under the ids that `decisions` takes. */
export const pending = (checkpoint: AgentCheckpoint): ReadonlyArray<PendingCall> =>
  waitingCalls(checkpoint).map(({ id, call, parents }) => ({
    id,
    name: call.name,
    arguments: call.type === "toolCall" ? call.arguments : call.raw,
    ...(parents.length > 0 && { via: parents.map(({ name }) => name) })
  }))

/**
 * `childCalls` with an id for each call that the children wait on. It goes by the order of the calls, not of their
 * suspensions, so that a replayed run gives out the same ids.
 */
export const nameChildCalls = (checkpoint: AgentCheckpoint): ReadonlyArray<ChildCall> => {
  const { childCalls = [], children = [], runStep: step } = checkpoint
  const used = new Set(usedIds(checkpoint))
  // The history does not show which ids the children of an earlier turn have used.
  const transcript = transcriptOf(checkpoint)
  const followsCalls = transcript.slice(0, transcript.findLastIndex(isPrompt)).some(({ role }) => role === "tool")
  const added = children.flatMap(({ at, checkpoint: child }) =>
    waitingCalls(child)
      .filter(({ id }) => !childCallsAt(checkpoint, at).some(({ idInChild }) => idInChild === id))
      .map(({ id: idInChild }) => {
        const isTaken = followsCalls || used.has(idInChild) || SUFFIX.test(idInChild)
        const id = isTaken ? `${idInChild}@${suffixOf(checkpoint, at)}` : idInChild
        used.add(id)
        return { id, step, at, idInChild }
      })
  )
  return [...childCalls, ...added]
}

/** A checkpoint that is ready to go on, and an event for each call that was denied. */
export interface Decided {
  readonly checkpoint: AgentCheckpoint
  readonly denials: ReadonlyArray<StepEvent>
}

const denial = (call: AnyToolCall, reason: string | undefined): Part.ToolResult => ({
  ...Part.toolResult(call, `The call was denied, and was not run.${reason ? ` Reason: ${reason}` : ""}`),
  isError: true,
  providerData: { heddle: { denied: true } }
})

const setupError = (message: string): Either.Either<never, SetupError> => Either.left(new SetupError({ message }))

const decide = (
  checkpoint: AgentCheckpoint,
  decisions: ReadonlyMap<string, Decision>
): Either.Either<Decided, SetupError> =>
  Either.gen(function* () {
    const { status, runStep: step } = checkpoint
    const returns = [...checkpoint.returns]
    const approved: Array<number> = []
    const children = new Map(checkpoint.children?.map(({ at, checkpoint }) => [at, checkpoint]))
    const denials: Array<StepEvent> = []
    for (const { id, call, at } of ownCalls(checkpoint)) {
      const child = children.get(at)
      const forChild = childCallsAt(checkpoint, at).flatMap(({ id, idInChild }) =>
        decisions.has(id) ? [[idInChild, decisions.get(id)!] as const] : []
      )
      if (child !== undefined && (forChild.length > 0 || child.status === "suspended")) {
        if (forChild.length === 0) continue
        const inner = yield* decide(child, new Map(forChild))
        children.set(at, inner.checkpoint)
        denials.push(...inner.denials.map((event) => ({ type: "childEvent" as const, step, index: at, call, event })))
        approved.push(at)
        continue
      }
      const decision = decisions.get(id)
      const wasApproved = checkpoint.approved?.includes(at)
      const mayHaveBegun = child !== undefined || (status !== "suspended" && wasApproved !== false)
      if (decision?.approved === false) {
        const result = mayHaveBegun ? interrupted(call) : denial(call, decision.reason)
        returns[at] = result
        children.delete(at)
        denials.push({ type: "toolResult", step, index: at, result, denied: true })
      } else if (wasApproved && status === "running") {
        return yield* setupError(
          `The call ${JSON.stringify(id)} is already approved, and may be under way. If its run has died, resume it without decisions.`
        )
      } else if (wasApproved || decision !== undefined) approved.push(at)
    }
    const decided: AgentCheckpoint = {
      ...checkpoint,
      status: status === "suspended" ? "running" : status,
      returns,
      approved,
      ...(checkpoint.children && { children: [...children].map(([at, checkpoint]) => ({ at, checkpoint })) })
    }
    return { checkpoint: decided, denials }
  })

export const checkDecisions: (decisions: unknown, root: string) => Either.Either<Decisions, SetupError> =
  checker(Decisions)

/** Gives denied calls an error result. Calls with no decision stay pending. */
export const applyDecisions = (checkpoint: AgentCheckpoint, decisions: Decisions): Either.Either<Decided, SetupError> =>
  Either.flatMap(checkDecisions(decisions, "options.decisions"), () => {
    // A decision on an answered call is ignored, so a caller can safely send it twice.
    const known = new Set(usedIds(checkpoint))
    const unknownId = Object.keys(decisions).find((id) => !known.has(id) && !known.has(id.replace(SUFFIX, "")))
    return unknownId === undefined
      ? decide(checkpoint, new Map(Object.entries(decisions)))
      : setupError(
          `options.decisions names ${JSON.stringify(unknownId)}, which is no call of this run. Use the ids of its pending calls.`
        )
  })
