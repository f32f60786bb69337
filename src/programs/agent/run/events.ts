import type { Json } from "../../../schema/internal/json.js"
import type { Diagnostic, FinishReason } from "../../../schema/ModelResponse.js"
import type * as Part from "../../../schema/Part.js"
import type { StreamEvent } from "../../../schema/StreamEvent.js"
import type { AnyToolCall, Progress } from "./state.js"

/** What a run gives. `usage` and `cost` cover every attempt that was made for it, failed ones included. */
export interface Result<out A> extends Progress {
  readonly output: A
  /** The answer as the model wrote it. */
  readonly text: string
  /** The JSON behind `output`, before any decoding. Absent for a text output. */
  readonly json?: Json
  /** The history as the model has it now, ready to be the next run's `history`. */
  readonly messages: Progress["messages"]
  /** Every message as it was before any compaction. In a session it starts at the run's prompt. */
  readonly transcript: Progress["transcript"]
  /** Why the last reply ended. `length` means that a text output was cut off. */
  readonly finishReason: FinishReason
  /** How many model requests were made, not counting transport retries and fallbacks. */
  readonly steps: number
  /** Those of every reply, each once. */
  readonly diagnostics: ReadonlyArray<Diagnostic>
}

/** JSON that is still arriving: a property may be missing, and a list or a string may be cut short. */
export type Draft<I> = I extends string
  ? string
  : [Json] extends [I]
    ? I
    : I extends ReadonlyArray<infer Item>
      ? ReadonlyArray<Draft<Item>>
      : I extends object
        ? { readonly [Key in keyof I]?: Draft<I[Key]> }
        : I

/**
 * What happens in a run before it ends. `step` counts model requests from 1, and `index` the calls of a step from 0,
 * since some servers give them all one id.
 */
export type StepEvent<I = unknown> = { readonly step: number } & (
  | { readonly type: "modelStream"; readonly event: StreamEvent }
  | { readonly type: "partialOutput"; readonly value: Draft<I> }
  | { readonly type: "toolCall"; readonly index: number; readonly call: AnyToolCall }
  | { readonly type: "toolResult"; readonly index: number; readonly result: Part.ToolResult; readonly denied?: true }
  | { readonly type: "outputRetry"; readonly retries: number; readonly prompt: string }
  | { readonly type: "childEvent"; readonly index: number; readonly call: AnyToolCall; readonly event: StepEvent }
)

/** A run that succeeds ends with one `result`. More kinds may be added: keep a default branch. */
export type Event<A, I = unknown> = StepEvent<I> | { readonly type: "result"; readonly result: Result<A> }
