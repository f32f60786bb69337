import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { estimateRequest } from "../../../schema/context/estimate.js"
import { asModelError } from "../../../schema/internal/extension.js"
import { Message } from "../../../schema/Message.js"
import { type Admission, admitRequest, enforceAdmission } from "../../../schema/ModelContext.js"
import { ExtensionError, type ModelError } from "../../../schema/ModelError.js"
import { checkRequest } from "../../../schema/request/validate.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import type { Compact } from "../compact/strategy.js"
import type { Reason } from "../RunError.js"
import { hasApiError } from "./apiErrors.js"
import { callUserEffect } from "./callbacks.js"
import { askModel, measuresContext, nextRequest } from "./request.js"
import type { Run } from "./run.js"
import { firstChange, type History, transcriptOf, withoutStaleThinking } from "./state.js"

const COMPACTION = "The compaction function"

const measure = (run: Run): Effect.Effect<Admission, ModelError> =>
  Effect.map(checkRequest(nextRequest(run)), (request) => admitRequest(run.model, request))

/** A stored format: the new history, or `null` if it was left as it is. */
const Compaction = Schema.NullOr(Schema.Array(Message))

/** Gives whether the history has changed. */
const compactHistory = (
  run: Run,
  compact: Compact<unknown>,
  admission: Admission,
  suffix = ""
): Effect.Effect<boolean, Reason, ModelAdapter> =>
  Effect.gen(function* () {
    const { messages: before, runStep } = run.state
    const isChange = (after: History | null): after is History =>
      after !== null && (after.length !== before.length || firstChange(before, after) >= 0)
    const work = callUserEffect(COMPACTION, () => compact(before, admission, nextRequest(run))).pipe(
      Effect.mapError((error) => asModelError(COMPACTION, error)),
      Effect.tap((messages) =>
        Effect.mapError(checkRequest({ messages }), (cause) => new ExtensionError({ source: COMPACTION, cause }))
      ),
      Effect.map((after) => (isChange(after) ? after : null))
    )
    const after = yield* run.step(`compact-${runStep + 1}${suffix}`, Compaction, work)
    if (!isChange(after)) return false

    const messages = withoutStaleThinking(before, after)
    run.update({ messages, archive: transcriptOf(run.state), compacted: messages.length })
    const message = `Before step ${runStep + 1} the history was compacted, and reasoning after the first change left out.`
    run.addDiagnostics([{ kind: "historyCompacted", message, data: { tokensBefore: admission.tokens } }])
    return true
  })

/** Compacts the history if the next request needs it, and fails if the request still does not fit. */
export const fitContext = (run: Run): Effect.Effect<unknown, Reason, ModelAdapter> => {
  const { compact } = run.plan
  if (!measuresContext(run)) return Effect.void
  return measure(run).pipe(
    Effect.flatMap((admission) =>
      compact && admission.decision !== "ok"
        ? Effect.flatMap(compactHistory(run, compact, admission), (isChanged) =>
            isChanged ? measure(run) : Effect.succeed(admission)
          )
        : Effect.succeed(admission)
    ),
    Effect.flatMap(enforceAdmission)
  )
}

const MOST_OVERFLOWS = 3

/** The provider does not say what would fit, so the history is given half of the room that it took. */
const halved = (run: Run, admission: Admission): Admission => {
  const fixed = estimateRequest({ ...nextRequest(run), messages: [] })
  const inputLimit = Math.floor((admission.tokens + fixed) / 2)
  return {
    ...admission,
    decision: "overLimit",
    limits: { ...admission.limits, inputLimit, compactThreshold: inputLimit }
  }
}

/** A provider may refuse a request that seemed to fit, as when a fallback has a smaller window. */
export const askOrCompact = (run: Run, overflows = 0): Effect.Effect<void, Reason, ModelAdapter> => {
  const { compact } = run.plan
  const asking = askModel(run, overflows > 0 ? `-${overflows}` : "")
  if (compact === undefined || overflows === MOST_OVERFLOWS) return asking
  return Effect.catchIf(
    asking,
    (error) => hasApiError(error, "contextOverflow"),
    (error) =>
      Effect.flatMap(measure(run), (admission) =>
        compactHistory(run, compact, halved(run, admission), `-${overflows + 1}`)
      ).pipe(Effect.flatMap((isChanged) => (isChanged ? askOrCompact(run, overflows + 1) : Effect.fail(error))))
  )
}
