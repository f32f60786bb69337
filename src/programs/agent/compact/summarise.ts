import * as Effect from "effect/Effect"
import { estimateTokens } from "../../../schema/context/estimate.js"
import * as Message from "../../../schema/Message.js"
import { type Admission, measureRequestContext } from "../../../schema/ModelContext.js"
import type { ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import { ModelAdapter } from "../../../services/ModelAdapter.js"
import { type History, withoutThinking } from "../run/state.js"
import { clearOlder } from "./clear.js"
import { type Cut, replaceOlder } from "./cut.js"
import { shortenStep } from "./shorten.js"
import { messagesOf, type Step, summaryPart, tokensOf } from "./steps.js"
import { type Brief, requestSummary } from "./summaryRequest.js"

// Shares of the spare room.
const ASKED_SUMMARY = 0.1
const LONGEST_SUMMARY = 0.3
/** Of the whole room. The rest is for the summary so far and the request for the next. */
const PORTION = 0.6

const WORDS_PER_TOKEN = 0.6
const [FEWEST_WORDS, MOST_WORDS] = [50, 2_000]
/** The message that asks for the summary, without the user's instructions. */
const ASK_TOKENS = 250

const PREFACE =
  "[Earlier steps of this conversation were replaced with this summary, which you wrote. It is no new request from the user. Go on with the task.]"

const asStep = (summary: string, { spare }: Cut): Step =>
  shortenStep(
    { kind: "summary", messages: [Message.user(summaryPart(`${PREFACE}\n\n${summary}`))] },
    Math.max(spare * LONGEST_SUMMARY, ASK_TOKENS)
  )

/** For a history that no one request can hold. Each portion is summarised together with the summary so far. */
const inPortions = (
  cut: Cut,
  request: ModelRequest,
  brief: Brief
): Effect.Effect<string | undefined, ModelError, ModelAdapter> =>
  Effect.gen(function* () {
    const limit = cut.room * PORTION
    const steps = cut.older.map((step) => (cut.isTask(step) ? step : shortenStep(step, limit)))
    const sizes = steps.map((step) => (cut.isTask(step) ? 0 : tokensOf([step])))
    let summary: string | undefined
    for (let start = 0, end = 1; start < steps.length; start = end++) {
      for (let size = sizes[start]!; end < steps.length && (size += sizes[end]!) <= limit;) end++
      const before = [...steps.slice(0, start).filter(cut.isTask), ...(summary ? [asStep(summary, cut)] : [])]
      const messages = withoutThinking(messagesOf([...before, ...steps.slice(start, end)]))
      summary = yield* requestSummary({ ...request, messages, settings: { ...request.settings, cache: "off" } }, brief)
      if (summary === undefined) break
    }
    return summary
  })

/** Replaces the older steps with the model's summary of them. */
export const summariseOlder = (
  cut: Cut,
  request: ModelRequest,
  { limits }: Admission,
  instructions: string | undefined
): Effect.Effect<History, ModelError, ModelAdapter> =>
  Effect.gen(function* () {
    const hasNews = cut.older.some((step) => step.kind !== "summary" && !cut.isTask(step))
    if (!hasNews) return clearOlder(cut)
    // Reasoning counts towards the limit of the reply too.
    const tokens = Math.min(cut.spare * ASKED_SUMMARY, limits.maxOutputTokens / 2)
    const words = Math.min(Math.max(Math.round((tokens * WORDS_PER_TOKEN) / 50) * 50, FEWEST_WORDS), MOST_WORDS)
    const brief = { words, instructions }

    // The last request's messages are all in the cache. The step after them stays, so it need not be sent and paid for.
    const steps = [...cut.older, ...cut.recent]
    const end = Math.max(
      cut.older.length,
      steps.findLastIndex(({ kind }) => kind === "reply")
    )
    const cached = { ...request, messages: messagesOf(steps.slice(0, end)) }
    const size = measureRequestContext(yield* ModelAdapter, cached).tokens + estimateTokens(instructions ?? "")
    const summary = yield* size + ASK_TOKENS < limits.inputLimit
      ? requestSummary(cached, brief)
      : inPortions(cut, request, brief)
    if (summary !== undefined) return replaceOlder(cut, asStep(summary, cut).messages)
    yield* Effect.logWarning("The model gave no usable summary, so old tool results were cleared instead.")
    return clearOlder(cut)
  })
