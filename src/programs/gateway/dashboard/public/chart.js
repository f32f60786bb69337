// Spend by day, with the cache's saving on top: the whole bar is what the day would have cost without the cache.
// Lengths are percentages, so it fits any width without being measured.
import { h } from "./dom.js"
import { date, day, money, plural, roundMoney } from "./format.js"
import { addDays, daysBetween } from "./route.js"
import { redraw } from "./store.js"
import { cost, savingOf, spentIn } from "./widgets.js"

/** @import { SpendRow } from "../replies.js" */

const MOST_DATE_LABELS = 6
const WIDEST_BAR = 7

/** The day that is pointed at. @type {string | undefined} */
let cursor
let showsSaving = true

/** Round amounts, from no lower than `low` to no lower than `high`. @param {number} low @param {number} high */
const ticksFor = (low, high) => {
  const rough = (high - low || 1) / 5
  const power = 10 ** Math.floor(Math.log10(rough))
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10)
  const [first, last] = [Math.ceil(low / step), Math.max(1, Math.ceil(high / step))]
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step)
}

/** @param {SpendRow} row */
const amountsOf = (row) => ({ spent: Number(row.cost ?? 0), saved: showsSaving ? Number(row.saved) : 0 })

/** @param {string} at @param {SpendRow | undefined} row */
const describe = (at, row) =>
  row === undefined
    ? `${date(at)}: no requests`
    : `${date(at)}: spent ${money(row.cost)}, saved ${money(savingOf(row))}, ${plural(row.requests, "request")}`

/** @param {string} at @param {SpendRow | undefined} row @param {number} x */
const tooltip = (at, row, x) =>
  h(
    "div.tooltip",
    { style: x < 50 ? `left: ${x}%` : `right: ${100 - x}%`, "aria-hidden": true },
    h("strong", date(at)),
    row && h("p", h("span.swatch.spent"), "Spent", spentIn(row)),
    row && h("p", h("span.swatch.saved"), "Saved", cost(savingOf(row))),
    h("p.muted", plural(row?.requests ?? 0, "request"))
  )

const legend = () => {
  const onchange = () => ((showsSaving = !showsSaving), redraw())
  return h(
    "div.legend",
    h("span", h("span.swatch.spent"), "Spent"),
    h("label", h("input", { type: "checkbox", checked: showsSaving, onchange }), "Saved by the cache")
  )
}

/** @param {ReadonlyArray<SpendRow>} allRows @param {import("./route.js").Days} days */
export const chart = (allRows, { from, to }) => {
  const rows = allRows.filter(({ day = "" }) => day >= from && day <= to)
  const length = daysBetween(from, to) + 1
  const amounts = rows.map(amountsOf)
  const bottom = Math.min(0, ...amounts.map(({ saved }) => saved))
  const ticks = ticksFor(bottom, Math.max(0, ...amounts.map(({ spent, saved }) => spent + Math.max(0, saved))))
  const top = Math.max(...ticks)
  const slot = 100 / length
  const width = Math.min(slot * 0.68, WIDEST_BAR)
  const x = (/** @type {string} */ at) => (daysBetween(from, at) + 0.5) * slot
  const y = (/** @type {number} */ amount) => (100 * (top - amount)) / (top - bottom)

  /** @param {SpendRow} row */
  const bars = (row) => {
    const { spent, saved } = amountsOf(row)
    /** @param {string} kind @param {number} low @param {number} high */
    const rect = (kind, low, high) =>
      h("rect", {
        class: kind,
        x: `${x(row.day ?? from) - width / 2}%`,
        width: `${width}%`,
        y: `${y(high)}%`,
        height: `${y(low) - y(high)}%`
      })
    const saving = saved < 0 ? rect("saved", saved, 0) : rect("saved", spent, spent + saved)
    return h("g", { key: row.day }, saving, rect("spent", 0, spent))
  }

  const step = ticks.find((tick) => tick > 0) ?? 1
  const label = step >= 0.01 && step < 1 ? money : roundMoney
  const gridLines = ticks.map((tick) => [
    h("line", { class: tick === 0 && "zero", x2: "100%", y1: `${y(tick)}%`, y2: `${y(tick)}%` }),
    h("text.amount", { x: -8, y: `${y(tick)}%` }, label(tick))
  ])

  const every = Math.ceil(length / MOST_DATE_LABELS)
  const dateLabels = Array.from({ length: Math.ceil(length / every) }, (_, index) => {
    const at = addDays(from, index * every)
    return h("text.date", { x: `${x(at)}%`, y: "100%", dy: 20 }, (length > 366 ? date : day)(at))
  })

  const at = cursor !== undefined && cursor >= from && cursor <= to ? cursor : to
  const row = rows.find(({ day }) => day === at)
  /** @param {number} index */
  const pointAt = (index) => {
    cursor = addDays(from, Math.max(0, Math.min(length - 1, index)))
    if (cursor !== at) redraw()
  }

  // An unseen slider gives the chart the browser's own handling of arrow keys and screen readers.
  const slider = h("input", {
    type: "range",
    max: length - 1,
    ".value": daysBetween(from, at),
    "aria-label": "Spend by day",
    "aria-valuetext": describe(at, row),
    oninput: (/** @type {{ target: HTMLInputElement }} */ { target }) => pointAt(target.valueAsNumber)
  })

  /** @param {PointerEvent & { currentTarget: HTMLElement }} event */
  const follow = ({ clientX, currentTarget }) => {
    const box = currentTarget.getBoundingClientRect()
    pointAt(Math.floor(((clientX - box.left) / box.width) * length))
  }

  const highlight = h("rect.cursor", { x: `${x(at) - slot / 2}%`, width: `${slot}%`, height: "100%" })
  return h(
    "div.chart",
    h(
      "div.plot",
      { onpointermove: follow, onpointerdown: follow },
      h("svg", { "aria-hidden": true }, highlight, h("g", gridLines), h("g", rows.map(bars)), h("g", dateLabels)),
      slider,
      tooltip(at, row, x(at))
    ),
    legend()
  )
}
