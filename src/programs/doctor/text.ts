import type { Finding, Loss, Report } from "./report.js"

export const formatCount = (number: number, noun: string): string =>
  `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`

const formatDollars = (amount: string): string => {
  const value = Math.abs(Number(amount))
  const digits = value >= 1 || value === 0 ? 2 : value >= 0.001 ? 4 : 6
  const shown = value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits })
  return `${amount.startsWith("-") ? "-" : ""}$${shown}`
}

/** Rounded down, so that a rate just short of a target does not read as the target. */
export const formatPercent = (share: number): string => `${Math.floor(share * 1000 + 1e-9) / 10}%`

export const formatLoss = ({ lostTokens, lostCost }: Loss): string =>
  `${formatCount(lostTokens, "token")}${lostCost === undefined ? "" : ` and ${formatDollars(lostCost)}`} lost`

/** Escapes control characters, and those that hide text or reverse its direction. */
export const escapeInvisible = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) =>
    character === "\n" ? "\\n" : `\\u${character.codePointAt(0)!.toString(16).padStart(4, "0")}`
  )

export const formatUndiagnosed = ({ undiagnosedRequests }: Report): string =>
  `${formatCount(undiagnosedRequests, "request")} could not be diagnosed: the provider holds the history.`

const formatSaving = (saved: string): string =>
  saved.startsWith("-")
    ? `Writing the cache added ${formatDollars(saved.slice(1))}.`
    : `The cache saved ${formatDollars(saved)}.`

export const formatSummary = (report: Report): ReadonlyArray<string> => {
  const { requests, conversations, inputTokens, hitRate, cost, estimatedRequests } = report
  const unpriced = cost?.unpricedRequests
    ? `, without ${formatCount(cost.unpricedRequests, "request")} of unknown price`
    : ""
  return [
    `${formatCount(requests, "request")} in ${formatCount(conversations, "conversation")}. ` +
      `${formatPercent(hitRate)} of ${formatCount(inputTokens, "input token")} came from the cache.`,
    ...(cost ? [`They cost ${formatDollars(cost.total)}${unpriced}. ${formatSaving(cost.saved)}`] : []),
    ...(estimatedRequests > 0
      ? [
          `Without usage in the log, the input of ${formatCount(estimatedRequests, "request")} is estimated and the output left out.`
        ]
      : []),
    ...(report.undiagnosedRequests > 0 ? [formatUndiagnosed(report)] : [])
  ]
}

export const formatSkipped = ({ skipped, skippedLines }: Report, shown: number): ReadonlyArray<string> => [
  ...skipped.slice(0, shown).map(({ line, reason }) => `Line ${line} was passed over. ${reason}`),
  ...(skippedLines > shown ? [`So were ${formatCount(skippedLines - shown, "more line")}.`] : [])
]

export const NO_MISSES = "No cache misses were found."

const SHOWN_PER_CAUSE = 3

const formatFinding = (finding: Finding): ReadonlyArray<string> => {
  const { line, message, before, after } = finding
  return [
    `  Line ${line}: ${message} (${formatLoss(finding)})`,
    ...(before === undefined ? [] : [`    before: "${before}"`, `    after:  "${after}"`])
  ]
}

/** One paragraph for each cause, with its costliest findings. */
export const formatCauses = ({ causes, findings }: Pick<Report, "causes" | "findings">): ReadonlyArray<string> =>
  causes.map((sum) => {
    const shown = findings.filter(({ cause }) => cause === sum.cause).slice(0, SHOWN_PER_CAUSE)
    const lines = [
      `${sum.cause}: ${formatCount(sum.requests, "request")}, ${formatLoss(sum)}`,
      ...shown.flatMap(formatFinding),
      ...(sum.requests > shown.length ? [`  And ${formatCount(sum.requests - shown.length, "more request")}.`] : []),
      ...shown.slice(0, 1).map(({ mend }) => `  Fix: ${mend}`)
    ]
    return lines.map(escapeInvisible).join("\n")
  })

/** The report as `heddle doctor` prints it. Control characters from the log are escaped. */
export const toText = (report: Report): string =>
  [formatSummary(report).join("\n"), ...(report.causes.length > 0 ? formatCauses(report) : [NO_MISSES])].join("\n\n")
