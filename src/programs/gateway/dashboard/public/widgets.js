// The small parts that views share.
import { h } from "./dom.js"
import { money } from "./format.js"
import { answerTo, redraw } from "./store.js"

/** @import { Child, Children, Props } from "./dom.js" */
/** @import { Replies, SpendRow } from "../replies.js" */

const ICONS = {
  alert: "M8 2.2 14.3 13.3H1.7zM8 6.5v3M8 11.4v.1",
  arrow: "M3 8h10M9 4l4 4-4 4",
  check: "m3 8.5 3.2 3.2L13 4.8",
  chevron: "m6 4 4 4-4 4",
  close: "m4.5 4.5 7 7m0-7-7 7",
  copy: "M5.5 5.5h8v8h-8zM10.5 3.2v-.7h-8v8h.7",
  dark: "M13.5 9.5a5.8 5.8 0 0 1-7-7 5.8 5.8 0 1 0 7 7z",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M3 13.5h10",
  light:
    "M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  plus: "M8 3v10M3 8h10",
  refresh: "M13.3 9.3a5.5 5.5 0 1 1-.9-4.6M13 2v3.2H9.8"
}

/** @param {keyof typeof ICONS} name */
export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: ICONS[name] }))

/** @param {Props} props @param {Children} children */
export const button = (props, ...children) => h("button.button", { type: "button", ...props }, children)

/** @param {string} text */
const forReaders = (text) => h("span.for-readers", text)

/** @param {"plain" | "good" | "warn" | "bad" | "accent"} tone @param {Children} children */
export const badge = (tone, ...children) => h("span.badge", { class: tone }, children)

/** Anyone may have chosen it, so it can neither stretch its row nor turn the text around it. @param {string} text */
export const name = (text) => h("bdi.name", { title: text }, text)

/** @param {string | null | undefined} text @param {string} noun */
export const nameOrNone = (text, noun) => (text ? name(text) : h("span.muted", `No ${noun}`))

/** @param {string} href @param {string} text */
export const moreLink = (href, text) => h("a.more", { href }, text, icon("arrow"))

/** @param {string} title @param {Children} children */
export const empty = (title, ...children) => h("div.empty", h("strong", title), h("p", children))

/** @param {"warn" | "bad"} tone @param {Children} children */
export const notice = (tone, ...children) => h("div.notice", { class: tone }, icon("alert"), h("p", children))

/** @param {string} label @param {Child} value @param {Child} [note] */
export const stat = (label, value, note) => h("div.stat", h("dt", label), h("dd.figure", value), h("dd.note", note))

/** @param {string | undefined} amount @param {{ estimated?: unknown, unpriced?: unknown }} flags */
export const cost = (amount, { estimated, unpriced } = {}, format = money) => {
  if (amount === undefined) return h("span.muted", { title: "No cost is known" }, money(amount))
  /** @param {string} sign @param {string} title */
  const mark = (sign, title) => h("abbr.mark", { title }, sign)
  return h(
    "span",
    { title: `$${amount}` },

    Boolean(estimated) && mark("≈", "Includes an estimate"),
    format(amount),
    Boolean(unpriced) && mark("+", "Leaves out requests that have no price")
  )
}

/** @param {SpendRow} row */
export const spentIn = (row) =>
  cost(row.requests === 0 ? "0" : row.cost, { estimated: row.estimatedRequests, unpriced: row.unpricedRequests })

/** Where no cost is known, no saving is either. @param {SpendRow} row */
export const savingOf = (row) => (row.cost === undefined && row.requests > 0 ? undefined : row.saved)

/** @param {number} share @param {string} [tone] */
export const bar = (share, tone) =>
  h("span.bar", { class: tone, "aria-hidden": true }, h("span", { style: `width: ${Math.min(1, share || 0) * 100}%` }))

/** @typedef {{ title: string, note?: Child, action?: Child, class?: string }} Heading */

/** @param {Heading} heading @param {Children} children */
export const card = ({ title, note, action, class: kind }, ...children) =>
  h(
    "section.card",
    { key: title, class: kind, "aria-label": title },
    h("header", h("div", h("h2", title), note && h("p.note", note)), action),
    children
  )

/**
 * A card that shows one answer of the gateway, and that waits and fails by itself.
 * @template {keyof Replies} N @param {N} source @param {Heading} heading @param {(data: Replies[N]) => Child} body
 */
export const panel = (source, heading, body) => {
  const { data, error, isOutdated } = answerTo(source)
  const lacking = error ? notice("bad", error) : h("div.skeleton", forReaders("Loading"))
  const isBusy = data === undefined ? !error : Boolean(isOutdated)
  return card(heading, h("div.body", { "aria-busy": isBusy }, data === undefined ? lacking : body(data)))
}

/** @type {string | undefined} */
let lastCopied

/** Text to copy. A page on plain http has no `navigator.clipboard`. @param {string} text @param {string} what */
export const snippet = (text, what) => {
  /** @param {MouseEvent & { currentTarget: HTMLElement }} event */
  const onclick = async ({ currentTarget }) => {
    getSelection()?.selectAllChildren(currentTarget.previousElementSibling ?? currentTarget)
    const isCopied = await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false
    )
    if (!isCopied && !document.execCommand("copy")) return
    lastCopied = text
    redraw()
    setTimeout(() => ((lastCopied = undefined), redraw()), 2000)
  }
  const isCopied = lastCopied === text
  return h(
    "div.snippet",
    h("code", text),
    button(
      { onclick, "aria-live": "polite" },
      icon(isCopied ? "check" : "copy"),
      isCopied ? "Copied" : "Copy",
      forReaders(` ${what}`)
    )
  )
}
