// What stands around every view: the header, the range and the filters.
import { download, heldKey, messageOf } from "./api.js"
import { field, input, openDialog } from "./dialog.js"
import { h } from "./dom.js"
import { clock, span } from "./format.js"
import { currentRange, currentRoute, FILTERS, linkTo, RANGES, selection } from "./route.js"
import { redraw, reload, signOut } from "./store.js"
import { otherTheme, toggleTheme } from "./theme.js"
import { badge, button, icon, name, nameOrNone, notice } from "./widgets.js"

/** @import { Child } from "./dom.js" */
/** @import { Status } from "../replies.js" */
/** @import { Answer, Name } from "./store.js" */
/** @typedef {Exclude<Name, "status">} Need */
/**
 * @typedef {object} View
 * @property {string} id
 * @property {string} title
 * @property {Array<Need>} needs
 * @property {(status: Status, today: string) => Child} draw
 * @property {boolean} [hasRange] Whether the range and the filters apply to it.
 * @property {() => boolean} [isPaused] Whether to hold back the regular refresh.
 */

export const brand = () => h("span.brand", h("img", { src: "logo.svg", alt: "", width: 26, height: 26 }), "heddle")

const themeButton = () => {
  const label = `Switch to the ${otherTheme()} theme`
  const onclick = () => (toggleTheme(), redraw())
  return button({ class: "quiet square", "aria-label": label, title: label, onclick }, icon(otherTheme()))
}

/** @param {Array<Answer<unknown>>} answers */
const oldest = (answers) => Math.min(Date.now(), ...answers.flatMap(({ at }) => at ?? []))

/** @param {Status} status @param {Array<View>} views @param {View} current @param {Array<Answer<unknown>>} answers */
export const header = (status, views, current, answers) =>
  h(
    "header.top",
    h("button.skip", { onclick: () => document.querySelector("main")?.focus() }, "Skip to the content"),
    brand(),
    h(
      "nav",
      { "aria-label": "Views" },
      views.map(({ id, title }) =>
        h("a", { href: linkTo({ view: id }), "aria-current": id === current.id && "page" }, title)
      )
    ),
    (status.simulated || status.demo) &&
      badge(
        "warn",
        "Simulated",
        h("span.wide", status.demo ? "traffic: every figure is made up" : "replies and costs")
      ),
    h(
      "div.tools",
      h("span.note.wide", `Updated ${clock(oldest(answers))} UTC`),
      button({ class: "quiet square", "aria-label": "Refresh", title: "Refresh", onclick: reload }, icon("refresh")),
      themeButton(),
      heldKey() && button({ class: "quiet", title: status.key, onclick: () => signOut() }, "Sign out")
    )
  )

/** @param {Array<Answer<unknown>>} answers */
export const staleNotice = (answers) => {
  const stale = answers.filter(({ data, error }) => data && error)
  const text = `These figures are stale: they are from ${clock(oldest(stale))} UTC. ${stale[0]?.error}`
  return h("div.stale", { role: "status" }, stale.length > 0 && notice("warn", text))
}

/** @param {import("./route.js").Days} days @param {string} today */
const askForRange = ({ from, to }, today) => {
  /** @param {string} name @param {string} value */
  const dayInput = (name, value) => input({ type: "date", name, value, min: "2000-01-01", max: today, required: true })
  openDialog({
    title: "Choose a range",
    action: "Apply",
    body: () => [
      h("div.pair", field("First day", dayInput("from", from)), field("Last day", dayInput("to", to))),
      h("p.note", "Days are in UTC, and both are included.")
    ],
    submit: ({ from = "", to = "" }) => {
      if (from > to) throw new Error("The first day is after the last.")
      location.hash = linkTo({ range: undefined, from, to })
    }
  })
}

/** @param {import("./route.js").Filter} filter */
const chip = (filter) => {
  const value = currentRoute()[filter]
  if (value === undefined) return undefined
  return h(
    "a.chip",
    { href: linkTo({ [filter]: undefined }), "aria-label": `Remove the filter on ${filter}: ${value || "none"}` },
    value ? [h("span.kind", filter), name(value)] : nameOrNone(value, filter),
    icon("close")
  )
}

/** @param {string} today */
const downloadCsv = (today) => {
  const { from, to } = currentRange(today)
  const path = `admin/spend?${selection(today)}&by=day,team,key,model&format=csv`
  download(path, `heddle-spend-${from}-to-${to}.csv`).catch((error) =>
    openDialog({ title: "The download failed", body: () => notice("bad", messageOf(error)), action: "Close" })
  )
}

/** @param {string} today */
export const toolbar = (today) => {
  const range = currentRange(today)
  return h(
    "div.toolbar",
    h(
      "nav.segments",
      { "aria-label": "Range" },
      RANGES.map(({ id, label }) =>
        h("a", { href: linkTo({ range: id, from: undefined, to: undefined }), "aria-current": id === range.id }, label)
      ),
      h("button", { "aria-current": range.id === "custom", onclick: () => askForRange(range, today) }, "Custom")
    ),
    h("span.muted.dates", `${span(range)} UTC`),
    h("div.chips", FILTERS.map(chip)),
    button({ onclick: () => downloadCsv(today) }, icon("download"), "Export CSV")
  )
}
