// A front end needs ids that are unique in a conversation, and the same in the request that resumes a run. A provider's
// call ids are not unique, so each id is made of the reply's id and a position.
import { randomBytes } from "node:crypto"
import { digestJson } from "../../schema/internal/digest.js"
import { type AgentCheckpoint, childAt } from "../agent/run/checkpoint.js"
import { type WaitingCall, waitingCalls } from "../agent/run/decisions.js"
import { type AnyToolCall, latestReply, pendingCalls } from "../agent/run/state.js"

/** The id of the stored session that holds one chat of one user. */
export const sessionId = (user: string, chatId: string): string => `chat-${digestJson([user, chatId])}`

export const newReplyId = (): string => randomBytes(8).toString("hex")

/** `owner` is the reply's id, or for a child agent the id of the call that runs it. */
export const stepId = (owner: string, step: number): string => `${owner}-${step}`

export const partId = (step: string, index: number): string => `${step}-${index}`

/** The digest ties it to one call of one run. The reply's id comes back with it, so that nothing need be stored. */
const approvalId = (replyId: string, { runId }: AgentCheckpoint, { id, call }: WaitingCall): string =>
  `${replyId}.${digestJson([runId, id, call]).slice(0, 32)}`

export const replyIdOf = (approvalId: string): string | undefined => /^(\w{1,32})\./.exec(approvalId)?.[1]

/** A call of a suspended run that has no result. It waits for a decision, or runs a child agent that does. */
export interface OpenCall {
  readonly id: string
  readonly call: AnyToolCall
  readonly step: number
  /** Its place among the calls of its step. */
  readonly at: number
  /** For a child agent's call: the id of the call that runs that agent. */
  readonly parent: string | undefined
  readonly approval: { readonly id: string; readonly pendingId: string } | undefined
}

/** Each comes before those of its child agent. */
export const openCalls = (root: AgentCheckpoint, replyId: string): ReadonlyArray<OpenCall> => {
  const waiting = [...waitingCalls(root)]
  const visit = (checkpoint: AgentCheckpoint, parent?: string): ReadonlyArray<OpenCall> => {
    const { runStep: step } = checkpoint
    const indexes = latestReply(checkpoint).flatMap(({ type }, index) =>
      type === "toolCall" || type === "invalidToolCall" ? index : []
    )
    return pendingCalls(checkpoint).flatMap(({ call, at }) => {
      const id = partId(stepId(parent ?? replyId, step), indexes[at]!)
      const child = childAt(checkpoint, at)
      const asks = waiting[0]?.call === call ? waiting.shift() : undefined
      const approval = asks && { id: approvalId(replyId, root, asks), pendingId: asks.id }
      return [{ id, call, step, at, parent, approval }, ...(child ? visit(child, id) : [])]
    })
  }
  return visit(root)
}
