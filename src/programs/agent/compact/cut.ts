// When to compact, and where. Sizes are estimates, since no provider has counted the history that comes out.
import { estimateRequest } from "../../../schema/context/estimate.js"
import type { Admission } from "../../../schema/ModelContext.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { History } from "../run/state.js"
import { shortenStep } from "./shorten.js"
import { messagesOf, type Step, stepsOf, tokensOf } from "./steps.js"

// Shares of the room that the task, the instructions and the tools leave.
/** A small window's `compactThreshold` comes so early that the cache would be lost every few steps. */
const DUE = 0.8
const RECENT = 0.12
const MOST_RECENT = 0.5
const LARGEST_STEP = 0.8
const EARLIER_PROMPTS = 0.1
/** Of the steps that may go. A smaller gain is not worth a cache miss. */
const LEAST_GAIN = 0.25

/** A history in two parts. */
export interface Cut {
  readonly older: ReadonlyArray<Step>
  /** These stay. */
  readonly recent: ReadonlyArray<Step>
  /** System messages and the current prompt stay too, wherever they are. */
  readonly isTask: (step: Step) => boolean
  /** The tokens that the window has for all other steps. */
  readonly room: number
  /** What `recent` leaves of that. */
  readonly spare: number
}

/** Gives `undefined` if the history is better left as it is for now. */
export const findCut = (request: ModelRequest, admission: Admission, keepSteps: number): Cut | undefined => {
  const steps = stepsOf(request.messages)
  const prompt = steps.findLast(({ kind }) => kind === "prompt")
  const isTask = (step: Step): boolean => step === prompt || step.kind === "system"
  const sizeOf = (steps: ReadonlyArray<Step>): number => tokensOf(steps.filter((step) => !isTask(step)))

  const { inputLimit } = admission.limits
  const [total, used] = [estimateRequest(request), sizeOf(steps)]
  const [fixed, scale] = [total - used, admission.tokens / total]
  const isOver = admission.decision === "overLimit"
  if (!isOver && used < DUE * (inputLimit / scale - fixed)) return undefined
  // An estimate that is far too low has missed something other than text, such as a document behind a URL.
  const room = Math.max(inputLimit / Math.max(scale, 1) - fixed, (inputLimit - fixed) / 4)
  if (room <= 0) return undefined

  let [start, size, replies] = [steps.length, 0, 0]
  // The model has not seen the newest results yet.
  const newest = steps.at(-1)?.kind === "reply" ? steps.at(-1) : undefined
  for (const step of steps.toReversed()) {
    size += sizeOf([step])
    const allowed = replies < keepSteps ? room * MOST_RECENT : Math.min(room, used) * RECENT
    if (step.kind === "summary" || (size > allowed && step !== newest && !isTask(step))) break
    if (step.kind === "reply") replies++
    start--
  }
  const older = steps.slice(0, start)
  const isHuge = newest !== undefined && sizeOf([newest]) > room * LARGEST_STEP
  if (!isOver && (isHuge || sizeOf(older) < used * LEAST_GAIN)) return undefined
  const recent = isHuge ? steps.slice(start).with(-1, shortenStep(newest, room * MOST_RECENT)) : steps.slice(start)
  return { older, recent, isTask, room, spare: room - sizeOf(recent) }
}

/**
 * Earlier prompts often hold the task, as when the current one is "Go on". The prompt that the steps after the cut
 * answer matters most, then the first of all, then the newest.
 */
const promptsToKeep = ({ older, recent, isTask, spare }: Cut): ReadonlySet<Step> => {
  const prompts = older.filter((step) => step.kind === "prompt")
  const answered = recent[0]?.kind === "reply" ? prompts.slice(-1) : []
  const kept = new Set<Step>()
  let left = spare * EARLIER_PROMPTS
  for (const step of new Set([...answered, ...prompts.slice(0, 1), ...prompts.toReversed()])) {
    if (isTask(step) || tokensOf([step]) > left) continue
    left -= tokensOf([step])
    kept.add(step)
  }
  return kept
}

/** The history with `summary` in place of the older steps. */
export const replaceOlder = (cut: Cut, summary: History): History => {
  const prompts = promptsToKeep(cut)
  const kept = cut.older.filter((step) => cut.isTask(step) || prompts.has(step))
  return [...messagesOf(kept), ...summary, ...messagesOf(cut.recent)]
}
