import type * as Effect from "effect/Effect"
import { type Pipeable, pipeArguments } from "effect/Pipeable"
import type { OutputMode } from "../../../schema/ModelRequest.js"
import type { OutputSchema } from "../OutputSchema.js"
import type { RunState } from "../run/state.js"
import type { AnySchema, SchemaOf } from "./schema.js"

/** What `OutputPolicy.retry` fails with. The run handles it, so it never reaches the caller. */
export class OutputRetry {
  readonly _tag = "OutputRetry"
  constructor(readonly message: string) {}
}

/** A retry whose message may quote the output. An error says `redacted` in its place. */
export class QuotingRetry extends OutputRetry {
  constructor(
    message: string,
    readonly redacted: string
  ) {
    super(message)
  }
}

export type Format = { readonly raw: OutputSchema } | ({ readonly type: AnySchema } & Omit<OutputSchema, "schema">)

/** Accepts a value by returning nothing or by succeeding, and refuses it with `retry` or `fail`. */
export type Validator<A, R = never> = (value: A, state: RunState) => Effect.Effect<void, unknown, R> | void

/** A tool whose result ends the run as its output. */
export interface OutputFunction<Args, Encoded, DecodeR, B, R> {
  readonly name: string
  readonly description?: string | undefined
  readonly parameters: SchemaOf<Args, Encoded, DecodeR>
  /** May answer `retry` or `fail`. */
  readonly handler: (args: Args, state: RunState) => Effect.Effect<B, unknown, R>
}

export type AnyFunction = OutputFunction<unknown, unknown, unknown, unknown, unknown>

/** A policy without its types, as the run reads it. */
export interface Policy {
  readonly format?: Format | undefined
  readonly mode?: OutputMode | undefined
  readonly retries?: number | undefined
  readonly validators: ReadonlyArray<Validator<unknown, unknown>>
  readonly functions: ReadonlyArray<AnyFunction>
}

declare const types: unique symbol

/**
 * What a run must end in. It is immutable, so agents and runs can share one. `A` is the output, `R` what checking it
 * requires, `I` the JSON that the model writes, and `V` what its validators are able to check.
 */
export interface OutputPolicy<out A, out R = never, out I = unknown, in V = never> extends Policy, Pipeable {
  readonly [types]?: { readonly output: A; readonly requires: R; readonly json: I; readonly checks: (value: V) => void }
}

/** A policy, or a schema that stands for `OutputPolicy.typed` of it. */
export type Output<A, R = never, I = unknown> = OutputPolicy<A, R, I> | SchemaOf<A, I, R>

export const makePolicy = <A, R, I, V>(fields: Partial<Policy>): OutputPolicy<A, R, I, V> => ({
  validators: [],
  functions: [],
  ...fields,
  pipe() {
    // oxlint-disable-next-line prefer-rest-params -- pipeArguments takes nothing else
    return pipeArguments(this, arguments)
  }
})

export const isPolicy = (output: unknown): output is Policy =>
  typeof output === "object" && output !== null && "validators" in output && "functions" in output
