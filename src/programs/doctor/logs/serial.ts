// Finds the callers that hold one conversation at a time, in a log that has neither prompts nor conversation ids.
import type { ParsedEntry } from "../entry.js"

/** Each conversation but the first starts with a step down. */
const MIN_GROWING_SHARE = 0.8

/** A turn repeats the last reply, less its reasoning. A batch that is sorted by length grows by less. */
const MIN_KEPT_OUTPUT = 0.25

const callerOf = ({ owner, conversation, outline: { blocks, model } }: ParsedEntry): string | undefined =>
  conversation === undefined && blocks.length === 0 ? JSON.stringify([owner, model]) : undefined

/**
 * Takes requests in order of time, and gives a function that names their conversation where it is plain. The prompts of
 * unrelated requests grow from one to the next half of the time, and those of one conversation nearly always.
 */
export const groupSerial = (entries: ReadonlyArray<ParsedEntry>): ((entry: ParsedEntry) => ParsedEntry) => {
  const callers = new Map<string, { leastNext: number; steps: number; growing: number }>()
  for (const entry of entries) {
    const caller = callerOf(entry)
    if (caller === undefined || entry.usage === undefined || entry.isRenewal) continue
    const { inputTokens, outputTokens } = entry.usage
    const leastNext = inputTokens + MIN_KEPT_OUTPUT * outputTokens
    const last = callers.get(caller)
    const steps = last ? last.steps + 1 : 0
    callers.set(caller, { leastNext, steps, growing: last ? last.growing + Number(inputTokens > last.leastNext) : 0 })
  }
  return (entry) => {
    const caller = callerOf(entry)
    const { steps = 0, growing = 0 } = callers.get(caller ?? "") ?? {}
    // A few steps may all grow by chance. Four do so in one log of 120.
    const isSerial = steps > 0 && growing >= Math.max(MIN_GROWING_SHARE * steps, steps / 2 + Math.sqrt(steps))
    return isSerial ? { ...entry, conversation: caller } : entry
  }
}
