import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Stream from "effect/Stream"
import type { Json } from "../../schema/internal/json.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import { decoderOf } from "./output/compiledSchema.js"
import type { OutputPolicy } from "./output/policy.js"
import { formatProblemList } from "./output/problems.js"
import * as OutputMedia from "./OutputMedia.js"
import type { OutputSchema } from "./OutputSchema.js"
import { type AgentCheckpoint, type Decisions, decodeCheckpoint, type Sink } from "./run/checkpoint.js"
import type { AgentData, RunData } from "./run/config.js"
import { eventsOf, execute } from "./run/loop.js"
import type { Event, Result } from "./run/run.js"
import { beforeStart, type Options as AnyOptions, type Prompt } from "./run/start.js"
import { latestReply } from "./run/state.js"
import { type RunError, StructuredOutputError } from "./RunError.js"
import type { Requirements, Tool } from "./Tool.js"

export { EndStrategy, Limits } from "./run/config.js"
export { Decision } from "./run/checkpoint.js"
export type { Draft } from "./run/run.js"
export type { Event, Prompt, Result }

/** An immutable description of work for a model. `A` is its output, `R` what it requires, `I` the output as JSON. */
export interface Agent<out A = string, out R = never, out I = unknown> extends AgentData {
  readonly tools: ReadonlyArray<Tool<R>>
  readonly output: OutputPolicy<A, R, I> | OutputSchema | undefined
}

/** What `make` takes besides `output`. */
export interface Options<T extends Tool<unknown> = Tool> extends AgentData {
  readonly tools?: ReadonlyArray<T> | undefined
}

/** Describes an agent. Its schemas and options are checked when it runs, before the first request. */
export function make<T extends Tool<unknown> = never, A = string, R = never, I = never>(
  options?: Options<T> & { readonly output?: OutputPolicy<A, R, I> | undefined }
): Agent<NoInfer<A>, R | Requirements<T>, NoInfer<I>>
export function make<T extends Tool<unknown> = never>(
  options: Options<T> & { readonly output: OutputSchema }
): Agent<Json, Requirements<T>, Json>
export function make(options: Options<Tool<unknown>> & Partial<Pick<AnyAgent, "output">> = {}): AnyAgent {
  return { ...options, tools: options.tools ?? [], output: options.output }
}

type AnyAgent = Agent<unknown, unknown>

/** What one run may set. None of it changes the agent. */
export interface RunOptions<R = never> extends RunData {
  /** Is handed each checkpoint of the run. */
  readonly onCheckpoint?: Sink<R> | undefined
  /** For a suspended checkpoint: what becomes of each pending call, by its `id`. A call with no decision never runs. */
  readonly decisions?: Decisions | undefined
}

/** The three forms of a call: with the agent's output, with a policy for this run alone, and with a raw schema. */
interface Runner<Input, Fixed extends keyof RunOptions> {
  <A, R, SinkR = never>(
    agent: Agent<A, R>,
    input: Input,
    options?: Omit<RunOptions<SinkR>, Fixed> & { readonly output?: undefined }
  ): Effect.Effect<Result<A>, RunError, ModelAdapter | R | SinkR>
  <R, B, OutputR, SinkR = never>(
    agent: Agent<unknown, R>,
    input: Input,
    options: Omit<RunOptions<SinkR>, Fixed> & { readonly output: OutputPolicy<B, OutputR> }
  ): Effect.Effect<Result<B>, RunError, ModelAdapter | R | OutputR | SinkR>
  <R, SinkR = never>(
    agent: Agent<unknown, R>,
    input: Input,
    options: Omit<RunOptions<SinkR>, Fixed> & { readonly output: OutputSchema }
  ): Effect.Effect<Result<Json>, RunError, ModelAdapter | R | SinkR>
}

/** Asks the model, and runs the tools that it calls, until it gives a valid output. */
export const run = execute as Runner<Prompt, "decisions">

/**
 * Goes on from a checkpoint, and from a suspended one only with `decisions`. Give the same `output` as the run had,
 * since a checkpoint holds no policy.
 */
export const resume = ((agent: AnyAgent, checkpoint: AgentCheckpoint, options?: AnyOptions) =>
  // Text is a checkpoint that has not been decoded yet, and must not be taken for a prompt.
  Effect.matchEffect(decodeCheckpoint(checkpoint), {
    onFailure: (error) => Effect.fail(beforeStart("")(error)),
    onSuccess: (decoded) => execute(agent, decoded, options)
  })) as Runner<AgentCheckpoint, "history" | "runId" | "sessionId" | "conversationId">

/** `run`, or `resume` if it is given a checkpoint, as events. Leaving the stream interrupts the run. */
export function stream<A, R, I, SinkR = never>(
  agent: Agent<A, R, I>,
  input: Prompt | AgentCheckpoint,
  options?: RunOptions<SinkR> & { readonly output?: undefined }
): Stream.Stream<Event<A, I>, RunError, ModelAdapter | R | SinkR>
export function stream<R, B, OutputR, I, SinkR = never>(
  agent: Agent<unknown, R>,
  input: Prompt | AgentCheckpoint,
  options: RunOptions<SinkR> & { readonly output: OutputPolicy<B, OutputR, I> }
): Stream.Stream<Event<B, I>, RunError, ModelAdapter | R | OutputR | SinkR>
export function stream<R, SinkR = never>(
  agent: Agent<unknown, R>,
  input: Prompt | AgentCheckpoint,
  options: RunOptions<SinkR> & { readonly output: OutputSchema }
): Stream.Stream<Event<Json, Json>, RunError, ModelAdapter | R | SinkR>
export function stream(
  agent: AnyAgent,
  input: Prompt | AgentCheckpoint,
  options?: AnyOptions
): Stream.Stream<Event<unknown>, RunError, unknown> {
  return eventsOf((emit) => execute(agent, input, options, { emit }))
}

/** Decodes a result's JSON as `type`. Properties that `type` does not name are left out. */
export const structured = <A, I, R>(
  { json }: Result<unknown>,
  type: Schema.Schema<A, I, R>
): Effect.Effect<A, StructuredOutputError, R> =>
  json === undefined
    ? Effect.fail(new StructuredOutputError({ message: "The run has no structured output. Give it an output schema." }))
    : Effect.mapBoth(decoderOf(type, "ignore")(json), {
        onFailure: (problems) =>
          new StructuredOutputError({ message: formatProblemList("The output does not fit the type:", problems) }),
        onSuccess: (value) => value as A
      })

/** The files of a run's last reply, in order. */
export const mediaOutputs = (result: Result<unknown>): ReadonlyArray<OutputMedia.OutputMedia> =>
  latestReply(result).flatMap((part) => (part.type === "file" ? { url: part.url, mediaType: part.mediaType } : []))

/** The images among `mediaOutputs`. */
export const imageOutputs = (result: Result<unknown>): ReadonlyArray<OutputMedia.OutputMedia> =>
  mediaOutputs(result).filter((media) => OutputMedia.kind(media) === "image")
