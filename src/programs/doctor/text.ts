import type { Finding, Report } from "./report.js"
import { escapeInvisible, formatCount, formatLoss, formatSummary, NO_MISSES } from "./words.js"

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
      ...shown.slice(0, 1).map(({ mend }) => `  Mend: ${mend}`)
    ]
    return lines.map(escapeInvisible).join("\n")
  })

/** The report as `heddle doctor` prints it. Control characters from the log are spelled out. */
export const toText = (report: Report): string =>
  [formatSummary(report).join("\n"), ...(report.causes.length > 0 ? formatCauses(report) : [NO_MISSES])].join("\n\n")
