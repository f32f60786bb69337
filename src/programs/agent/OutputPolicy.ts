import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type { Json } from "../../schema/internal/json.js"
import type { OutputMode } from "../../schema/ModelRequest.js"
import {
  type AnyFunction,
  makePolicy,
  type OutputFunction,
  type OutputPolicy,
  OutputRetry,
  type Validator
} from "./output/policy.js"
import type { SchemaOf } from "./output/schema.js"
import type { OutputSchema } from "./OutputSchema.js"
import type { RunState } from "./run/state.js"
import { OutputRejected } from "./RunError.js"

export type { OutputFunction, OutputPolicy, OutputRetry, RunState, Validator }

/** What any policy may set. */
export interface Options {
  /** `auto` with a schema and `text` without one, by default. */
  readonly mode?: OutputMode | undefined
  /** Replaces the agent's `outputRetries`. */
  readonly retries?: number | undefined
}

/** The output is the text as it came. */
export const text = (options: Options = {}): OutputPolicy<string, never, never, unknown> =>
  makePolicy({ mode: options.mode, retries: options.retries })

/** Asks for images where the model can make them, and for text otherwise. Read them with `Agent.imageOutputs`. */
export const image = (): OutputPolicy<string, never, never, unknown> => text({ mode: "image" })

/** The output is JSON that fits a raw JSON Schema. */
export const structured = (schema: OutputSchema, options: Options = {}): OutputPolicy<Json, never, Json, unknown> =>
  makePolicy({ format: { raw: schema }, mode: options.mode, retries: options.retries })

/** The output is a decoded value. `type` gives both the JSON Schema that the model sees and the decoder. */
export const typed = <A, I, R = never>(
  type: SchemaOf<A, I, R>,
  { mode, retries, ...naming }: Options & Omit<OutputSchema, "schema"> = {}
): OutputPolicy<A, R, I, unknown> => makePolicy({ format: { type, ...naming }, mode, retries })

/** For a validator or an output function: the model is shown `message` and tries again, if the budget allows. */
export const retry = (message: string): Effect.Effect<never, OutputRetry> => Effect.fail(new OutputRetry(message))

/** For a validator or an output function: the run ends with `OutputRejected`. */
export const fail = (message: string): Effect.Effect<never, OutputRejected> =>
  Effect.fail(new OutputRejected({ message }))

/** A copy that allows `retries` further attempts after the first. */
export const withRetries: {
  (retries: number): <A, R, I, V>(self: OutputPolicy<A, R, I, V>) => OutputPolicy<A, R, I, V>
  <A, R, I, V>(self: OutputPolicy<A, R, I, V>, retries: number): OutputPolicy<A, R, I, V>
} = dual(2, (self: OutputPolicy<unknown>, retries: number) => makePolicy({ ...self, retries }))

/** A copy that also runs `validator`, after the schema and the validators before it. */
export const withValidator: {
  <A, R2 = never>(
    validator: Validator<A, R2>
  ): <R, I, V>(self: OutputPolicy<A, R, I, V>) => OutputPolicy<A, R | R2, I, V & A>
  <A, R, I, V, R2 = never>(
    self: OutputPolicy<A, R, I, V>,
    validator: Validator<A, R2>
  ): OutputPolicy<A, R | R2, I, V & A>
} = dual(2, (self: OutputPolicy<unknown>, validator: Validator<unknown>) =>
  makePolicy({ ...self, validators: [...self.validators, validator] })
)

/**
 * A copy that also offers `fn` to the model. Every validator sees its results, so add a function with a new result
 * type before the validators; the types hold you to that.
 */
export const withFunction: {
  <Args, Encoded, B, DecodeR = never, R2 = never>(
    fn: OutputFunction<Args, Encoded, DecodeR, B, R2>
  ): <A, R, I, V>(
    self: OutputPolicy<A, R, I, V> & OutputPolicy<unknown, unknown, unknown, NoInfer<B>>
  ) => OutputPolicy<A | B, R | DecodeR | R2, I, V>
  <A, R, I, V, Args, Encoded, B extends V, DecodeR = never, R2 = never>(
    self: OutputPolicy<A, R, I, V>,
    fn: OutputFunction<Args, Encoded, DecodeR, B, R2>
  ): OutputPolicy<A | B, R | DecodeR | R2, I, V>
} = dual(2, (self: OutputPolicy<unknown>, fn: AnyFunction) =>
  makePolicy({ ...self, functions: [...self.functions, fn] })
)
