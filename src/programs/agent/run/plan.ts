import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { optional, Unknown } from "effect/Schema"
import { checker } from "../../../schema/internal/decodeInput.js"
import { overlayDefined } from "../../../schema/internal/json.js"
import { SetupError } from "../../../schema/ModelError.js"
import { type Output, OutputMode } from "../../../schema/ModelRequest.js"
import * as ModelSettings from "../../../schema/ModelSettings.js"
import type { Compact } from "../compact/strategy.js"
import { type CompiledSchema, compileSchema, nameOf } from "../output/compiledSchema.js"
import { type AnyFunction, type Format, isPolicy, type Policy } from "../output/policy.js"
import { type AnySchema, isStandardSchema, RawSchema } from "../output/schema.js"
import { OutputSchema } from "../OutputSchema.js"
import { type AnyTool, type Compiled, compileFunctions, compileTools, fromTools } from "../tools/fromTools.js"
import { checkNames } from "../tools/listing.js"
import type { Toolset } from "../tools/toolset.js"
import { AgentData, type Limits, Retries, RunData } from "./config.js"

type AnyOutput = Policy | AnySchema | OutputSchema | undefined

/** An agent without its types. */
export interface AgentConfig extends AgentData {
  readonly tools: ReadonlyArray<AnyTool>
  readonly toolsets?: ReadonlyArray<Toolset<unknown>> | undefined
  readonly compact?: Compact<unknown> | undefined
  readonly output: AnyOutput
}

export interface Overrides extends RunData {
  readonly output?: AnyOutput
  readonly compact?: Compact<unknown> | undefined
}

type WithSchema<A> = A & { readonly compiled: CompiledSchema }

/** What one run does, checked and with every schema compiled. */
export interface Plan extends AgentData {
  readonly limits: Limits
  readonly outputRetries: number
  /** The agent's `tools` are the first. */
  readonly toolsets: ReadonlyArray<Toolset<unknown>>
  readonly compact: Compact<unknown> | undefined
  readonly functions: ReadonlyMap<string, Compiled<AnyFunction>>
  readonly validators: Policy["validators"]
  readonly schema: WithSchema<{ readonly name: string }> | undefined
  readonly output: Output | undefined
}

const compact = optional(
  Schema.declare(Predicate.isFunction, { description: "a function, such as Compact.summarise()" })
)
const AnyToolset = Schema.declare(
  (value): value is object => Predicate.hasProperty(value, "open") && Effect.isEffect(value.open),
  {
    description: "a toolset, such as the one that yield* Mcp.stdio(...) gives"
  }
)
const checkAgent = checker(
  Schema.Struct({
    ...AgentData.fields,
    tools: Schema.Array(Unknown),
    toolsets: optional(Schema.Array(AnyToolset)),
    compact,
    output: Unknown
  })
)
const checkOptions = checker(
  Schema.Struct({
    ...RunData.fields,
    history: Unknown,
    output: Unknown,
    compact,
    onCheckpoint: Unknown,
    decisions: Unknown
  })
)
const checkPolicy = checker(Schema.Struct({ mode: optional(OutputMode), retries: Retries }), "ignore")
const checkOutputSchema = checker(OutputSchema)

const toPolicy = (output: AnyOutput): Either.Either<Policy, SetupError> => {
  if (isPolicy(output)) return Either.map(checkPolicy(output, "output"), () => output)
  const rest = { validators: [], functions: [] }
  if (Schema.isSchema(output) || isStandardSchema(output)) return Either.right({ format: { type: output }, ...rest })
  if (output === undefined || Predicate.isRecord(output))
    return Either.right({ format: output && { raw: output }, ...rest })
  const message = "output must be a schema, an OutputPolicy or { schema }. For text, leave it out."
  return Either.left(new SetupError({ message }))
}

const compileFormat = (format: Format): Effect.Effect<WithSchema<OutputSchema>, SetupError> =>
  Effect.gen(function* () {
    const what = "The output schema"
    if ("raw" in format) {
      const raw = yield* checkOutputSchema(format.raw, "output")
      return { ...raw, compiled: yield* compileSchema(new RawSchema(format.raw.schema), what) }
    }
    const { type, name, ...rest } = format
    const compiled = yield* compileSchema(type, what)
    const named = { ...rest, name: name ?? nameOf(type), schema: compiled.jsonSchema }
    return { ...(yield* checkOutputSchema(named, "output")), compiled }
  })

const DEFAULT_RETRIES = 1

/** Validates the agent and the run's options before the first request. */
export const makePlan = (agent: AgentConfig, options: Overrides): Effect.Effect<Plan, SetupError> =>
  Effect.gen(function* () {
    yield* checkAgent(agent, "agent")
    yield* checkOptions(options, "options")
    const { format, mode, validators, ...policy } = yield* toPolicy(
      options.output === undefined ? agent.output : options.output
    )
    if (format === undefined && (mode === "tool" || mode === "nativeJsonSchema")) {
      return yield* new SetupError({
        message: `The output mode ${mode} needs a schema. Use OutputPolicy.typed or OutputPolicy.structured.`
      })
    }
    const outputSchema = format && (yield* compileFormat(format))
    const schema = outputSchema && { name: outputSchema.name ?? "output", compiled: outputSchema.compiled }
    const tools = yield* compileTools(agent.tools, "agent.tools")
    const functions = yield* compileFunctions(policy.functions, "output.functions")
    yield* checkNames([...tools, ...functions, schema])

    const inherited = isPolicy(agent.output) ? agent.output.retries : undefined
    const asksForNothing = outputSchema === undefined && [undefined, "text", "auto", "toolOrText"].includes(mode)
    return {
      ...agent,
      settings: ModelSettings.merge(agent.settings, options.settings),
      limits: overlayDefined(agent.limits ?? {}, options.limits),
      outputRetries: policy.retries ?? inherited ?? agent.outputRetries ?? DEFAULT_RETRIES,
      toolsets: [{ open: Effect.sync(() => fromTools(tools)) }, ...(agent.toolsets ?? [])],
      compact: options.compact ?? agent.compact,
      functions: new Map(functions.map((fn) => [fn.name, fn])),
      validators,
      schema,
      output: asksForNothing
        ? undefined
        : overlayDefined<Output>(
            { mode: mode ?? "auto" },
            outputSchema && {
              name: schema?.name,
              description: outputSchema.description,
              schema: outputSchema.schema,
              strict: outputSchema.strict ?? true
            }
          )
    }
  })
