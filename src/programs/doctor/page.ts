import { firstOffset } from "../../schema/cache/difference.js"
import { Markup, markup } from "./markup.js"
import { plot } from "./plot.js"
import type { Finding, Report } from "./report.js"
import { escapeInvisible, formatCount, formatLoss, formatSkipped, formatSummary, NO_MISSES } from "./words.js"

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

/** Marks the text from where it parts from the other. */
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
