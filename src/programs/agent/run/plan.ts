import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { checker } from "../../../schema/internal/decodeInput.js"
import { overlayDefined } from "../../../schema/internal/json.js"
import { SetupError } from "../../../schema/ModelError.js"
import { type Output, OutputMode, ToolDefinition } from "../../../schema/ModelRequest.js"
import * as ModelSettings from "../../../schema/ModelSettings.js"
import { type CompiledSchema, compileEffectSchema, compileJsonSchema, nameOf } from "../output/compiledSchema.js"
import { type AnyFunction, type Format, isPolicy, type Policy } from "../output/policy.js"
import { OutputSchema } from "../OutputSchema.js"
import type { Tool } from "../Tool.js"
import { AgentData, type Limits, Retries, RunData } from "./config.js"

/** An agent without its types. */
export interface AgentConfig extends AgentData {
  readonly tools: ReadonlyArray<Tool<unknown>>
  readonly output: Policy | OutputSchema | undefined
}

export interface Overrides extends RunData {
  readonly output?: Policy | OutputSchema | undefined
}

type WithSchema<A> = A & { readonly compiled: CompiledSchema }

/** What one run does, checked and with every schema compiled. */
export interface Plan extends AgentData {
  readonly limits: Limits
  readonly outputRetries: number
  readonly tools: ReadonlyMap<string, WithSchema<Tool<unknown>>>
  readonly functions: ReadonlyMap<string, WithSchema<AnyFunction>>
  /** The same list on every step, so that the prompt cache holds. */
  readonly definitions: ReadonlyArray<ToolDefinition>
  readonly validators: Policy["validators"]
  readonly schema: WithSchema<{ readonly name: string }> | undefined
  readonly output: Output | undefined
}

const { optional, Unknown } = Schema
const checkAgent = checker(Schema.Struct({ ...AgentData.fields, tools: Schema.Array(Unknown), output: Unknown }))
const checkOptions = checker(
  Schema.Struct({ ...RunData.fields, history: Unknown, output: Unknown, onCheckpoint: Unknown, decisions: Unknown })
)
const checkPolicy = checker(Schema.Struct({ mode: optional(OutputMode), retries: Retries }), "ignore")
const checkOutputSchema = checker(OutputSchema)
const Callback = Schema.declare(Predicate.isFunction, { description: "a function" })
const naming = ToolDefinition.omit("parameters").fields
const checkTool = checker(Schema.Struct({ ...naming, run: Callback }), "ignore")
const checkFunction = checker(Schema.Struct({ ...naming, handler: Callback }), "ignore")

const setupError = (message: string): Either.Either<never, SetupError> => Either.left(new SetupError({ message }))

const toPolicy = (output: AgentConfig["output"]): Either.Either<Policy, SetupError> => {
  if (isPolicy(output)) return Either.map(checkPolicy(output, "output"), () => output)
  if (Schema.isSchema(output)) return setupError("output is an Effect Schema. Wrap it: OutputPolicy.typed(schema).")
  if (output !== undefined && !Predicate.isRecord(output)) {
    return setupError("output must be an OutputPolicy or { schema }. For text, leave it out.")
  }
  return Either.right({ format: output && { raw: output }, validators: [], functions: [] })
}

const compileFormat = (format: Format): Effect.Effect<WithSchema<OutputSchema>, SetupError> =>
  Effect.gen(function* () {
    const what = "The output schema"
    if ("raw" in format) {
      const raw = yield* checkOutputSchema(format.raw, "output")
      return { ...raw, compiled: yield* compileJsonSchema(format.raw.schema, what) }
    }
    const { type, name, ...rest } = format
    const compiled = yield* compileEffectSchema(type, what)
    const named = { ...rest, name: name ?? nameOf(type), schema: compiled.jsonSchema }
    return { ...(yield* checkOutputSchema(named, "output")), compiled }
  })

const compileCallables = <A extends Tool<unknown> | AnyFunction>(
  callables: ReadonlyArray<A>,
  root: string,
  check: (input: unknown, root: string) => Either.Either<{ readonly name: string }, SetupError>
): Either.Either<ReadonlyArray<WithSchema<A>>, SetupError> =>
  Either.all(
    callables.map((callable, at) =>
      check(callable, `${root}[${at}]`).pipe(
        Either.flatMap(({ name }) => compileEffectSchema(callable.parameters, `The parameters of ${name}`)),
        Either.map((compiled) => ({ ...callable, compiled }))
      )
    )
  )

const toDefinition = (callable: WithSchema<Tool<unknown> | AnyFunction>): ToolDefinition => ({
  name: callable.name,
  ...(callable.description !== undefined && { description: callable.description }),
  parameters: callable.compiled.jsonSchema,
  ...("strict" in callable && callable.strict !== undefined && { strict: callable.strict })
})

const byName = <A extends { readonly name: string }>(items: ReadonlyArray<A>): ReadonlyMap<string, A> =>
  new Map(items.map((item) => [item.name, item]))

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
      return yield* setupError(
        `The output mode ${mode} needs a schema. Use OutputPolicy.typed or OutputPolicy.structured.`
      )
    }
    const outputSchema = format && (yield* compileFormat(format))
    const schema = outputSchema && { name: outputSchema.name ?? "output", compiled: outputSchema.compiled }
    const tools = yield* compileCallables(agent.tools, "agent.tools", checkTool)
    const functions = yield* compileCallables(policy.functions, "output.functions", checkFunction)

    const names = [...tools, ...functions, ...(schema ? [schema] : [])].map(({ name }) => name)
    const repeated = names.find((name, at) => names.indexOf(name) !== at)
    if (repeated !== undefined) {
      return yield* setupError(
        `The name "${repeated}" is used twice among the tools, output functions and output. Rename one.`
      )
    }

    const inherited = isPolicy(agent.output) ? agent.output.retries : undefined
    const asksForNothing = outputSchema === undefined && [undefined, "text", "auto", "toolOrText"].includes(mode)
    return {
      ...agent,
      settings: ModelSettings.merge(agent.settings, options.settings),
      limits: overlayDefined(agent.limits ?? {}, options.limits),
      outputRetries: policy.retries ?? inherited ?? agent.outputRetries ?? DEFAULT_RETRIES,
      tools: byName(tools),
      functions: byName(functions),
      definitions: [...tools, ...functions].map(toDefinition),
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
