import * as Cause from "effect/Cause"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { Event } from "../agent/run/events.js"
import { type RunError, RunSuspended } from "../agent/RunError.js"
import { AgentView } from "./agentView.js"
import { reportFailure } from "./failure.js"
import { newReplyId, openCalls } from "./ids.js"
import type { Encoder, Update } from "./protocol.js"
import type { Resume } from "./request.js"

/** Each draft of an output is sent whole, so they are spaced out to keep the total linear in the output's size. */
const DRAFT_SPACING = 1.05

/** A run as updates. It cannot fail: a suspension ends it with approvals, and any other failure with an error. */
export const updatesOf = <E, R>(
  events: Stream.Stream<Event<unknown>, E, R>,
  resume: Resume | undefined
): Stream.Stream<Update, never, R> =>
  Stream.suspend(() => {
    const replyId = resume?.replyId ?? newReplyId()
    const resumed = resume ? openCalls(resume.checkpoint, replyId) : []
    const updates: Array<Update> = []
    const flush = (): Chunk.Chunk<Update> => Chunk.unsafeFromArray(updates.splice(0))
    const view = new AgentView(replyId, undefined, (update) => updates.push(update), resumed)
    const output = { type: "output", id: `${replyId}-output` } as const
    let [drafts, nextDraft] = [0, 0]

    const read = (event: Event<unknown>): void => {
      if (event.type === "result") {
        const { json, transcript, finishReason } = event.result
        if (json !== undefined) updates.push({ ...output, value: json, partial: false })
        view.end("done", transcript, new Set())
        updates.push({ type: "finish", reason: finishReason, output: json })
      } else if (event.type !== "partialOutput") {
        if (event.type === "outputRetry") drafts = nextDraft = 0
        view.read(event)
      } else if (++drafts >= nextDraft) {
        nextDraft = drafts * DRAFT_SPACING
        updates.push({ ...output, value: event.value, partial: true })
      }
    }

    const end = (cause: Cause.Cause<E>): Effect.Effect<void> => {
      const error = Option.getOrUndefined(Cause.failureOption(cause)) as Partial<RunError> | undefined
      const checkpoint = error instanceof RunSuspended && "checkpoint" in error ? error.checkpoint : undefined
      const open = checkpoint ? openCalls(checkpoint, replyId) : []
      const waits = open.some(({ approval }) => approval)
      view.end(waits ? "waiting" : "failed", error?.transcript ?? [], new Set(open.map(({ id }) => id)))
      if (!waits) return Effect.map(reportFailure(cause), (failure) => void updates.push({ type: "error", ...failure }))
      for (const { id, parent, approval } of open) {
        const isNew = !resumed.some((old) => old.approval?.id === approval?.id)
        if (approval) updates.push({ type: "approval", id, parent, approvalId: approval.id, isNew })
      }
      updates.push({ type: "finish", reason: "approval" })
      return Effect.void
    }

    return events.pipe(
      Stream.mapChunks((chunk) => (Chunk.forEach(chunk, read), flush())),
      Stream.catchAllCause((cause) => Stream.flattenChunks(Stream.fromEffect(Effect.map(end(cause), flush))))
    )
  })

/** A run as one response of a protocol. */
export const encodeRun = <A, E, R>(
  events: Stream.Stream<Event<unknown>, E, R>,
  makeEncoder: () => Encoder<A>,
  resume: Resume | undefined
): Stream.Stream<A, never, R> =>
  Stream.suspend(() => {
    const { start, encode } = makeEncoder()
    return updatesOf(events, resume).pipe(
      Stream.mapChunks((chunk) => Chunk.unsafeFromArray(Chunk.toReadonlyArray(chunk).flatMap(encode))),
      Stream.prepend(Chunk.of(start))
    )
  })
