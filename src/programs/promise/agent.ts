// Agents and tools as plain objects with async functions, and what they are to the library.
import type { StandardSchemaV1 } from "@standard-schema/spec"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { Callback, checker } from "../../schema/internal/decodeInput.js"
import type { JsonObject } from "../../schema/internal/json.js"
import type { SetupError } from "../../schema/ModelError.js"
import * as ProviderTool from "../../schema/ProviderTool.js"
import * as EffectAgent from "../agent/Agent.js"
import * as Compact from "../agent/compact/Compact.js"
import { isStandardSchema } from "../agent/output/schema.js"
import type { AgentCheckpoint } from "../agent/run/checkpoint.js"
import type { AgentData, RunData } from "../agent/run/config.js"
import type { Decisions } from "../agent/run/decisions.js"
import * as EffectTool from "../agent/Tool.js"
import type { CallOptions } from "./calls.js"
import { fromAsync, fromAsyncInRun } from "./runtime.js"

/** The call that a tool is answering. */
export interface ToolContext extends EffectTool.Call {
  /** Aborted if the run ends while the tool is at work. */
  readonly signal: AbortSignal
}

/** Something that a model can have done. */
export interface Tool<in Args = never> extends Omit<EffectTool.Options<Args, never, never>, "needsApproval" | "run"> {
  /** A Standard Schema, such as Zod's. Leave it out for a tool that takes no arguments. */
  readonly parameters?: StandardSchemaV1 | undefined
  /** A raw JSON Schema, in place of `parameters`. */
  readonly schema?: object | undefined
  /** Suspends the run until a person has decided on the call. A rule that throws counts as `true`. */
  readonly needsApproval?: boolean | ((args: Args, call: ToolContext) => boolean | PromiseLike<boolean>) | undefined
  /** What it returns goes to the model as JSON. If it throws, the model gets the message, with credentials hidden. */
  readonly run: (args: Args, call: ToolContext) => unknown
}

/** Describes a tool, and gives its functions the type of its `parameters`. */
export const tool = <Args = JsonObject>(
  options: Tool<NoInfer<Args>> & { readonly parameters?: StandardSchemaV1<unknown, Args> | undefined }
): Tool<Args> => options

/** A description of work for a model. `A` is its output, and `I` the output as the model writes it. */
export interface Agent<out A = string, out I = unknown> extends AgentData {
  readonly tools?: ReadonlyArray<Tool | ProviderTool.ProviderTool> | undefined
  /** A Standard Schema. Without one, the output is text. */
  readonly output?: StandardSchemaV1<I, A> | undefined
  /** How the history is shortened when the next request is near the model's limit. By default it is not. */
  readonly compact?: "clearToolResults" | "summarise" | undefined
}

/** What one run may set. */
export interface RunOptions extends RunData, CallOptions {
  /** Is handed each checkpoint of the run, which waits for it and fails if it throws. */
  readonly onCheckpoint?: ((checkpoint: AgentCheckpoint) => unknown) | undefined
  /** For a suspended checkpoint: what becomes of each pending call, by its `id`. A call with no decision never runs. */
  readonly decisions?: Decisions | undefined
}

const Later = optional(Schema.Unknown)

/** The library's own complaint would point to its Effect API. */
const Standard = Schema.declare(isStandardSchema, {
  description: "a Standard Schema, such as Zod's. Give a raw JSON Schema as schema"
})

/** A key that is not known may be a misspelt `needsApproval`. The run checks the values. */
const checkTool = checker(
  Schema.Struct({
    name: Later,
    description: Later,
    strict: Later,
    deferred: Later,
    parameters: optional(Standard),
    schema: Later,
    needsApproval: Later,
    run: Callback
  }).pipe(
    Schema.filter((it) => !(it.parameters && it.schema), {
      description: "a tool with parameters or a schema, not both"
    })
  )
)

const checkAgent = checker(
  Schema.Struct({
    tools: optional(Schema.Array(Schema.Object)),
    compact: optional(Schema.Literal("clearToolResults", "summarise"))
  }),
  "ignore"
)

const toTool = (given: Tool, path: string): Effect.Effect<EffectTool.Tool, SetupError> =>
  Effect.map(checkTool(given, path), () => {
    const { parameters, schema, needsApproval, run, ...naming } = given
    const inRun =
      <A>(call: (args: never, context: ToolContext) => A | PromiseLike<A>) =>
      (args: unknown, context: EffectTool.Call) =>
        fromAsyncInRun((signal) => call.call(given, args as never, { ...context, signal }))
    const options = {
      ...naming,
      needsApproval: Predicate.isFunction(needsApproval) ? inRun(needsApproval) : needsApproval,
      run: inRun(run)
    }
    return schema !== undefined
      ? EffectTool.fromJsonSchema({ ...options, schema })
      : EffectTool.make({ ...options, parameters })
  })

export const toAgent = <A, I>(agent: Agent<A, I>): Effect.Effect<EffectAgent.Agent<A, never, I>, SetupError> =>
  Effect.gen(function* () {
    yield* checkAgent(agent, "agent")
    const { tools = [], compact, ...rest } = agent
    const made: Array<EffectTool.Tool | ProviderTool.ProviderTool> = []
    for (const [at, it] of tools.entries())
      made.push(ProviderTool.is(it) ? it : yield* toTool(it, `agent.tools[${at}]`))
    return EffectAgent.make({ ...rest, tools: made, compact: compact && Compact[compact]() })
  })

export const toRunOptions = <Options extends Omit<RunOptions, "history" | "sessionId">>({
  signal: _,
  onCheckpoint,
  ...options
}: Options): Omit<Options, "signal" | "onCheckpoint"> & Pick<EffectAgent.RunOptions, "onCheckpoint"> => ({
  ...options,
  onCheckpoint: onCheckpoint && ((checkpoint) => fromAsync(() => onCheckpoint(checkpoint)))
})
