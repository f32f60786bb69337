import * as Message from "../../../schema/Message.js"
import type { History } from "../run/state.js"
import { type Cut, replaceOlder } from "./cut.js"
import { clearStep, shortenStep } from "./shorten.js"
import { isSummary, messagesOf, type Step, summaryPart, tokensOf } from "./steps.js"

// Shares of the spare room.
const [LEAST_CLEARED, MOST_CLEARED] = [0.12, 0.35]
const EARLIER_SUMMARY = 0.4

const REMOVED = "[Earlier steps of this conversation were removed here to save space.]"

/**
 * The tokens that cleared steps may take. The cache misses them after each compaction, so they get less when steps are
 * large and compactions frequent: a hundredth of the room for each step that fits in it.
 */
const budgetOf = ({ older, recent, spare }: Cut): number => {
  const newest = [...older, ...recent].filter(({ kind }) => kind === "reply").slice(-5)
  const stepsThatFit = (spare * newest.length) / Math.max(tokensOf(newest), 1)
  return Math.max(spare, 0) * Math.min(Math.max(stepsThatFit / 100, LEAST_CLEARED), MOST_CLEARED)
}

/** Clears the older steps. What is left of them adds up too, so in the end the oldest are removed. */
export const clearOlder = (cut: Cut): History => {
  const { isTask, recent, spare } = cut
  const cleared = cut.older.map((step) => (step.kind === "reply" ? clearStep(step) : step))
  const sizeOf = (steps: ReadonlyArray<Step>): number => tokensOf(steps.filter((step) => !isTask(step)))
  const budget = budgetOf(cut)
  if (sizeOf(cleared) <= budget) return messagesOf([...cleared, ...recent])

  // Half of the budget is left free, so that the next compactions only have to clear.
  let size = 0
  const start = cleared.findLastIndex((step) => step.kind === "summary" || (size += sizeOf([step])) > budget / 2) + 1
  const older = cleared.slice(0, start)
  // A summary that was made earlier is worth more than the steps around it.
  const summary = older.findLast(({ kind }) => kind === "summary")
  const earlier = (summary ? shortenStep(summary, spare * EARLIER_SUMMARY).messages : [])
    .filter(isSummary)
    .flatMap(({ parts }) => parts.filter((part) => part.type !== "text" || part.text !== REMOVED))
  return replaceOlder({ ...cut, older, recent: [...cleared.slice(start), ...recent] }, [
    Message.user(...earlier, summaryPart(REMOVED))
  ])
}
