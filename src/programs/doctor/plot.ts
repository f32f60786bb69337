import * as Duration from "effect/Duration"
import { DAY_MILLIS } from "../../schema/internal/time.js"
import { formatCount } from "../shared/format.js"
import { type Markup, markup } from "./markup.js"
import type { Report } from "./report.js"
import type { OverTime, Sample, Tally } from "./timeline.js"

const [WIDTH, HEIGHT] = [920, 290]
const [LEFT, RIGHT, TOP, BOTTOM] = [52, 890, 18, 250]
const MAX_BAR_WIDTH = 56

/** From the bottom of a bar up. */
const SERIES = [
  ["read", "readTokens", "Read from the cache"],
  ["written", "writtenTokens", "Written to it"],
  ["uncached", "uncachedTokens", "Uncached"]
] as const

/** 1, 2 or 5 times a power of ten, so that about four steps cover `most`. */
const stepFor = (most: number): number => {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 4)))
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step * 5 >= most)!
}

const fixed = (number: number): string => number.toFixed(1)

interface Bar {
  /** Counted from 0. */
  readonly slot: number
  readonly name: string
  /** One for each of `SERIES`. */
  readonly tokens: ReadonlyArray<number>
  readonly findings: number
}

interface Chart {
  readonly caption: string
  readonly axis: string
  readonly bars: ReadonlyArray<Bar>
  /** The text under a slot, if it has any. */
  readonly tick: (slot: number) => string | undefined
}

const barOf = (tally: Tally, slot: number, name: string, divisor: number): Bar => ({
  slot,
  name,
  tokens: SERIES.map(([, field]) => tally[field] / divisor),
  findings: tally.findings
})

const byRequest = (samples: ReadonlyArray<Sample>): Chart => {
  const perBar = samples[0]?.requests ?? 1
  const every = Math.ceil(samples.length / 14)
  return {
    caption: `Input tokens per request${perBar > 1 ? `, as the mean of ${formatCount(perBar, "request")}` : ""}`,
    axis: "Line of the log",
    bars: samples.map((sample, slot) => barOf(sample, slot, `Line ${sample.line}`, sample.requests)),
    tick: (slot) => (slot % every === 0 ? `${samples[slot]!.line}` : undefined)
  }
}

const MINUTE_MILLIS = 60_000

const byTime = ({ periodMillis, periods }: OverTime): Chart => {
  const start = Date.parse(periods[0]!.at)
  const slotOf = (at: string): number => (Date.parse(at) - start) / periodMillis
  const slots = slotOf(periods.at(-1)!.at) + 1
  // These make round steps of nearly every period.
  const every = [1, 2, 6, 12, 24].find((count) => count * 9 >= slots) ?? 24
  const step = every * periodMillis
  // The part of an ISO time that tells the ticks apart.
  const [from, to] =
    step >= DAY_MILLIS ? [0, 10] : slots * periodMillis > DAY_MILLIS ? [5, 16] : [11, step < MINUTE_MILLIS ? 19 : 16]
  return {
    caption: `Input tokens in each ${Duration.format(periodMillis)}`,
    axis: `Time (UTC), from ${periods[0]!.at.slice(0, 10)}`,
    bars: periods.map((period) => {
      const name = `${period.at.slice(0, 19).replace("T", " ")}, ${formatCount(period.requests, "request")}`
      return barOf(period, slotOf(period.at), name, 1)
    }),
    tick: (slot) => {
      const time = start + slot * periodMillis
      return time % step === 0 ? new Date(time).toISOString().slice(from, to).replace("T", " ") : undefined
    }
  }
}

/** The input over time, or by request where the log has no times. */
export const plot = ({ timeline, overTime }: Report): Markup => {
  const { caption, axis, bars, tick } = overTime ? byTime(overTime) : byRequest(timeline)
  const most = Math.max(1, ...bars.map(({ tokens }) => tokens.reduce((sum, count) => sum + count)))
  const step = stepFor(most)
  const steps = Math.ceil(most / step)
  const slots = (bars.at(-1)?.slot ?? -1) + 1
  const slotWidth = (RIGHT - LEFT) / slots
  const width = Math.min(slotWidth * 0.8, MAX_BAR_WIDTH)
  const x = (slot: number): number => LEFT + slotWidth * (slot + 0.5)
  const y = (tokens: number): number => BOTTOM - (tokens / (steps * step)) * (BOTTOM - TOP)

  const grid = Array.from({ length: steps + 1 }, (_, at) => {
    const [level, label] = [fixed(y(at * step)), (at * step).toLocaleString("en-US", { notation: "compact" })]
    return markup`<line x1="${LEFT}" x2="${RIGHT}" y1="${level}" y2="${level}"/><text x="${LEFT - 8}" y="${level}" dy="4" text-anchor="end">${label}</text>`
  })
  const ticks = Array.from({ length: slots }, (_, slot) => {
    const label = tick(slot)
    return label && markup`<text x="${fixed(x(slot))}" y="${BOTTOM + 17}" text-anchor="middle">${label}</text>`
  })
  const shapes = bars.map(({ slot, name, tokens, findings }) => {
    let below = 0
    const segments = SERIES.map(([series], at) => {
      const [bottom, top] = [y(below), y((below += tokens[at]!))]
      return markup`<rect class="${series}" x="${fixed(x(slot) - width / 2)}" y="${fixed(top)}" width="${fixed(width)}" height="${fixed(bottom - top)}"/>`
    })
    const figures = SERIES.map(([series], at) => `${Math.round(tokens[at]!).toLocaleString("en-US")} ${series}`)
    const dot = markup`<circle class="miss" cx="${fixed(x(slot))}" cy="${fixed(y(below) - 8)}" r="${fixed(Math.max(2, Math.min(4, slotWidth / 3)))}"/>`
    return markup`<g><title>${name}: ${figures.join(", ")}</title>${segments}${findings > 0 && dot}</g>`
  })

  return markup`<figure><figcaption>${caption}</figcaption>
<div class="plot"><svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${caption}">${grid}${shapes}${ticks}<text x="${(RIGHT + LEFT) / 2}" y="${HEIGHT - 4}" text-anchor="middle">${axis}</text></svg></div>
<p class="legend">${SERIES.map(([name, , label]) => markup`<span class="${name}">${label}</span> `)}<span class="miss">A miss</span></p></figure>`
}
