import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { AssertionError } from "node:assert"
import { SetupError } from "../../schema/ModelError.js"
import { Dollars, isAbove, toDecimal } from "../../schema/spend/decimal.js"
import { formatCount, formatPercent } from "../shared/format.js"
import { analyzeLog } from "./analyze.js"
import { readEntries, readLogs } from "./logs/readLogs.js"
import { findSources } from "./logs/sources.js"
import type { Report } from "./report.js"
import { formatCauses, formatSkipped, formatUndiagnosed } from "./text.js"

export { toHtml } from "./html.js"
export type { Cause, Finding, Report, RootCause } from "./report.js"
export { toText } from "./text.js"

/** One request of a log. An audit record is one too. */
export interface Entry {
  readonly url: string
  /** As it was sent: an object, or JSON text. */
  readonly body?: object | string | undefined
  /** When it was sent, as an ISO time. Without it, nothing expires. */
  readonly at?: string | undefined
  /** A `Usage`, or the provider's own `usage` object. */
  readonly usage?: object | undefined
}

/** Says why requests missed the prompt cache. They are counted as lines, from 1. It fails if none is of use. */
export const diagnose = <E = never, R = never>(
  log: Iterable<Entry> | Stream.Stream<Entry, E, R>
): Effect.Effect<Report, SetupError | E, R> =>
  typeof log === "string"
    ? Effect.fail(new SetupError({ message: "diagnose takes entries. For a path, use diagnoseFile." }))
    : analyzeLog(readEntries(Stream.StreamTypeId in log ? log : Stream.fromIterable(log)))

/**
 * `diagnose` for files, folders, or `-` for standard input. Beside entries and audit records, one to a line, it reads
 * HAR files, LiteLLM's logs, OpenTelemetry spans and Claude Code's transcripts. A broken line is listed in `skipped`, and
 * the rest is still read.
 */
export const diagnoseFile = (path: string | ReadonlyArray<string>): Effect.Effect<Report, SetupError> => {
  const paths = typeof path === "string" ? [path] : path
  return Effect.flatMap(
    findSources(paths, () => process.stdin),
    (sources) => analyzeLog(readLogs(paths, sources))
  )
}

const fail = (claim: string, report: Report, causes = report.causes): never => {
  const message = [claim, ...formatCauses({ ...report, causes })].join("\n\n")
  throw new AssertionError({ message, stackStartFn: fail })
}

/** A skipped line could hold the miss that the test looks for. */
const assertNothingSkipped = (report: Report): void => {
  if (report.skippedLines > 0) fail(["The log was not read whole.", ...formatSkipped(report, 3)].join("\n"), report, [])
}

/** Throws if the model, the tools, the system prompt, the history, a setting or the cache key changed and cost a read. */
export const assertStablePrefix = (report: Report): void => {
  assertNothingSkipped(report)
  if (report.undiagnosedRequests > 0) fail(formatUndiagnosed(report), report, [])
  const changes = report.causes.filter(({ cause }) => cause.endsWith("Changed"))
  if (changes.length > 0) fail("The prefix did not stay stable.", report, changes)
}

/** Throws unless at least this share of all input, from 0 to 1, was read from the cache. */
export const assertHitRate = (report: Report, atLeast: number): void => {
  if (!(atLeast >= 0 && atLeast <= 1)) throw new RangeError("The hit rate must be from 0 to 1, such as 0.9.")
  assertNothingSkipped(report)
  if (report.hitRate < atLeast)
    fail(`The hit rate is ${formatPercent(report.hitRate)}, below ${formatPercent(atLeast)}.`, report)
}

/** Throws unless all requests have a price, and together cost at most this many US dollars. */
export const assertCost = (report: Report, atMost: number | string): void => {
  if (!Schema.is(Dollars)(atMost)) throw new RangeError('The cost must be in US dollars, such as 0.25 or "0.25".')
  const limit = toDecimal(atMost)
  assertNothingSkipped(report)
  const { cost, requests } = report
  const unpriced = cost === undefined ? requests : (cost.unpricedRequests ?? 0)
  if (unpriced > 0) fail(`The cost is not known: ${formatCount(unpriced, "request")} had no price.`, report, [])
  if (isAbove(cost!.total, limit)) fail(`The cost is $${cost!.total}, above $${limit}.`, report)
}
