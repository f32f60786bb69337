import { DAY_MILLIS } from "../../schema/internal/time.js"
import type { Usage } from "../../schema/Usage.js"

/** The input of some requests. */
export interface Tally {
  readonly requests: number
  readonly readTokens: number
  readonly writtenTokens: number
  readonly uncachedTokens: number
  readonly findings: number
}

/** One request, or several in a row. */
export interface Sample extends Tally {
  /** Of the first of them. */
  readonly line: number
}

/** The requests of one stretch of time. */
export interface Period extends Tally {
  /** Its start, as an ISO time. */
  readonly at: string
}

export interface OverTime {
  readonly periodMillis: number
  /** In order. Those without requests are left out. */
  readonly periods: ReadonlyArray<Period>
}

/** Where a request stands in the log. */
export interface Position {
  /** Counted from 0, over all files. */
  readonly index: number
  readonly at: number | undefined
}

const MAX_SAMPLES = 400
const MAX_PERIODS = 120

/** Each divides the next, so periods merge whole. Past a day they double. */
const PERIODS = [
  ...[1, 5, 10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 43_200].map((seconds) => seconds * 1000),
  DAY_MILLIS
]

const NOTHING: Tally = { requests: 0, readTokens: 0, writtenTokens: 0, uncachedTokens: 0, findings: 0 }

const join = <A extends Tally>(a: A, b: Tally = NOTHING): A => ({
  ...a,
  requests: a.requests + b.requests,
  readTokens: a.readTokens + b.readTokens,
  writtenTokens: a.writtenTokens + b.writtenTokens,
  uncachedTokens: a.uncachedTokens + b.uncachedTokens,
  findings: a.findings + b.findings
})

/** Sums a log by request and by time, ever more coarsely as it grows. Times may come in any order. */
export class Timeline {
  samples: Array<Sample> = []
  #perSample = 1
  #requests = 0
  #timed = 0
  #periods = new Map<number, Tally>()
  #periodMillis = PERIODS[0]!
  #first = Infinity
  #last = -Infinity

  addRequest(line: number, at: number | undefined, usage: Usage): Position {
    const { inputTokens, cacheReadTokens: readTokens, cacheWriteTokens: writtenTokens } = usage
    const uncachedTokens = Math.max(0, inputTokens - readTokens - writtenTokens)
    const position = { index: this.#requests++, at }
    if (position.index % this.#perSample === 0) this.samples.push({ line, ...NOTHING })
    this.#add(position, { requests: 1, readTokens, writtenTokens, uncachedTokens, findings: 0 })
    if (this.samples.length > MAX_SAMPLES) {
      this.#perSample *= 2
      this.samples = this.samples.flatMap((first, at, all) => (at % 2 === 0 ? [join(first, all[at + 1])] : []))
    }
    if (at !== undefined) this.#cover(at)
    return position
  }

  addFinding(position: Position): void {
    this.#add(position, { ...NOTHING, findings: 1 })
  }

  /** Absent if most requests have no time, or all fall within one second. */
  overTime(): OverTime | undefined {
    if (2 * this.#timed <= this.#requests || this.#periods.size < 2) return undefined
    const periods = [...this.#periods]
      .sort(([a], [b]) => a - b)
      .map(([start, tally]) => ({ at: new Date(start).toISOString(), ...tally }))
    return { periodMillis: this.#periodMillis, periods }
  }

  #add({ index, at }: Position, tally: Tally): void {
    const sample = Math.floor(index / this.#perSample)
    this.samples[sample] = join(this.samples[sample]!, tally)
    if (at !== undefined) this.#addAt(at, tally)
  }

  #addAt(at: number, tally: Tally): void {
    const start = Math.floor(at / this.#periodMillis) * this.#periodMillis
    this.#periods.set(start, join(tally, this.#periods.get(start)))
  }

  #cover(at: number): void {
    this.#timed++
    this.#first = Math.min(this.#first, at)
    this.#last = Math.max(this.#last, at)
    while (this.#last - this.#first >= MAX_PERIODS * this.#periodMillis) {
      const finer = this.#periods
      this.#periodMillis = PERIODS.find((millis) => millis > this.#periodMillis) ?? 2 * this.#periodMillis
      this.#periods = new Map()
      for (const [start, tally] of finer) this.#addAt(start, tally)
    }
  }
}
