import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { asModelError } from "../../../schema/internal/extension.js"
import { SetupError } from "../../../schema/ModelError.js"
import { ModelAdapter, type Service } from "../../../services/ModelAdapter.js"
import type { SchemaOf } from "../output/schema.js"
import type { Sink } from "../run/checkpoint.js"
import { execute } from "../run/loop.js"
import { ParentCall } from "../run/parentCall.js"
import type { AgentConfig } from "../run/plan.js"
import type { Prompt } from "../run/start.js"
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
  readonly prompt?: ((args: Args) => Prompt) | undefined
  /** For starting the child. Its own tools keep their own rules. */
  readonly needsApproval?: ApprovalRule<Args, RuleR> | undefined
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
  if (!Layer.isLayer(model)) return Effect.provideService(work, ModelAdapter, model as Service)
  return parent.build(model as Layer.Layer<ModelAdapter, unknown>).pipe(
    Effect.mapError(
      (error) => new Escalation(error instanceof SetupError ? error : asModelError(`The model of ${name}`, error))
    ),
    Effect.flatMap((services) => Effect.provide(work, services))
  )
}

/** The parent's model can work around a child that failed, if it knows what the child had done. */
const toFailure = (error: RunError, name: string): unknown => {
  if (error._tag === "RunSuspended" || error._tag === "SetupError") return new Escalation(error)
  const results = error.messages.flatMap(({ role, parts }) => (role === "tool" ? parts : []))
  const toolsCalled = [
    ...new Set(results.flatMap((part) => (part.type === "toolResult" && !part.isError ? part.name : [])))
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
    const work = execute(child, resumed ?? promptOf(options, args), { ...inherited, ...own }, { emit: parent.emit })
    const output = Effect.mapBoth(work, {
      onFailure: (error) => toFailure(error, name),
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
