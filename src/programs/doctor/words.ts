// The wording that the terminal and the page share.
import type { Loss, Report } from "./report.js"

export const count = (number: number, noun: string): string =>
  `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`

export const dollars = (amount: string): string => {
  const value = Math.abs(Number(amount))
  const digits = value >= 1 || value === 0 ? 2 : value >= 0.001 ? 4 : 6
  const shown = value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits })
  return `${amount.startsWith("-") ? "-" : ""}$${shown}`
}

/** Rounded down, so that a rate just short of a target does not read as the target. */
export const percent = (share: number): string => `${Math.floor(share * 1000 + 1e-9) / 10}%`

export const lossOf = ({ lostTokens, lostCost }: Loss): string =>
  `${count(lostTokens, "token")}${lostCost === undefined ? "" : ` and ${dollars(lostCost)}`} lost`

/** Spells out what a terminal would obey, and what would hide text or turn it round. */
export const visible = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.codePointAt(0)!.toString(16).padStart(4, "0")}`
  )

export const undiagnosedOf = ({ undiagnosedRequests }: Report): string =>
  `${count(undiagnosedRequests, "request")} could not be diagnosed: the provider holds the history.`

const savingOf = (saved: string): string =>
  saved.startsWith("-") ? `Writing the cache added ${dollars(saved.slice(1))}.` : `The cache saved ${dollars(saved)}.`

export const summaryOf = (report: Report): ReadonlyArray<string> => {
  const { requests, conversations, inputTokens, hitRate, cost, estimatedRequests } = report
  const unpriced = cost?.unpricedRequests ? `, without ${count(cost.unpricedRequests, "request")} of unknown price` : ""
  return [
    `${count(requests, "request")} in ${count(conversations, "conversation")}. ` +
      `${percent(hitRate)} of ${count(inputTokens, "input token")} came from the cache.`,
    ...(cost ? [`They cost ${dollars(cost.total)}${unpriced}. ${savingOf(cost.saved)}`] : []),
    ...(estimatedRequests > 0
      ? [
          `Without usage in the log, the input of ${count(estimatedRequests, "request")} is estimated and the output left out.`
        ]
      : []),
    ...(report.undiagnosedRequests > 0 ? [undiagnosedOf(report)] : [])
  ]
}

export const skippedOf = ({ skipped, skippedLines }: Report, shown: number): ReadonlyArray<string> => [
  ...skipped.slice(0, shown).map(({ line, reason }) => `Line ${line} was passed over. ${reason}`),
  ...(skippedLines > shown ? [`So were ${count(skippedLines - shown, "more line")}.`] : [])
]

export const HEALTHY = "No cache misses were found."
