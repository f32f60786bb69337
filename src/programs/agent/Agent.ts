import type { StandardSchemaV1 } from "@standard-schema/spec"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Stream from "effect/Stream"
import type { Json } from "../../schema/internal/json.js"
import type { ProviderTool } from "../../schema/ProviderTool.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import type { Compact } from "./compact/strategy.js"
import { decoderOf } from "./output/compiledSchema.js"
import type { Output, OutputPolicy } from "./output/policy.js"
import { formatProblemList } from "./output/problems.js"
import type { SchemaOf } from "./output/schema.js"
import { standardDecoder } from "./output/standardSchema.js"
import type { OutputMedia } from "./OutputMedia.js"
import type { OutputSchema } from "./OutputSchema.js"
import { type AgentCheckpoint, decodeCheckpoint, type Sink } from "./run/checkpoint.js"
import type { AgentData, RunData } from "./run/config.js"
import type { Decisions } from "./run/decisions.js"
import type { Event, Result } from "./run/events.js"
import { eventsOf, execute } from "./run/loop.js"
import type { AgentConfig } from "./run/plan.js"
import { beforeStart, type Options as AnyOptions, type Prompt } from "./run/start.js"
import { latestReply } from "./run/state.js"
import { type RunError, StructuredOutputError } from "./RunError.js"
import type { Requirements, Tool } from "./Tool.js"
import { type ChildOptions, childTool } from "./tools/child.js"
import type { AnyTool } from "./tools/fromTools.js"
import type { Requires, Toolset } from "./Toolset.js"

export { EndStrategy, Limits } from "./run/config.js"
export { Decision } from "./run/decisions.js"
export type { Draft } from "./run/events.js"
export type { ChildOptions, Event, Prompt, Result }

/** An immutable description of work for a model. `A` is its output, `R` what it requires, `I` the output as JSON. */
export interface Agent<out A = string, out R = never, out I = unknown> extends AgentData {
  readonly tools: ReadonlyArray<Tool<R> | ProviderTool>
  readonly toolsets?: ReadonlyArray<Toolset<R>> | undefined
  readonly compact?: Compact<R> | undefined
  readonly output: OutputPolicy<A, R, I> | OutputSchema | undefined
}

/** What `make` takes besides `output`. */
export interface Options<
  T extends AnyTool = Tool | ProviderTool,
  S extends Toolset<unknown> = Toolset,
  CompactR = never
> extends AgentData {
  readonly tools?: ReadonlyArray<T> | undefined
  /** Their tools are offered after `tools`, in this order. */
  readonly toolsets?: ReadonlyArray<S> | undefined
  /** Called when the next request is near the model's limit. */
  readonly compact?: Compact<CompactR> | undefined
}

/** Describes an agent. Its schemas and options are checked when it runs, before the first request. */
export function make<
  T extends AnyTool = never,
  A = string,
  R = never,
  I = never,
  S extends Toolset<unknown> = never,
  CompactR = never
>(
  options?: Options<T, S, CompactR> & { readonly output?: Output<A, R, I> | undefined }
): Agent<NoInfer<A>, R | Requirements<T> | Requires<S> | Exclude<CompactR, ModelAdapter>, NoInfer<I>>
export function make<T extends AnyTool = never, S extends Toolset<unknown> = never, CompactR = never>(
  options: Options<T, S, CompactR> & { readonly output: OutputSchema }
): Agent<Json, Requirements<T> | Requires<S> | Exclude<CompactR, ModelAdapter>, Json>
/** From another agent, as in `Agent.make({ ...agent, tools })`. */
export function make<A, R, I, T extends AnyTool, S extends Toolset<unknown> = never, CompactR = never>(
  options: Options<T, S, CompactR> & Pick<Agent<A, R, I>, "output">
): Agent<A, R | Requirements<T> | Requires<S> | Exclude<CompactR, ModelAdapter>, I>
export function make(options: Partial<AgentConfig> | Options<AnyTool, Toolset<unknown>, unknown> = {}): AnyAgent {
  return { output: undefined, ...options, tools: options.tools ?? [] } as AnyAgent
}

type AnyAgent = Agent<unknown, unknown>

/** An agent as a tool of another. Its spend, limits, events and approvals are part of its parent's run. */
export const asTool = <
  R,
  Args = { readonly prompt: string },
  Encoded = Args,
  DecodeR = never,
  ModelR = never,
  RuleR = never
>(
  child: Agent<unknown, R>,
  options: ChildOptions<Args, Encoded, DecodeR, ModelR, RuleR>
): Tool<R | DecodeR | ModelR | RuleR> => childTool(child, options as never) as Tool

/** What one run may set. None of it changes the agent. */
export interface RunOptions<R = never, CompactR = never> extends RunData {
  /** Is handed each checkpoint of the run. */
  readonly onCheckpoint?: Sink<R> | undefined
  /** For a suspended checkpoint: what becomes of each pending call, by its `id`. A call with no decision never runs. */
  readonly decisions?: Decisions | undefined
  /** In place of the agent's. */
  readonly compact?: Compact<CompactR> | undefined
}

/** The three forms of a call: with the agent's output, with one for this run alone, and with a raw schema. */
interface Runner<Input, Fixed extends keyof RunOptions> {
  <A, R, SinkR = never, CompactR = never>(
    agent: Agent<A, R>,
    input: Input,
    options?: Omit<RunOptions<SinkR, CompactR>, Fixed> & { readonly output?: undefined }
  ): Effect.Effect<Result<A>, RunError, ModelAdapter | R | SinkR | CompactR>
  <R, B, I, OutputR = never, SinkR = never, CompactR = never>(
    agent: Agent<unknown, R>,
    input: Input,
    options: Omit<RunOptions<SinkR, CompactR>, Fixed> & { readonly output: Output<B, OutputR, I> }
  ): Effect.Effect<Result<B>, RunError, ModelAdapter | R | OutputR | SinkR | CompactR>
  <R, SinkR = never, CompactR = never>(
    agent: Agent<unknown, R>,
    input: Input,
    options: Omit<RunOptions<SinkR, CompactR>, Fixed> & { readonly output: OutputSchema }
  ): Effect.Effect<Result<Json>, RunError, ModelAdapter | R | SinkR | CompactR>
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
export function stream<A, R, I, SinkR = never, CompactR = never>(
  agent: Agent<A, R, I>,
  input: Prompt | AgentCheckpoint,
  options?: RunOptions<SinkR, CompactR> & { readonly output?: undefined }
): Stream.Stream<Event<A, I>, RunError, ModelAdapter | R | SinkR | CompactR>
export function stream<R, B, I, OutputR = never, SinkR = never, CompactR = never>(
  agent: Agent<unknown, R>,
  input: Prompt | AgentCheckpoint,
  options: RunOptions<SinkR, CompactR> & { readonly output: Output<B, OutputR, I> }
): Stream.Stream<Event<B, I>, RunError, ModelAdapter | R | OutputR | SinkR | CompactR>
export function stream<R, SinkR = never, CompactR = never>(
  agent: Agent<unknown, R>,
  input: Prompt | AgentCheckpoint,
  options: RunOptions<SinkR, CompactR> & { readonly output: OutputSchema }
): Stream.Stream<Event<Json, Json>, RunError, ModelAdapter | R | SinkR | CompactR>
export function stream(
  agent: AnyAgent,
  input: Prompt | AgentCheckpoint,
  options?: AnyOptions
): Stream.Stream<Event<unknown>, RunError, unknown> {
  return eventsOf((emit) => execute(agent, input, options, { emit }))
}

/** Decodes a result's JSON as `type`. Properties that `type` does not name are left out. */
export const structured = <A, I, R = never>(
  { json }: Result<unknown>,
  type: SchemaOf<A, I, R>
): Effect.Effect<A, StructuredOutputError, R> =>
  json === undefined
    ? Effect.fail(new StructuredOutputError({ message: "The run has no structured output. Give it an output schema." }))
    : Effect.mapBoth(
        (Schema.isSchema(type) ? decoderOf(type, "ignore") : standardDecoder(type as StandardSchemaV1))(json),
        {
          onFailure: (problems) =>
            new StructuredOutputError({ message: formatProblemList("The output does not fit the type:", problems) }),
          onSuccess: (value) => value as A
        }
      )

/** The files of a run's last reply, in order. */
export const mediaOutputs = (result: Result<unknown>): ReadonlyArray<OutputMedia> =>
  latestReply(result).flatMap((part) => (part.type === "file" ? { url: part.url, mediaType: part.mediaType } : []))

/** The images among `mediaOutputs`. */
export const imageOutputs = (result: Result<unknown>): ReadonlyArray<OutputMedia> =>
  mediaOutputs(result).filter(({ mediaType }) => /^image\//i.test(mediaType))
