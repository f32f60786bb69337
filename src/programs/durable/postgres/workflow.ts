import * as ClusterSchema from "@effect/cluster/ClusterSchema"
import { EntityAddress } from "@effect/cluster/EntityAddress"
import * as EntityId from "@effect/cluster/EntityId"
import { EntityType } from "@effect/cluster/EntityType"
import type { Incoming } from "@effect/cluster/Message"
import type { Sharding } from "@effect/cluster/Sharding"
import * as DurableDeferred from "@effect/workflow/DurableDeferred"
import * as Workflow from "@effect/workflow/Workflow"
import type { WorkflowEngine } from "@effect/workflow/WorkflowEngine"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { sha256 } from "../../../schema/internal/digest.js"

/** Each agent has shards of its own, so its runs go only to runners that have it. */
export const shardGroupOf = (agent: string): string => sha256(agent).slice(0, 16)

export const newExecution = (agent: string): string => `${shardGroupOf(agent)}.${randomUUID()}`

const groupOf = (execution: string): string => execution.slice(0, execution.indexOf("."))

/** The request and the outcome are in heddle's own table, where the engine can neither log nor trace them. */
export const RunWorkflow = Workflow.make({
  name: "heddle/run",
  payload: { execution: Schema.String },
  idempotencyKey: ({ execution }) => execution
}).annotate(ClusterSchema.ShardGroup, groupOf)

export const addressOf = (sharding: Sharding["Type"], execution: string): EntityAddress => {
  const entityId = EntityId.make(execution)
  return new EntityAddress({
    entityType: EntityType.make(`Workflow/${RunWorkflow.name}`),
    entityId,
    shardId: sharding.getShardId(entityId, groupOf(execution))
  })
}

/** An engine that does not know the workflow would send `wake` to the wrong shard. Any question teaches it. */
export const introduceWorkflow = (engine: WorkflowEngine["Type"]): Effect.Effect<unknown> =>
  engine.poll(RunWorkflow, newExecution(""))

/**
 * Leaves a message that resumes the execution if it is suspended. One that is running gets the message only once it
 * has stopped, so none is missed.
 */
export const wake = (engine: WorkflowEngine["Type"], executionId: string): Effect.Effect<void> =>
  Effect.suspend(() => {
    const signal = DurableDeferred.make(`wake-${randomUUID()}`)
    const to = { workflowName: RunWorkflow.name, executionId, deferredName: signal.name }
    return engine.deferredDone(signal, { ...to, exit: Exit.void })
  })

/** Names a step among those of all runs. */
export const stepIn = (execution: string, name: string): string => `${execution}/${name}`

/** The step that a message asks for, if it asks for one. */
export const stepOf = ({ envelope }: Incoming<never>): string | undefined =>
  envelope._tag === "Request" && envelope.tag === "activity" && Predicate.hasProperty(envelope.payload, "name")
    ? stepIn(envelope.address.entityId, String(envelope.payload.name))
    : undefined
