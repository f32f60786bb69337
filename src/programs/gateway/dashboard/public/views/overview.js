// What was spent, and the tables that filter each other.
import { chart } from "../chart.js"
import { h } from "../dom.js"
import { compact, count, money, percent, plural } from "../format.js"
import { currentRange, currentRoute, daysBetween, isFiltered, linkTo } from "../route.js"
import { answerTo } from "../store.js"
import { searchBox, table } from "../table.js"
import { bar, cost, empty, nameOrNone, panel, savingOf, spentIn, stat } from "../widgets.js"
import { fullestBudgets } from "./budgets.js"
import { worstLosses } from "./losses.js"
import { welcome } from "./welcome.js"

/** @import { SpendRow } from "../../replies.js" */
/** @import { Days, Filter } from "../route.js" */

/** @param {SpendRow} total @param {Days} days */
const totals = (total, { from, to }) => {
  const [spent, saved] = [Number(total.cost), Number(total.saved)]
  const savingNote =
    saved > 0 ? `${percent(saved / (spent + saved))} off the bill` : saved < 0 && "Writes cost more than reads saved"
  return h(
    "dl.stats",
    stat("Spent", spentIn(total), spent > 0 && `${money(spent / (daysBetween(from, to) + 1))} a day`),
    stat("Saved by the cache", cost(savingOf(total)), savingNote),
    stat("Cache hit rate", percent(total.hitRate), "of input tokens"),
    stat("Requests", count(total.requests), `${compact(total.totalTokens)} tokens`)
  )
}

/** @param {SpendRow} total */
const caveats = ({ estimatedRequests, unpricedRequests }) =>
  h(
    "p.note.caveats",
    estimatedRequests > 0 && h("span", `≈ Includes ${plural(estimatedRequests, "request")} charged by an estimate.`),
    unpricedRequests > 0 && h("span", `+ Leaves out ${plural(unpricedRequests, "request")} with no price.`)
  )

/** @param {Days} days */
const spend = (days) =>
  panel("overview", { title: "What did we spend?", class: "spend" }, ({ total, days: rows }) => [
    totals(total, days),
    rows.length === 0 ? empty("No requests", "None was made in this range, with these filters.") : chart(rows, days),
    caveats(total)
  ])

/** @param {Filter} filter @param {"teams" | "keys" | "models"} list @param {number} pageSize */
const breakdown = (filter, list, pageSize) => {
  const id = `spend by ${filter}`
  const chosen = currentRoute()[filter]
  const isSelected = (/** @type {SpendRow} */ row) => (row[filter] ?? "") === chosen
  const labelOf = (/** @type {SpendRow} */ row) => (filter === "key" && row.keyName) || row[filter] || ""

  /** @param {SpendRow} row */
  const link = (row) =>
    h(
      "a.pick",
      {
        href: linkTo({ [filter]: isSelected(row) ? undefined : (row[filter] ?? "") }),
        "aria-current": isSelected(row)
      },
      nameOrNone(labelOf(row), filter),
      filter === "key" && row.team && h("span.note", nameOrNone(row.team, "team"))
    )

  return panel("overview", { title: `By ${filter}`, class: `by-${filter}`, action: searchBox(id) }, (data) => {
    const most = data[list].reduce((most, row) => Math.max(most, Number(row.cost ?? 0)), 0)
    return table({
      id,
      rows: data[list],
      pageSize,
      isSelected,
      keyOf: (row) => JSON.stringify([row.team, row.key, row.model]),
      words: (row) => [row.team, row.key, row.keyName, row.model],
      sort: { by: "Spent", isDescending: true },
      columns: [
        { title: "Name", class: "main", value: labelOf, cell: link },
        { title: "Requests", class: "number extra", value: (row) => row.requests, cell: (row) => count(row.requests) },
        { title: "Hit rate", class: "number", value: (row) => row.hitRate, cell: (row) => percent(row.hitRate) },
        {
          title: "Saved",
          class: "number extra",
          value: (row) => Number(row.saved),
          cell: (row) => cost(savingOf(row))
        },
        {
          title: "Spent",
          class: "number",
          value: (row) => Number(row.cost ?? -1),
          cell: (row) => h("span.with-bar", spentIn(row), bar(Number(row.cost) / most))
        }
      ]
    })
  })
}

/** @type {import("../shell.js").View} */
export const overview = {
  id: "overview",
  title: "Overview",
  needs: ["overview", "budgets", "losses"],
  hasRange: true,
  draw: (status, today) => {
    const days = currentRange(today)
    const { data, isOutdated } = answerTo("overview")
    if (data?.total.requests === 0 && !isOutdated && !isFiltered() && days.to === today) return welcome(status)
    return [
      spend(days),
      fullestBudgets(status),
      worstLosses(status),
      data &&
        h(
          "div.breakdowns",
          breakdown("team", "teams", 6),
          breakdown("model", "models", 6),
          breakdown("key", "keys", 15)
        )
    ]
  }
}
