import type * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import type { Json } from "../../../schema/internal/json.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import type * as Agent from "../Agent.js"
import type { Output } from "../output/policy.js"
import type { OutputSchema } from "../OutputSchema.js"
import type { AgentCheckpoint } from "../run/checkpoint.js"
import type { RunError } from "../RunError.js"

export type Input = Agent.Prompt | AgentCheckpoint

/** What one of a session's runs may set. */
export interface RunOptions<R = never, CompactR = never> extends Omit<
  Agent.RunOptions<R, CompactR>,
  "history" | "sessionId"
> {
  /** The index in the history of a prompt to replace. It and all after it are dropped when the new turn is saved. */
  readonly rewindTo?: number | undefined
}

/** With the agent's output, with one for this run alone, and with a raw schema. */
export interface SessionRun<A, R> {
  <SinkR = never, CompactR = never>(
    input: Input,
    options?: RunOptions<SinkR, CompactR> & { readonly output?: undefined }
  ): Effect.Effect<Agent.Result<A>, RunError, ModelAdapter | R | SinkR | CompactR>
  <B, J, OutputR = never, SinkR = never, CompactR = never>(
    input: Input,
    options: RunOptions<SinkR, CompactR> & { readonly output: Output<B, OutputR, J> }
  ): Effect.Effect<Agent.Result<B>, RunError, ModelAdapter | R | OutputR | SinkR | CompactR>
  <SinkR = never, CompactR = never>(
    input: Input,
    options: RunOptions<SinkR, CompactR> & { readonly output: OutputSchema }
  ): Effect.Effect<Agent.Result<Json>, RunError, ModelAdapter | R | SinkR | CompactR>
}

export interface SessionStream<A, R, I> {
  <SinkR = never, CompactR = never>(
    input: Input,
    options?: RunOptions<SinkR, CompactR> & { readonly output?: undefined }
  ): Stream.Stream<Agent.Event<A, I>, RunError, ModelAdapter | R | SinkR | CompactR>
  <B, J, OutputR = never, SinkR = never, CompactR = never>(
    input: Input,
    options: RunOptions<SinkR, CompactR> & { readonly output: Output<B, OutputR, J> }
  ): Stream.Stream<Agent.Event<B, J>, RunError, ModelAdapter | R | OutputR | SinkR | CompactR>
  <SinkR = never, CompactR = never>(
    input: Input,
    options: RunOptions<SinkR, CompactR> & { readonly output: OutputSchema }
  ): Stream.Stream<Agent.Event<Json, Json>, RunError, ModelAdapter | R | SinkR | CompactR>
}
