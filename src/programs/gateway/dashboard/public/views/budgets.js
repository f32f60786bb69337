// Who is near a limit. A budget has a period of its own, so the range and the filters do not apply.
import { h } from "../dom.js"
import { compact, money, percent, timeUntil } from "../format.js"
import { isFiltered, linkTo } from "../route.js"
import { searchBox, table } from "../table.js"
import { badge, bar, empty, moreLink, name, nameOrNone, panel } from "../widgets.js"

/** @import { Budget, Status } from "../../replies.js" */

const NEAR = 0.8
const SHOWN_IN_OVERVIEW = 5

/** @param {Budget} budget */
const toneOf = ({ share }) => (share >= 1 ? "bad" : share >= NEAR ? "warn" : undefined)

/** @param {Budget} budget */
export const budgetBar = (budget) => bar(budget.share, toneOf(budget))

/** @param {Budget} budget */
export const useOf = ({ unit, used, limit, per }) => {
  const amounts =
    unit === "usd"
      ? `${money(used)} of ${money(limit).replace(/\.00$/, "")}`
      : `${compact(Number(used))} of ${compact(Number(limit))} tokens`
  return `${amounts} ${per ? `a ${per}` : "in all"}`
}

/** @param {Budget} budget */
const warning = (budget) => {
  const tone = toneOf(budget)
  return tone && badge(tone, tone === "bad" ? "Used up" : "Near limit")
}

/** @param {Budget} budget */
const idOf = ({ kind, name, unit }) => `${kind} ${unit} ${name}`

/** @param {Budget} budget */
const owner = (budget) =>
  h(
    "a.pick",
    { href: linkTo({ view: "overview", team: undefined, key: undefined, [budget.kind]: budget.name }) },
    name(budget.name),
    h("span.note.kind", budget.kind)
  )

const noBudgets = () =>
  empty(
    "No budgets yet",
    "Give a key a budget under ",
    h("a", { href: linkTo({ view: "keys" }) }, "Keys"),
    ", or give a team one under teams in the config."
  )

/** @param {Status} status */
export const fullestBudgets = ({ now }) => {
  /** @param {Budget} budget */
  const item = (budget) =>
    h(
      "li",
      { key: idOf(budget) },
      h("div.line", owner(budget), warning(budget), h("strong", percent(budget.share))),
      budgetBar(budget),
      h("div.line.note", h("span", useOf(budget)), budget.resetsAt && `resets in ${timeUntil(budget.resetsAt, now)}`)
    )
  const action = moreLink(linkTo({ view: "budgets" }), "All budgets")
  const note = isFiltered() && "Filters do not apply to budgets."
  return panel("budgets", { title: "Who is near a limit?", note, class: "limits", action }, (budgets) =>
    budgets.length === 0 ? noBudgets() : h("ul.meters", budgets.slice(0, SHOWN_IN_OVERVIEW).map(item))
  )
}

/** @param {ReadonlyArray<Budget>} rows @param {string} now */
const budgetTable = (rows, now) =>
  table({
    id: "budgets",
    rows,
    pageSize: 25,
    keyOf: idOf,
    words: (it) => [it.kind, it.name, it.team],
    sort: { by: "Used", isDescending: true },
    columns: [
      {
        title: "Name",
        class: "main",
        value: (it) => it.name,
        cell: (it) => h("div.line.wraps", owner(it), warning(it))
      },
      {
        title: "Team",
        class: "extra",
        value: (it) => (it.kind === "team" ? it.name : (it.team ?? "")),
        cell: (it) => nameOrNone(it.kind === "team" ? it.name : it.team, "team")
      },
      { title: "Budget", class: "use", cell: (it) => [h("span", useOf(it)), budgetBar(it)] },
      { title: "Used", class: "number", value: (it) => it.share, cell: (it) => percent(it.share) },
      {
        title: "Resets",
        class: "number extra",
        value: (it) => it.resetsAt ?? "never",
        cell: (it) => (it.resetsAt ? `in ${timeUntil(it.resetsAt, now)}` : "never")
      }
    ]
  })

/** @type {import("../shell.js").View} */
export const budgetsView = {
  id: "budgets",
  title: "Budgets",
  needs: ["budgets"],
  draw: ({ now }) => {
    const note = "Each budget in its present period. A key is held to its own budget and to its team's."
    return panel("budgets", { title: "Budgets", note, action: searchBox("budgets") }, (budgets) =>
      budgets.length === 0 ? noBudgets() : budgetTable(budgets, now)
    )
  }
}
