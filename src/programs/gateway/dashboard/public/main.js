// Draws the page, and decides when to ask the gateway for what.
import { h, render } from "./dom.js"
import { currentRoute, firstOfMonth, selection } from "./route.js"
import { brand, header, staleNotice, toolbar } from "./shell.js"
import { answerTo, events, isPending, load, redraw, refusal, reload } from "./store.js"
import { onSystemTheme } from "./theme.js"
import { budgetsView } from "./views/budgets.js"
import { keysView } from "./views/keys.js"
import { lossesView } from "./views/losses.js"
import { overview } from "./views/overview.js"
import { requestsView } from "./views/requests.js"
import { signInPage } from "./views/signIn.js"
import { button, notice } from "./widgets.js"

const REFRESH_MILLIS = 10_000
const VIEWS = [overview, budgetsView, lossesView, requestsView, keysView]

const root = /** @type {HTMLElement} */ (document.getElementById("page"))

const currentView = () => VIEWS.find(({ id }) => id === currentRoute().view) ?? overview

/** The browser's clock may be wrong. @param {import("../replies.js").Status} status */
const todayOf = ({ now }) => now.slice(0, 10)

/** @param {string} today @returns {Record<import("./shell.js").Need, string>} */
const pathsFor = (today) => ({
  overview: `admin/overview?${selection(today)}`,
  losses: `admin/losses?${selection(today)}`,
  requests: `admin/requests?${selection(today)}&limit=200`,
  budgets: "admin/budgets",
  keys: "keys?include_disabled=true&limit=10000",
  month: `admin/spend?by=key&since=${firstOfMonth(today)}`,
  changes: "admin/key-changes?limit=200"
})

const page = () => {
  if (refusal !== undefined) return signInPage(refusal)
  const { data: status, error } = answerTo("status")
  if (status === undefined)
    return error && h("main.gate", brand(), notice("bad", error), button({ onclick: reload }, "Try again"))
  const view = currentView()
  const answers = view.needs.map((name) => answerTo(name))
  return [
    header(status, VIEWS, view, answers),
    h(
      "main.view",
      { tabindex: -1 },
      h("h1.for-readers", view.title),
      view.hasRange && toolbar(todayOf(status)),
      staleNotice(answers),
      h("div.cards", { key: view.id, class: view.id }, view.draw(status, todayOf(status)))
    )
  ]
}

const draw = () => {
  document.title = `${refusal === undefined ? currentView().title : "Sign in"} · heddle`
  const hadForm = root.querySelector("form") !== null
  render(root, page())
  if (!hadForm) root.querySelector("form")?.querySelector("input")?.focus()
}

/** A regular refresh leaves a slow question alone, or its answer would always come too late. */
const loadView = (isRegular = false) => {
  const status = answerTo("status").data
  if (status === undefined) return
  const paths = pathsFor(todayOf(status))
  for (const name of currentView().needs) if (!isRegular || !isPending(name)) void load(name, paths[name])
}

const refresh = async (isRegular = false) => {
  await load("status", "admin/status")
  loadView(isRegular)
}

const tick = () => {
  if (!document.hidden && refusal === undefined && !isPending("status") && !currentView().isPaused?.())
    void refresh(true)
}

let lastView = currentView()
addEventListener("hashchange", () => {
  loadView()
  draw()
  if (lastView !== currentView()) scrollTo(0, 0)
  lastView = currentView()
})
events.addEventListener("redraw", draw)
events.addEventListener("reload", () => void refresh())
document.addEventListener("visibilitychange", tick)
onSystemTheme(redraw)
setInterval(tick, REFRESH_MILLIS)
reload()
