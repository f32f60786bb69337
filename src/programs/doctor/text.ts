import { isAbove, subtract } from "../../schema/spend/decimal.js"
import { escapeInvisible, formatCount, formatDollars, formatPercent } from "../shared/format.js"
import type { Place } from "./diagnosis.js"
import type { Report, RootCause } from "./report.js"

export const formatUndiagnosed = ({ undiagnosedRequests }: Report): string =>
  `${formatCount(undiagnosedRequests, "request")} could not be diagnosed: the provider holds the history.`

const formatSaving = (saved: string): string =>
  saved.startsWith("-")
    ? `Writing the cache added ${formatDollars(saved.slice(1))}.`
    : `The cache saved ${formatDollars(saved)}.`

/** An amount at the top of the report. */
export interface Figure {
  readonly label: string
  readonly amount: string
  readonly note: string
}

const formatShare = (part: string, whole: string): string => `${Math.round((100 * Number(part)) / Number(whole))}%`

const simulated = (label: string, cost: string, spent: string): Figure => {
  const saved = subtract(spent, cost)
  const change = saved.replace("-", "")
  const share = isAbove(change, "0") ? formatShare(change, spent) : "0%"
  const note =
    share === "0%" ? "about the same" : `${formatDollars(change)} ${change === saved ? "less" : "more"} (${share})`
  return { label, amount: formatDollars(cost), note: `simulated: ${note}` }
}

export const figuresOf = ({ cost, lostCost, autopilot, requests }: Report): ReadonlyArray<Figure> => {
  if (cost === undefined) return [{ label: "Spent", amount: "unknown", note: "no request has a price" }]
  const { total, unpricedRequests = 0 } = cost
  const unpriced = unpricedRequests > 0 ? `, without ${unpricedRequests.toLocaleString("en-US")} of unknown price` : ""
  const share = lostCost !== undefined && isAbove(total, "0") ? `, ${formatShare(lostCost, total)} of the spend` : ""
  return [
    {
      label: "Spent",
      amount: formatDollars(total),
      note: `on ${formatCount(requests - unpricedRequests, "request")}${unpriced}`
    },
    { label: "Lost", amount: lostCost ? formatDollars(lostCost) : "unknown", note: `to cache misses${share}` },
    ...(autopilot
      ? [
          simulated("With the autopilot", autopilot.cost, total),
          simulated("With keepWarm too", autopilot.keepWarmCost, total)
        ]
      : [])
  ]
}

/** The log's traffic, and what the log does not show. */
export const formatSummary = (report: Report): ReadonlyArray<string> => {
  const { requests, conversations, inputTokens, hitRate, cost, renewals, autopilot } = report
  const about = (count: number, sentence: (requests: string) => string): ReadonlyArray<string> =>
    count > 0 ? [sentence(formatCount(count, "request"))] : []
  const renewalCost = renewals.cost === undefined ? "" : `, for ${formatDollars(renewals.cost)}`
  return [
    `${formatCount(requests, "request")} in ${formatCount(conversations, "conversation")}. ` +
      `${formatPercent(hitRate)} of ${formatCount(inputTokens, "input token")} came from the cache.` +
      (cost ? ` ${formatSaving(cost.saved)}` : ""),
    ...about(
      renewals.requests,
      (some) => `${some} only kept the cache warm${renewalCost}. The hit rate leaves renewals out.`
    ),
    ...about(
      autopilot?.markedRequests ?? 0,
      (some) => `The autopilot would keep the caller's own cache points and lifetimes in ${some}.`
    ),
    ...about(
      report.estimatedRequests,
      (some) => `Without usage in the log, the input of ${some} is estimated and the output left out.`
    ),
    ...about(
      report.usageOnlyRequests,
      (some) =>
        `For ${some} the log has usage and no prompt. That shows pauses, changes of model and a lack of caching. ` +
        "It cannot show what changed in a prompt, or what conversations could have shared, so more may be lost."
    ),
    ...about(
      report.ungroupedRequests,
      (some) =>
        `For ${some} it names no conversation either, so a miss often looks like a new conversation${autopilot ? ", and keepWarm is not simulated" : ""}.`
    ),
    ...about(report.undiagnosedRequests, () => formatUndiagnosed(report))
  ]
}

export const formatLine = ({ file, line }: Place): string => `Line ${line}${file === undefined ? "" : ` of ${file}`}`

export const formatSkipped = ({ skipped, skippedLines }: Report, shown: number): ReadonlyArray<string> => [
  ...skipped.slice(0, shown).map((skip) => escapeInvisible(`${formatLine(skip)} was passed over. ${skip.reason}`)),
  ...(skippedLines > shown ? [`So were ${formatCount(skippedLines - shown, "more line")}.`] : [])
]

export const NO_MISSES = "No cache misses were found."

export const formatExtent = ({ requests, lostTokens }: RootCause): string =>
  `${formatCount(requests, "request")}, ${formatCount(lostTokens, "token")}`

export const formatFix = ({ fix, longerLifetime }: RootCause): string => {
  if (longerLifetime === undefined) return fix
  const { ttl, saved } = longerLifetime
  return isAbove(saved, "0")
    ? `${fix} A lifetime of ${ttl} would save about ${formatDollars(saved)}, after its dearer writes.`
    : `${fix} A lifetime of ${ttl} would not pay here, as its writes cost more.`
}

export const formatUnlisted = (count: number): string => `And ${formatCount(count, "smaller root cause")}.`

const formatRootCause = (root: RootCause): string => {
  const { cause, owner, summary, lostCost, example } = root
  const lost = lostCost === undefined ? "" : `${formatDollars(lostCost)} lost: `
  return [
    `${lost}${cause}${owner === undefined ? "" : `, owner ${owner}`} (${formatExtent(root)})`,
    `  ${summary}`,
    `  ${formatLine(example)}: ${example.message}`,
    ...(example.before === undefined ? [] : [`    before: "${example.before}"`, `    after:  "${example.after}"`]),
    `  Fix: ${formatFix(root)}`
  ]
    .map(escapeInvisible)
    .join("\n")
}

const SHOWN = 20

/** One paragraph for each of the costliest root causes among `causes`. */
export const formatCauses = ({ causes, rootCauses }: Pick<Report, "causes" | "rootCauses">): ReadonlyArray<string> => {
  const roots = rootCauses.filter((root) => causes.some(({ cause }) => cause === root.cause))
  return [
    ...roots.slice(0, SHOWN).map(formatRootCause),
    ...(roots.length > SHOWN ? [formatUnlisted(roots.length - SHOWN)] : [])
  ]
}

const formatFigures = (figures: ReadonlyArray<Figure>): string => {
  const widest = (field: keyof Figure): number => Math.max(...figures.map((figure) => figure[field].length))
  return figures
    .map(({ label, amount, note }) => `${label.padEnd(widest("label"))}  ${amount.padStart(widest("amount"))}  ${note}`)
    .join("\n")
}

/** The report as `heddle doctor` prints it. Control characters from the log are escaped. */
export const toText = (report: Report): string =>
  [
    formatFigures(figuresOf(report)),
    ...(report.causes.length > 0 ? formatCauses(report) : [NO_MISSES]),
    formatSummary(report).join("\n")
  ].join("\n\n")
