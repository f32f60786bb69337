import * as Cost from "../../schema/Cost.js"
import { add } from "../../schema/spend/decimal.js"
import * as Usage from "../../schema/Usage.js"

/** Why a request missed. `unexplained` needs real usage: the provider missed where the log shows no reason. */
export type Cause =
  | "modelChanged"
  | "toolsChanged"
  | "systemChanged"
  | "messagesChanged"
  | "settingsChanged"
  | "cacheKeyChanged"
  | "expired"
  | "belowMinimum"
  | "noCachePoint"
  | "lookBackExceeded"
  | "unexplained"

/** What a miss, or all the misses of one cause, cost. */
export interface Loss {
  readonly cause: Cause
  /** Input that could have been read from the cache, and was not. */
  readonly lostTokens: number
  /** What that added to the bill, in US dollars. Absent when the model has no price. */
  readonly lostCost?: string | undefined
}

/** One request that missed the cache. */
export interface Finding extends Loss {
  /** Counted from 1. */
  readonly line: number
  /** The request whose prompt this one repeats. */
  readonly earlierLine?: number | undefined
  /** The first block or setting that differs, or the block after which a point is lacking. */
  readonly path?: string | undefined
  /** The first character that differs, from 0, in the block's text. */
  readonly offset?: number | undefined
  /** A few characters around it, where the log holds text. */
  readonly before?: string | undefined
  readonly after?: string | undefined
  readonly message: string
  /** How to fix it. */
  readonly mend: string
}

/** The input of one request, or of several in a row. */
export interface Sample {
  /** Of the first of them. */
  readonly line: number
  readonly requests: number
  readonly readTokens: number
  readonly writtenTokens: number
  readonly uncachedTokens: number
}

/** What a log shows of the prompt cache. */
export interface Report {
  /** The costliest first, and at most 10,000. */
  readonly findings: ReadonlyArray<Finding>
  /** The sums over all misses, the costliest first. */
  readonly causes: ReadonlyArray<Loss & { readonly requests: number }>
  readonly requests: number
  /** Those without real usage, whose tokens are estimates and whose output is not known. */
  readonly estimatedRequests: number
  /** Those whose history the provider stores, so that the log does not show their prompt. */
  readonly undiagnosedRequests: number
  readonly conversations: number
  readonly inputTokens: number
  readonly cacheReadTokens: number
  readonly cacheWriteTokens: number
  /** The share of all input that was read from the cache, from 0 to 1. */
  readonly hitRate: number
  /** Absent when no request had a price. */
  readonly cost?: Cost.Cost | undefined
  /** One for each request. In a log of more than 400, neighbours are summed. */
  readonly timeline: ReadonlyArray<Sample>
  /** The first 100 lines that were of no use. */
  readonly skipped: ReadonlyArray<{ readonly line: number; readonly reason: string }>
  readonly skippedLines: number
}

const MAX_FINDINGS = 10_000
const MAX_SAMPLES = 400
const MAX_SKIPPED = 100

const costlierFirst = (a: Loss, b: Loss): number =>
  Number(b.lostCost ?? 0) - Number(a.lostCost ?? 0) || b.lostTokens - a.lostTokens

const ranked = (findings: ReadonlyArray<Finding>): Array<Finding> =>
  findings.toSorted((a, b) => costlierFirst(a, b) || a.line - b.line).slice(0, MAX_FINDINGS)

const join = (a: Sample, b: Sample | undefined): Sample =>
  b === undefined
    ? a
    : {
        line: a.line,
        requests: a.requests + b.requests,
        readTokens: a.readTokens + b.readTokens,
        writtenTokens: a.writtenTokens + b.writtenTokens,
        uncachedTokens: a.uncachedTokens + b.uncachedTokens
      }

/** Accumulates a report in bounded memory. */
export class ReportBuilder {
  conversations = 0
  estimatedRequests = 0
  undiagnosedRequests = 0
  #usage = Usage.zero
  #cost: Cost.Cost | undefined
  #unpriced = 0
  #findings: Array<Finding> = []
  #timeline: Array<Sample> = []
  #perSample = 1
  #skippedLines = 0
  readonly #skipped: Array<Report["skipped"][number]> = []
  readonly #causes = new Map<Cause, Report["causes"][number]>()

  skip(line: number, reason: string): void {
    if (++this.#skippedLines <= MAX_SKIPPED) this.#skipped.push({ line, reason })
  }

  addRequest(line: number, usage: Usage.Usage, cost: Cost.Cost | undefined): void {
    this.#usage = Usage.add(this.#usage, { ...usage, requests: 1 })
    if (cost === undefined) this.#unpriced++
    else this.#cost = Cost.sum(this.#cost ? [this.#cost, cost] : [cost])

    const { inputTokens, cacheReadTokens: readTokens, cacheWriteTokens: writtenTokens } = usage
    const uncachedTokens = Math.max(0, inputTokens - readTokens - writtenTokens)
    const sample = { line, requests: 1, readTokens, writtenTokens, uncachedTokens }
    const hasRoom = (this.#timeline.at(-1)?.requests ?? Infinity) < this.#perSample
    this.#timeline.push(hasRoom ? join(this.#timeline.pop()!, sample) : sample)
    if (this.#timeline.length <= MAX_SAMPLES) return
    this.#perSample *= 2
    this.#timeline = this.#timeline.flatMap((first, at, all) => (at % 2 === 0 ? [join(first, all[at + 1])] : []))
  }

  addFinding(finding: Finding): void {
    if (this.#findings.push(finding) >= 2 * MAX_FINDINGS) this.#findings = ranked(this.#findings)
    const { cause } = finding
    const { requests = 0, lostTokens = 0, lostCost } = this.#causes.get(cause) ?? {}
    this.#causes.set(cause, {
      cause,
      requests: requests + 1,
      lostTokens: lostTokens + finding.lostTokens,
      lostCost: finding.lostCost === undefined ? lostCost : add(lostCost ?? "0", finding.lostCost)
    })
  }

  build(): Report {
    const { requests, inputTokens, cacheReadTokens, cacheWriteTokens } = this.#usage
    return {
      findings: ranked(this.#findings),
      causes: [...this.#causes.values()].sort(costlierFirst),
      requests,
      estimatedRequests: this.estimatedRequests,
      undiagnosedRequests: this.undiagnosedRequests,
      conversations: this.conversations,
      inputTokens,
      cacheReadTokens,
      cacheWriteTokens,
      hitRate: inputTokens === 0 ? 0 : cacheReadTokens / inputTokens,
      cost: this.#cost && { ...this.#cost, ...(this.#unpriced > 0 && { unpricedRequests: this.#unpriced }) },
      timeline: this.#timeline,
      skipped: this.#skipped,
      skippedLines: this.#skippedLines
    }
  }
}
