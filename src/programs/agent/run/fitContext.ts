import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { asModelError } from "../../../schema/internal/extension.js"
import { Message } from "../../../schema/Message.js"
import { type Admission, admitRequest, enforceAdmission } from "../../../schema/ModelContext.js"
import { ExtensionError, type ModelError } from "../../../schema/ModelError.js"
import { checkRequest } from "../../../schema/request/validate.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import type { Reason } from "../RunError.js"
import { firstChange, withoutStaleThinking } from "./history.js"
import { nextRequest } from "./request.js"
import { callUserEffect, type Compact, type Run } from "./run.js"

const COMPACTION = "The compaction function"

const measure = (run: Run): Effect.Effect<Admission, ModelError> =>
  Effect.map(checkRequest(nextRequest(run)), (request) => admitRequest(run.model, request))

const compactHistory = (
  run: Run,
  compact: Compact<unknown>,
  admission: Admission
): Effect.Effect<Admission, Reason, ModelAdapter> =>
  Effect.gen(function* () {
    const { messages: before, runStep } = run.state
    const work = callUserEffect(COMPACTION, () => compact(before, admission)).pipe(
      Effect.mapError((error) => asModelError(COMPACTION, error)),
      Effect.tap((messages) =>
        Effect.mapError(checkRequest({ messages }), (cause) => new ExtensionError({ source: COMPACTION, cause }))
      )
    )
    const after = yield* run.step(`compact-${runStep + 1}`, Schema.Array(Message), work)
    if (after.length === before.length && firstChange(before, after) < 0) return admission

    run.update({ messages: withoutStaleThinking(before, after) })
    const message = `Before step ${runStep + 1} the history was compacted, and reasoning after the first change left out.`
    run.addDiagnostics([{ kind: "historyCompacted", message, data: { tokensBefore: admission.tokens } }])
    return yield* measure(run)
  })

/** Compacts a session's history if the next request needs it, and fails if the request still does not fit. */
export const fitContext = (run: Run): Effect.Effect<unknown, Reason, ModelAdapter> => {
  const { session } = run.hooks
  if (session === undefined) return Effect.void
  return measure(run).pipe(
    Effect.flatMap((admission) =>
      session.compact && admission.decision !== "ok"
        ? compactHistory(run, session.compact, admission)
        : Effect.succeed(admission)
    ),
    Effect.flatMap(enforceAdmission)
  )
}
