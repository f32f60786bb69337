import * as Effect from "effect/Effect"
import { digestJson } from "../../../schema/internal/digest.js"
import { suggestName } from "../../../schema/internal/nearest.js"
import * as Part from "../../../schema/Part.js"
import { exactArguments } from "../../../schema/request/toolText.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import type { CompiledSchema } from "../output/compiledSchema.js"
import { decodeExact } from "../output/parse.js"
import { formatProblemList } from "../output/problems.js"
import type { Reason } from "../RunError.js"
import type * as Tool from "../Tool.js"
import { callUserEffect, type Run } from "./run.js"
import { type AnyToolCall, pendingCalls, toRunState } from "./state.js"
import { failureContent, toContent, WithFiles } from "./toolContent.js"

/** Fails with the error message for the model. */
export const decodeArguments = (call: AnyToolCall, schema: CompiledSchema): Effect.Effect<unknown, string> =>
  call.type === "invalidToolCall"
    ? Effect.fail(`${call.error} Call ${call.name} again, with its whole arguments as JSON.`)
    : Effect.mapError(decodeExact(schema, exactArguments(call)), (problems) =>
        formatProblemList(`The arguments do not fit the schema. Correct these and call ${call.name} again:`, problems)
      )

const DEFAULT_CONCURRENCY = 8

const contextOf = ({ state }: Run, call: AnyToolCall, at: number): Tool.Call => ({
  ...toRunState(state),
  toolCallId: call.id,
  // With the arguments in it, a run that is resumed from an earlier point and goes another way gets other keys.
  idempotencyKey: digestJson([state.runId, state.runStep, at, call.name, call.type === "toolCall" && call.arguments])
})

const toResult = (call: AnyToolCall, value: unknown): Part.ToolResult =>
  value instanceof WithFiles
    ? Part.toolResult(call, toContent(value.content, call.name), { files: value.files })
    : Part.toolResult(call, toContent(value, call.name))

/** Every failure except a defect becomes an error result, so that the model can correct itself. */
const executeTool = (run: Run, call: AnyToolCall, at: number): Effect.Effect<Part.ToolResult> => {
  const errorResult = (failure: unknown): Part.ToolResult =>
    Part.toolResult(call, failureContent(failure, call.name), { isError: true })
  const tool = run.plan.tools.get(call.name)
  if (tool === undefined) {
    const names = run.plan.definitions.map(({ name }) => name)
    return Effect.succeed(errorResult(`There is no tool of that name. ${suggestName(call.name, names)}`))
  }
  return decodeArguments(call, tool.compiled).pipe(
    Effect.tap(() => run.markStarted(at)),
    Effect.flatMap((args) =>
      callUserEffect(`The tool ${tool.name}`, () => tool.run(args as never, contextOf(run, call, at)))
    ),
    Effect.match({ onFailure: errorResult, onSuccess: (value) => toResult(call, value) }),
    Effect.tap(({ isError }) => isError && Effect.annotateCurrentSpan("error.type", "tool_error")),
    Effect.withSpan(`execute_tool ${tool.name}`, {
      attributes: {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool.name,
        "gen_ai.tool.call.id": call.id
      },
      captureStackTrace: false
    })
  )
}

/** Runs the pending calls, except those that await approval. `onReturn` runs after each result is recorded. */
export const runTools = (run: Run, onReturn: Effect.Effect<void, Reason>): Effect.Effect<void, Reason, ModelAdapter> =>
  Effect.gen(function* () {
    const step = run.state.runStep
    const runOne = (call: AnyToolCall, at: number): Effect.Effect<void, Reason, ModelAdapter> =>
      Effect.gen(function* () {
        if (run.approved?.includes(at) === false) return
        yield* run.emit({ type: "toolCall", step, call })
        const result = yield* run.step(`tool-${step}-${at}`, Part.ToolResult, executeTool(run, call, at))
        run.update({ returns: run.state.returns.with(at, result) })
        // A suspension blocks the calls that have not started. Those in flight finish, or they would have to run again.
        yield* Effect.catchTag(onReturn, "RunSuspended", () => Effect.void)
        yield* run.emit({ type: "toolResult", step, result })
      })

    const pending = pendingCalls(run.state)
    const concurrency = Math.min(pending.length, run.plan.toolConcurrency ?? DEFAULT_CONCURRENCY)
    yield* Effect.forEach(pending, ({ call, at }) => runOne(call, at), { concurrency, discard: true })
  })
