import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Callback, checker } from "../../../schema/internal/decodeInput.js"
import { SetupError } from "../../../schema/ModelError.js"
import { ToolDefinition } from "../../../schema/ModelRequest.js"
import type * as Part from "../../../schema/Part.js"
import * as ProviderTool from "../../../schema/ProviderTool.js"
import { type CompiledSchema, compileSchema } from "../output/compiledSchema.js"
import { decodeArguments } from "../output/parse.js"
import type { AnyFunction } from "../output/policy.js"
import { callUserEffect } from "../run/callbacks.js"
import { RunSuspended } from "../RunError.js"
import type { Tool } from "../Tool.js"
import { errorResult, toResult } from "./content.js"
import { Escalation } from "./escalation.js"
import { applyRule, type OpenToolset } from "./toolset.js"

/** A tool or an output function, checked and ready to offer. */
export type Compiled<A> = A & { readonly compiled: CompiledSchema; readonly definition: ToolDefinition }

const naming = ToolDefinition.omit("parameters", "provider").fields
const needsApproval = Schema.optional(Schema.Union(Schema.Boolean, Callback))
const checkTool = checker(Schema.Struct({ ...naming, needsApproval, run: Callback }), "ignore")
const checkFunction = checker(Schema.Struct({ ...naming, handler: Callback }), "ignore")
const checkProviderTool = checker(ToolDefinition)

const compile = <A extends Tool<unknown> | AnyFunction>(
  callable: A,
  path: string,
  check: typeof checkTool | typeof checkFunction
): Effect.Effect<Compiled<A>, SetupError> =>
  Effect.gen(function* () {
    const { name, description, strict, deferred } = yield* check(callable, path)
    const compiled = yield* compileSchema(callable.parameters, `The parameters of ${name}`)
    const definition = {
      name,
      ...(description !== undefined && { description }),
      parameters: compiled.jsonSchema,
      ...(strict !== undefined && { strict }),
      ...(deferred && { deferred })
    }
    return { ...callable, compiled, definition }
  })

export type AnyTool = Tool<unknown> | ProviderTool.ProviderTool

/** A provider's tool is only offered. */
type ReadyTool = Compiled<Tool<unknown>> | { readonly name: string; readonly definition: ToolDefinition }

export const compileTools = (
  tools: ReadonlyArray<AnyTool>,
  root: string
): Effect.Effect<ReadonlyArray<ReadyTool>, SetupError> =>
  Effect.forEach(tools, (tool, at): Effect.Effect<ReadyTool, SetupError> =>
    ProviderTool.is(tool)
      ? Effect.map(checkProviderTool(tool, `${root}[${at}]`), () => ({ name: tool.name, definition: tool }))
      : compile(tool, `${root}[${at}]`, checkTool)
  )

export const compileFunctions = (
  functions: ReadonlyArray<AnyFunction>,
  root: string
): Effect.Effect<ReadonlyArray<Compiled<AnyFunction>>, SetupError> =>
  Effect.forEach(functions, (fn, at) => compile(fn, `${root}[${at}]`, checkFunction))

/** Every other failure goes to the model, so that it can correct itself. */
const onFailure = (call: Part.ToolCall, failure: unknown): Effect.Effect<Part.ToolResult, Escalation> => {
  if (failure instanceof Escalation) return Effect.fail(failure)
  if (!(failure instanceof RunSuspended)) return Effect.succeed(errorResult(call, failure))
  const message = `The tool ${call.name} ran an agent that was suspended, and cannot resume it. Make the tool with Agent.asTool.`
  return Effect.fail(new Escalation(new SetupError({ message })))
}

export const fromTools = (offered: ReadonlyArray<ReadyTool>): OpenToolset => {
  const tools = offered.filter((tool) => "run" in tool)
  const byName = new Map(tools.map((tool) => [tool.name, tool]))
  const toolOf = ({ name }: Part.ToolCall): Compiled<Tool<unknown>> => byName.get(name)!
  // A transform runs once, so the rule and the tool see the same arguments.
  const decoded = new WeakMap<Part.ToolCall, unknown>()
  const argumentsOf = (call: Part.ToolCall): Effect.Effect<unknown, string> =>
    decoded.has(call)
      ? Effect.succeed(decoded.get(call))
      : Effect.tap(decodeArguments(call, toolOf(call).compiled), (args) => void decoded.set(call, args))

  return {
    tools: Effect.succeed(offered.map(({ definition }) => definition)),
    check: argumentsOf,
    ...(tools.some((tool) => tool.needsApproval) && {
      needsApproval: (call, context) =>
        Effect.matchEffect(argumentsOf(call), {
          onFailure: () => Effect.succeed(true),
          onSuccess: (args) => applyRule(toolOf(call).needsApproval, args as never, context)
        })
    }),
    call: (call, context) =>
      argumentsOf(call).pipe(
        Effect.flatMap((args) => {
          decoded.delete(call)
          return callUserEffect(`The tool ${call.name}`, () => toolOf(call).run(args as never, context))
        }),
        Effect.matchEffect({
          onFailure: (failure) => onFailure(call, failure),
          onSuccess: (value) => Effect.succeed(toResult(call, value))
        })
      )
  }
}
