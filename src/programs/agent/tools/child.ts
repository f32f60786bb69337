import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { asModelError } from "../../../schema/internal/extension.js"
import { SetupError } from "../../../schema/ModelError.js"
import { underBudgetsOf } from "../../../services/internal/budgeted.js"
import { ModelAdapter, type Service } from "../../../services/ModelAdapter.js"
import type { SchemaOf } from "../output/schema.js"
import type { Sink } from "../run/checkpoint.js"
import { execute } from "../run/loop.js"
import { ParentCall } from "../run/parentCall.js"
import type { AgentConfig } from "../run/plan.js"
import type { Prompt } from "../run/start.js"
import { isSkipped } from "../run/state.js"
import type { RunError } from "../RunError.js"
import * as Tool from "../Tool.js"
import { failureContent, toContent } from "./content.js"
import { Escalation } from "./escalation.js"
import type { ApprovalRule } from "./toolset.js"

/** How a child agent is offered to its parent's model. */
export interface ChildOptions<Args, Encoded, DecodeR, ModelR, RuleR> {
  readonly name: string
  readonly description?: string | undefined
  /** The parent's by default. A layer is built once for each run of the parent. */
  readonly model?: Layer.Layer<ModelAdapter, unknown, ModelR> | Service | undefined
  /** `{ prompt: string }` by default. */
  readonly parameters?: SchemaOf<Args, Encoded, DecodeR> | undefined
  /** What the child is asked. By default that is `prompt`, or with `parameters` the arguments as JSON. */
  readonly prompt?: ((args: NoInfer<Args>) => Prompt) | undefined
  /** For starting the child. Its own tools keep their own rules. */
  readonly needsApproval?: ApprovalRule<NoInfer<Args>, RuleR> | undefined
}

type AnyOptions = ChildOptions<unknown, unknown, unknown, unknown, unknown>

const Task = Schema.Struct({
  prompt: Schema.String.annotations({
    description: "The whole task. The agent sees nothing else of this conversation."
  })
})

const promptOf = ({ name, parameters, prompt }: AnyOptions, args: unknown): Prompt => {
  if (prompt !== undefined) return prompt(args)
  return parameters === undefined ? (args as typeof Task.Type).prompt : JSON.stringify(toContent(args, name))
}

const onModel = <A, E>(
  work: Effect.Effect<A, E, ModelAdapter>,
  { name, model }: AnyOptions,
  parent: ParentCall["Type"]
): Effect.Effect<A, E | Escalation, unknown> => {
  if (model === undefined) return work
  const built = !Layer.isLayer(model)
    ? Effect.succeed(Context.make(ModelAdapter, model as Service))
    : Effect.mapError(
        parent.build(model as Layer.Layer<ModelAdapter, unknown>),
        (error) =>
          new Escalation(error instanceof SetupError ? error : asModelError(`The model of ${name}`, error), false)
      )
  return Effect.flatMap(Effect.zip(ModelAdapter, built), ([parents, services]) => {
    const own = underBudgetsOf(parents, Context.get(services, ModelAdapter))
    return Effect.provide(work, Context.add(services, ModelAdapter, own))
  })
}

/** The parent's model can work around a child that failed, if it knows what the child had done. */
const toFailure = (error: RunError, name: string, hasBegun: boolean): unknown => {
  if (error._tag === "RunSuspended") return new Escalation(error)
  if (error._tag === "SetupError") return new Escalation(error, hasBegun)
  const results = error.transcript.flatMap(({ role, parts }) => (role === "tool" ? parts : []))
  const toolsCalled = [
    ...new Set(
      results.flatMap((part) => (part.type === "toolResult" && !part.isError && !isSkipped(part) ? part.name : []))
    )
  ]
  return toolsCalled.length === 0 ? error : { error: failureContent(error, name), toolsCalled }
}

export const childTool = (agent: AgentConfig, options: AnyOptions): Tool.Tool<unknown> => {
  const { name, description, parameters = Task as Schema.Schema.Any, needsApproval } = options
  const child = { ...agent, name: agent.name ?? name }
  const run = (args: unknown, { idempotencyKey, sessionId, metadata }: Tool.Call, parent: ParentCall["Type"]) => {
    const resumed = parent.child
    // A call that a person approved must not run again because the child died some steps later.
    const onCheckpoint: Sink | undefined =
      resumed &&
      ((next) => (next.node === "toolReturn" && next.runStep === resumed.runStep ? parent.keep(next) : Effect.void))
    const inherited = Object.keys(metadata).length > 0 ? { metadata } : {}
    // With this id, the child's tools keep their idempotency keys when the parent's call runs again.
    const own = resumed ? { onCheckpoint } : { runId: idempotencyKey, sessionId }
    let hasBegun = false
    const hooks = { emit: parent.emit, onSideEffects: () => (hasBegun = true) }
    const work = execute(child, resumed ?? promptOf(options, args), { ...inherited, ...own }, hooks)
    const output = Effect.mapBoth(work, {
      onFailure: (error) => toFailure(error, name, hasBegun),
      onSuccess: ({ output }) => output
    })
    return onModel(output, options, parent)
  }
  return Tool.make({
    name,
    description,
    parameters,
    needsApproval,
    run: (args, call) => Effect.flatMap(ParentCall, (parent) => run(args, call, parent))
  })
}
