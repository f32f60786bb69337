import type * as Effect from "effect/Effect"
import type * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { JsonObject } from "../../../schema/internal/json.js"
import type { SetupError } from "../../../schema/ModelError.js"
import * as Part from "../../../schema/Part.js"
import { versionedReader } from "../store/record.js"
import { Limits } from "./config.js"
import { Node, State } from "./state.js"

/** A call of a child agent that has waited, under the `id` that its parent gave it. `at` is the parent's call. */
const ChildCall = Schema.Struct({
  id: Schema.String,
  step: Schema.NonNegativeInt,
  at: Schema.NonNegativeInt,
  idInChild: Schema.String
})
export type ChildCall = typeof ChildCall.Type

const Fields = Schema.Struct({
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
  limits: Schema.optional(Limits),
  /** Kept for the whole run, so that no id is given out twice. */
  childCalls: Schema.optional(Schema.Array(ChildCall))
})

/** A child agent that has been suspended, and the index of the call that runs it. */
export interface Child {
  readonly at: number
  readonly checkpoint: AgentCheckpoint
}

/** Where a run stood, as plain JSON. It holds the conversation, and no key, policy or function. */
export interface AgentCheckpoint extends Schema.Schema.Type<typeof Fields> {
  readonly children?: ReadonlyArray<Child> | undefined
}
export const AgentCheckpoint: Schema.Schema<AgentCheckpoint> = Schema.Struct({
  ...Fields.fields,
  children: Schema.optional(
    Schema.Array(Schema.Struct({ at: Schema.NonNegativeInt, checkpoint: Schema.suspend(() => AgentCheckpoint) }))
  )
}).pipe(
  Schema.filter(({ node, resumeAt }) => node !== "runFailed" || resumeAt !== undefined, {
    description: "a checkpoint that has resumeAt if its node is runFailed"
  })
)

export const childAt = ({ children }: Pick<AgentCheckpoint, "children">, at: number): AgentCheckpoint | undefined =>
  children?.find((child) => child.at === at)?.checkpoint

/** Takes a run's checkpoints, one at a time. The run goes on when it succeeds, pauses on `suspend`, and else fails. */
export type Sink<R = never> = (checkpoint: AgentCheckpoint) => Effect.Effect<unknown, unknown, R>

/** Reads a stored checkpoint, given as a value or as JSON text. It refuses one that a newer release wrote. */
export const decodeCheckpoint: (stored: unknown) => Either.Either<AgentCheckpoint, SetupError> = versionedReader(
  AgentCheckpoint,
  "checkpoint"
)
