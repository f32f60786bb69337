import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { ExtensionError, SetupError } from "../../../schema/ModelError.js"
import type { ToolDefinition } from "../../../schema/ModelRequest.js"
import type * as Part from "../../../schema/Part.js"
import { callUserEffect } from "../run/callbacks.js"
import type { RunState } from "../run/state.js"
import type { Escalation } from "./escalation.js"

/** The call that a tool is answering. */
export interface Call extends RunState {
  readonly toolCallId: string
  /** The same if this call runs again after a crash, and different for every other call. 64 hex digits. */
  readonly idempotencyKey: string
}

/** Tools that come together, such as those of an MCP server. `R` is what they require. */
export interface Toolset<out R = never> {
  /** Runs once for each run, whose end closes the scope. */
  readonly open: Effect.Effect<OpenToolset, SetupError, R | Scope.Scope>
}

/** A toolset during one run. It is only given calls to the tools that it lists. */
export interface OpenToolset {
  /** Read before each model request. Any change, even of the order, misses the prompt cache. */
  readonly tools: Effect.Effect<ReadonlyArray<ToolDefinition>, ExtensionError>
  /** Fails with what the model should correct. Such a call does not run, and nobody is asked to approve it. */
  readonly check?: ((call: Part.ToolCall) => Effect.Effect<unknown, string>) | undefined
  readonly needsApproval?: ((call: Part.ToolCall, context: Call) => Effect.Effect<boolean>) | undefined
  readonly call: (call: Part.ToolCall, context: Call) => Effect.Effect<Part.ToolResult, Escalation>
}

/** Whether a person must approve a call before it runs. */
export type ApprovalRule<A, R = never> = boolean | ((of: A, call: Call) => boolean | Effect.Effect<boolean, unknown, R>)

/** Only a clear `false` lets a call through, so a rule that fails leaves it to a person. */
export const applyRule = <A>(
  rule: ApprovalRule<A, unknown> | undefined,
  subject: A,
  context: Call
): Effect.Effect<boolean> => {
  if (typeof rule !== "function") return Effect.succeed(rule !== undefined && rule !== false)
  return callUserEffect("needsApproval", () => {
    const answer = rule(subject, context)
    return Effect.isEffect(answer) ? answer : Effect.succeed(answer)
  }).pipe(
    Effect.map((answer) => answer !== false),
    Effect.catchAllDefect(Effect.fail),
    Effect.catchAll(() => Effect.as(Effect.logWarning("A needsApproval rule failed, so its call waits."), true))
  )
}
