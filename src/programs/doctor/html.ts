import { firstOffset } from "../../schema/cache/rules.js"
import type { Finding, Report, Sample } from "./report.js"
import { escapeInvisible, formatCount, formatLoss, formatSkipped, formatSummary, NO_MISSES } from "./text.js"

/** HTML that is safe to put in a page as it is. */
class Markup {
  constructor(readonly source: string) {}
}

type Content = Markup | string | number | false | undefined | ReadonlyArray<Content>

const render = (content: Content): string => {
  if (content instanceof Markup) return content.source
  if (typeof content === "object") return content.map(render).join("")
  if (content === undefined || content === false) return ""
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}

/** Escapes every value except other markup, so no text from a log reaches the page unescaped. */
const markup = (strings: TemplateStringsArray, ...values: ReadonlyArray<Content>): Markup =>
  new Markup(strings.map((string, at) => string + render(values[at])).join(""))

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

const plot = ({ timeline, findings }: Report): Markup => {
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

const SHOWN_PER_CAUSE = 20

const STYLE = new Markup(`
:root { color-scheme: light dark; --line: #8884; --quiet: color-mix(in srgb, CanvasText 68%, Canvas) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem } h2 { font-size: 1.15rem; margin: 0 } p { margin: .3rem 0 }
small, figcaption, .legend, dt { color: var(--quiet); font-weight: normal }
figure { margin: 1.5rem 0 } svg { width: 100% } svg line { stroke: var(--line) }
svg text { fill: var(--quiet); font-size: 12px } rect, circle { fill: var(--tone) }
.read { --tone: #1b8a78 } .written { --tone: #e8a33d } .uncached { --tone: #98a2b3 } .miss { --tone: #d23f4b }
.legend span { margin-right: 1.2rem; white-space: nowrap }
.legend span::before { content: ""; display: inline-block; width: .75em; height: .75em; margin-right: .4em; background: var(--tone) }
.legend .miss::before { border-radius: 50% }
section { border-top: 1px solid var(--line); padding: 1rem 0 } ul { padding-left: 1.2rem } li { margin: .5rem 0 }
dl { display: grid; grid-template-columns: 3.5rem 1fr; margin: .2rem 0; align-items: baseline }
dd { margin: 0; font: 13px ui-monospace, monospace; white-space: pre-wrap } li, dd { overflow-wrap: anywhere }
mark { background: #d23f4b33; color: inherit }
`)

/** Highlights the text from where it first differs from `other`. */
const marked = (text: string, other: string): Markup => {
  const at = firstOffset(text, other) ?? text.length
  return markup`${escapeInvisible(text.slice(0, at))}<mark>${escapeInvisible(text.slice(at))}</mark>`
}

const item = (finding: Finding): Markup => {
  const { line, message, before, after = "" } = finding
  const change =
    before !== undefined &&
    markup`<dl><dt>before</dt><dd>${marked(before, after)}</dd><dt>after</dt><dd>${marked(after, before)}</dd></dl>`
  return markup`<li><b>Line ${line}:</b> ${escapeInvisible(message)} <small>${formatLoss(finding)}</small>${change}</li>`
}

const section = (sum: Report["causes"][number], { findings }: Report): Markup => {
  const shown = findings.filter(({ cause }) => cause === sum.cause).slice(0, SHOWN_PER_CAUSE)
  const more = sum.requests - shown.length
  return markup`<section><h2>${sum.cause} <small>${formatCount(sum.requests, "request")}, ${formatLoss(sum)}</small></h2>
<p>${shown[0]?.mend}</p><ul>${shown.map(item)}</ul>${more > 0 && markup`<p>And ${formatCount(more, "more request")}.</p>`}</section>`
}

const paragraphs = (lines: ReadonlyArray<string>) => lines.map((line) => markup`<p>${escapeInvisible(line)}</p>`)

/** The report as one page, which runs no script and loads nothing. */
export const toHtml = (report: Report): string =>
  markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Prompt cache report</title><style>${STYLE}</style></head>
<body><h1>Prompt cache report</h1>${paragraphs(formatSummary(report))}
${plot(report)}
${report.causes.length === 0 ? markup`<section>${paragraphs([NO_MISSES])}</section>` : report.causes.map((sum) => section(sum, report))}
${report.skippedLines > 0 && markup`<section>${paragraphs(formatSkipped(report, SHOWN_PER_CAUSE))}</section>`}</body></html>
`.source
