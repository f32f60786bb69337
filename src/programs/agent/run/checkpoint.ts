import type * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { checker } from "../../../schema/internal/decodeInput.js"
import { type Json, JsonObject } from "../../../schema/internal/json.js"
import { SetupError } from "../../../schema/ModelError.js"
import * as Part from "../../../schema/Part.js"
import { versionedReader } from "../store/record.js"
import { Limits } from "./config.js"
import { type AnyToolCall, callsOf, interrupted, Node, pendingCalls, State } from "./state.js"

/** Where a run stood, as plain JSON. It holds the conversation, and no key, policy or function. */
export const AgentCheckpoint = Schema.Struct({
  version: Schema.Literal(1),
  checkpointId: Schema.String,
  /** Counts a run's checkpoints from 0. */
  sequence: Schema.NonNegativeInt,
  node: Schema.Literal(...Node.literals, "runFailed"),
  /** A `suspended` run goes on only when it is resumed with `decisions`. */
  status: Schema.Literal("running", "suspended", "completed", "failed"),
  /** Why it is suspended, or will be once the approved calls have run. */
  reason: Schema.optional(Schema.String),
  /** After a suspension: the indexes of the latest reply's calls that may run. */
  approved: Schema.optional(Schema.Array(Schema.NonNegativeInt)),
  /** For `runFailed`: the node from which the run is tried again. */
  resumeAt: Schema.optional(Node),
  ...State.fields,
  /** The calls of the latest reply that have no return yet. */
  pendingToolCalls: Schema.Array(Schema.Union(Part.ToolCall, Part.InvalidToolCall)),
  /** The run's `metadata` option. */
  metadata: JsonObject,
  /** The run's `limits` option, which still holds when it is resumed. */
  limits: Schema.optional(Limits)
}).pipe(
  Schema.filter(({ node, resumeAt }) => node !== "runFailed" || resumeAt !== undefined, {
    description: "a checkpoint that has resumeAt if its node is runFailed"
  })
)
export interface AgentCheckpoint extends Schema.Schema.Type<typeof AgentCheckpoint> {}

/** Takes a run's checkpoints, one at a time. The run goes on when it succeeds, pauses on `suspend`, and else fails. */
export type Sink<R = never> = (checkpoint: AgentCheckpoint) => Effect.Effect<unknown, unknown, R>

/** Reads a stored checkpoint, given as a value or as JSON text. It refuses one that a newer release wrote. */
export const decodeCheckpoint: (stored: unknown) => Either.Either<AgentCheckpoint, SetupError> = versionedReader(
  AgentCheckpoint,
  "checkpoint"
)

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

/** The returns, including denials, and the indexes of the calls that may run. */
type Permission = Pick<AgentCheckpoint, "returns" | "approved">

const checkDecisions = checker(Schema.Record({ key: Schema.String, value: Decision }))

const callIds = ({ messages }: State): ReadonlyArray<string> =>
  messages.flatMap(({ parts }) => callsOf(parts).map(({ id }) => id))

const SUFFIX = /#\d+\.\d+$/

/** Some servers reuse ids, and a decision on one call must not apply to a later one. */
const waitingCalls = (state: State): ReadonlyArray<{ id: string; call: AnyToolCall; at: number }> => {
  const ids = callIds(state)
  return pendingCalls(state).map(({ call, at }) => {
    const isUnique = ids.indexOf(call.id) === ids.lastIndexOf(call.id)
    return { id: isUnique ? call.id : `${call.id}#${state.runStep}.${at}`, call, at }
  })
}

/** The calls that a suspended checkpoint waits on, under the ids that `decisions` takes. */
export const pending = (checkpoint: AgentCheckpoint): ReadonlyArray<PendingCall> =>
  waitingCalls(checkpoint)
    .filter(({ at }) => !checkpoint.approved?.includes(at))
    .map(({ id, call }) => ({
      id,
      name: call.name,
      arguments: call.type === "toolCall" ? call.arguments : call.raw
    }))

const denial = (call: AnyToolCall, reason: string | undefined): Part.ToolResult =>
  Part.toolResult(call, `The call was denied, and was not run.${reason ? ` Reason: ${reason}` : ""}`, { isError: true })

const setupError = (message: string): Either.Either<never, SetupError> => Either.left(new SetupError({ message }))

/** Gives denied calls an error result. Calls with no decision stay pending. */
export const applyDecisions = (
  checkpoint: AgentCheckpoint,
  decisions: Decisions
): Either.Either<Permission, SetupError> =>
  Either.flatMap(checkDecisions(decisions, "options.decisions"), () => {
    // A decision on an answered call is ignored, so a caller can safely send it twice.
    const known = new Set(callIds(checkpoint))
    const unknownId = Object.keys(decisions).find((id) => !known.has(id) && !known.has(id.replace(SUFFIX, "")))
    if (unknownId !== undefined) {
      return setupError(
        `options.decisions names ${JSON.stringify(unknownId)}, which is no call of this run. Use the ids of its pending calls.`
      )
    }
    const { status } = checkpoint
    const returns = [...checkpoint.returns]
    const approved: Array<number> = []
    for (const { id, call, at } of waitingCalls(checkpoint)) {
      const decision = Object.hasOwn(decisions, id) ? decisions[id] : undefined
      const wasApproved = checkpoint.approved?.includes(at)
      const mayHaveBegun = status !== "suspended" && wasApproved !== false
      if (decision?.approved === false) returns[at] = mayHaveBegun ? interrupted(call) : denial(call, decision.reason)
      else if (wasApproved && status === "running") {
        return setupError(
          `The call ${JSON.stringify(id)} is already approved, and may be under way. If its run has died, resume it without decisions.`
        )
      } else if (wasApproved || decision !== undefined) approved.push(at)
    }
    return Either.right({ returns, approved })
  })
