import { firstOffset } from "../../schema/cache/rules.js"
import { escapeInvisible, formatDollars } from "../shared/format.js"
import { Markup, markup } from "./markup.js"
import { plot } from "./plot.js"
import type { Finding, Report, RootCause } from "./report.js"
import {
  figuresOf,
  formatExtent,
  formatFix,
  formatLine,
  formatSkipped,
  formatSummary,
  formatUnlisted,
  NO_MISSES
} from "./text.js"

const SHOWN_ROOT_CAUSES = 100
const SHOWN_SKIPPED = 20

const STYLE = new Markup(`
:root { color-scheme: light dark; --line: #8884; --quiet: color-mix(in srgb, CanvasText 68%, Canvas) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 66rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem } h2 { font-size: 1.15rem; margin: 2rem 0 .3rem } p { margin: .3rem 0 }
small, figcaption, .legend, dt { color: var(--quiet); font-weight: normal }
figure { margin: 1.5rem 0 } svg { width: 100% } svg line { stroke: var(--line) }
svg text { fill: var(--quiet); font-size: 12px } rect, circle { fill: var(--tone) }
.read { --tone: #1b8a78 } .written { --tone: #e8a33d } .uncached { --tone: #98a2b3 } .miss { --tone: #d23f4b }
.legend span { margin-right: 1.2rem; white-space: nowrap }
.legend span::before { content: ""; display: inline-block; width: .75em; height: .75em; margin-right: .4em; background: var(--tone) }
.legend .miss::before { border-radius: 50% }
.plot { overflow-x: auto } svg { min-width: 40rem }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(10rem, 1fr)); gap: .75rem; margin: 1rem 0 2rem }
.figures div { border: 1px solid var(--line); border-radius: .5rem; padding: .7rem 1rem }
.figures b { display: block; font-size: 1.7rem; line-height: 1.3 }
table { width: 100%; border-collapse: collapse; table-layout: fixed; margin-top: .5rem }
th, td { text-align: left; vertical-align: top; padding: .7rem 1rem .7rem 0; border-bottom: 1px solid var(--line) }
th { color: var(--quiet); font-weight: normal; padding-block: .3rem } td small { display: block }
th:nth-child(1) { width: 8rem } th:nth-child(2) { width: 7rem } th:nth-child(4) { width: 28% }
@media (max-width: 44rem) {
  thead { display: none } tr, td { display: block } td { border: 0; padding: .15rem 0 }
  tr { border-bottom: 1px solid var(--line); padding: .7rem 0 }
}
dl { display: grid; grid-template-columns: 3.5rem 1fr; margin: .2rem 0; align-items: baseline }
dd { margin: 0; font: 13px ui-monospace, monospace; white-space: pre-wrap } td, dd, p { overflow-wrap: anywhere }
mark { background: #d23f4b33; color: inherit }
`)

/** Highlights the text from where it first differs from `other`. */
const marked = (text: string, other: string): Markup => {
  const at = firstOffset(text, other) ?? text.length
  return markup`${escapeInvisible(text.slice(0, at))}<mark>${escapeInvisible(text.slice(at))}</mark>`
}

const example = (finding: Finding): Markup => {
  const { message, before, after = "" } = finding
  const change =
    before !== undefined &&
    markup`<dl><dt>before</dt><dd>${marked(before, after)}</dd><dt>after</dt><dd>${marked(after, before)}</dd></dl>`
  return markup`<p>${escapeInvisible(`${formatLine(finding)}: ${message}`)}</p>${change}`
}

const row = (root: RootCause): Markup => {
  const { lostCost, owner = "–", summary, cause } = root
  return markup`<tr><td><b>${lostCost === undefined ? "unknown" : formatDollars(lostCost)}</b><small>${formatExtent(root)}</small></td>
<td>${escapeInvisible(owner)}</td><td><b>${escapeInvisible(summary)}</b><small>${cause}</small>${example(root.example)}</td>
<td>${formatFix(root)}</td></tr>`
}

const paragraphs = (lines: ReadonlyArray<string>) => lines.map((line) => markup`<p>${line}</p>`)

const table = ({ rootCauses }: Report): Markup => {
  const more = rootCauses.length - SHOWN_ROOT_CAUSES
  return markup`<table><thead><tr><th>Lost</th><th>Owner</th><th>Cause and example</th><th>Fix</th></tr></thead>
<tbody>${rootCauses.slice(0, SHOWN_ROOT_CAUSES).map(row)}</tbody></table>${more > 0 && paragraphs([formatUnlisted(more)])}`
}

/** The report as one page, which runs no script and loads nothing. */
export const toHtml = (report: Report): string =>
  markup`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Prompt cache report</title><style>${STYLE}</style></head>
<body><h1>Prompt cache report</h1>
<div class="figures">${figuresOf(report).map(({ label, amount, note }) => markup`<div>${label}<b>${amount}</b><small>${note}</small></div>`)}</div>
<h2>Root causes</h2>${report.rootCauses.length === 0 ? paragraphs([NO_MISSES]) : table(report)}
<h2>Traffic</h2>${paragraphs(formatSummary(report))}
${plot(report)}
${paragraphs(formatSkipped(report, SHOWN_SKIPPED))}</body></html>
`.source
