import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Part from "../../schema/Part.js"
import { WithFiles } from "./run/toolContent.js"
import type { RunState } from "./run/state.js"

/** The call that a tool is answering. */
export interface Call extends RunState {
  readonly toolCallId: string
  /** The same if this call runs again after a crash, and different for every other call. 64 hex digits. */
  readonly idempotencyKey: string
}

/** Something that a model can have done. `R` is what it requires. */
export interface Tool<out R = never> {
  readonly name: string
  readonly description: string | undefined
  readonly parameters: Schema.Schema.Any
  readonly strict: boolean | undefined
  readonly run: (args: never, call: Call) => Effect.Effect<unknown, unknown, R>
}

/** What a tool, or a union of tools, requires. */
export type Requirements<T> = T extends Tool<infer R> ? R : never

/**
 * A tool whose arguments are decoded with `parameters`. What `run` returns goes to the model as JSON, and so does its
 * typed failure, as an error. Of an `Error` the model gets the tag and the message, with credentials hidden; to tell it
 * more, fail with plain data. A defect ends the run.
 */
export const make = <Args = object, Encoded = object, DecodeR = never, R = never>(options: {
  readonly name: string
  readonly description?: string | undefined
  /** Leave it out for a tool that takes no arguments. */
  readonly parameters?: Schema.Schema<Args, Encoded, DecodeR> | undefined
  /** Asks the provider to hold the arguments to the schema. They are checked here in any case. */
  readonly strict?: boolean | undefined
  readonly run: (args: Args, call: Call) => Effect.Effect<unknown, unknown, R>
}): Tool<DecodeR | R> => ({
  name: options.name,
  description: options.description,
  parameters: options.parameters ?? NO_PARAMETERS,
  strict: options.strict,
  run: options.run
})

const NO_PARAMETERS = Schema.Struct({})

/** A tool's result with files for the model to look at, such as a screenshot. */
export const withFiles = (content: unknown, ...files: ReadonlyArray<Part.File>): unknown =>
  new WithFiles(content, files)
