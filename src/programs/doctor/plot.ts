import { type Markup, markup } from "./markup.js"
import type { Report, Sample } from "./report.js"
import { formatCount } from "./words.js"

const [WIDTH, HEIGHT] = [920, 290]
const [LEFT, TOP, BOTTOM] = [52, 18, 250]
const MAX_BAR_WIDTH = 56

/** From the bottom of a bar up. */
const SERIES = [
  ["read", "readTokens", "Read from the cache"],
  ["written", "writtenTokens", "Written to it"],
  ["uncached", "uncachedTokens", "Uncached"]
] as const

const meanOf = (sample: Sample, field: (typeof SERIES)[number][1]): number => sample[field] / sample.requests
const heightOf = (sample: Sample): number => SERIES.reduce((sum, [, field]) => sum + meanOf(sample, field), 0)

/** 1, 2 or 5 times a power of ten, so that about four steps cover `most`. */
const stepFor = (most: number): number => {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / 4)))
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step * 5 >= most)!
}

const fixed = (number: number): string => number.toFixed(1)

export const plot = ({ timeline, findings }: Report): Markup => {
  const most = Math.max(1, ...timeline.map(heightOf))
  const step = stepFor(most)
  const steps = Math.ceil(most / step)
  const y = (tokens: number): number => BOTTOM - (tokens / (steps * step)) * (BOTTOM - TOP)
  const slot = (WIDTH - LEFT) / timeline.length
  const width = Math.min(slot * 0.8, MAX_BAR_WIDTH)
  const labelEvery = Math.ceil(timeline.length / 14)
  const missed = new Set(findings.map((finding) => timeline.findLastIndex(({ line }) => line <= finding.line)))

  const grid = Array.from({ length: steps + 1 }, (_, at) => {
    const [level, label] = [fixed(y(at * step)), (at * step).toLocaleString("en-US", { notation: "compact" })]
    return markup`<line x1="${LEFT}" x2="${WIDTH}" y1="${level}" y2="${level}"/><text x="${LEFT - 8}" y="${level}" dy="4" text-anchor="end">${label}</text>`
  })
  const bars = timeline.map((sample, at) => {
    const middle = LEFT + slot * (at + 0.5)
    let below = 0
    const segments = SERIES.map(([name, field]) => {
      const [bottom, top] = [y(below), y((below += meanOf(sample, field)))]
      return markup`<rect class="${name}" x="${fixed(middle - width / 2)}" y="${fixed(top)}" width="${fixed(width)}" height="${fixed(bottom - top)}"/>`
    })
    const figures = SERIES.map(
      ([name, field]) => `${Math.round(meanOf(sample, field)).toLocaleString("en-US")} ${name}`
    )
    const dot = markup`<circle class="miss" cx="${fixed(middle)}" cy="${fixed(y(below) - 8)}" r="${fixed(Math.max(2, Math.min(4, slot / 2)))}"/>`
    const label = markup`<text x="${fixed(middle)}" y="${BOTTOM + 17}" text-anchor="middle">${sample.line}</text>`
    return markup`<g><title>Line ${sample.line}: ${figures.join(", ")}</title>${segments}${missed.has(at) && dot}</g>${at % labelEvery === 0 && label}`
  })

  const perBar = timeline[0]?.requests ?? 1
  const caption = `Input tokens per request${perBar > 1 ? `, as the mean of ${formatCount(perBar, "request")}` : ""}`
  return markup`<figure><figcaption>${caption}</figcaption>
<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${caption}">${grid}${bars}<text x="${(WIDTH + LEFT) / 2}" y="${HEIGHT - 4}" text-anchor="middle">Line of the log</text></svg>
<p class="legend">${SERIES.map(([name, , label]) => markup`<span class="${name}">${label}</span>`)}<span class="miss">A finding</span></p></figure>`
}
