import * as Cost from "../../schema/Cost.js"
import { add } from "../../schema/spend/decimal.js"
import * as Usage from "../../schema/Usage.js"
import type { Cause, Finding, Loss, Report, Sample } from "./report.js"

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

/** The sums of a log, in bounded memory. */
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
