// The keys, and the log of changes to them.
import { h } from "../dom.js"
import { clock, date, money } from "../format.js"
import { answerTo } from "../store.js"
import { searchBox, table } from "../table.js"
import { badge, button, cost, empty, icon, name, nameOrNone, panel, spentIn } from "../widgets.js"
import { budgetBar, useOf } from "./budgets.js"
import { addKey, editKey, revokeKey } from "./keyDialogs.js"

/** @import { Key, KeyChange, Status } from "../../replies.js" */

const ACTIONS = /** @type {const} */ ({
  add: ["good", "Added"],
  update: ["plain", "Changed"],
  revoke: ["bad", "Revoked"]
})

/** @param {Key} key @param {Status} status */
const identity = ({ id, name: title, label, disabled, expires_at: expiry }, status) => {
  const hasExpired = expiry !== null && Date.parse(expiry) <= Date.parse(status.now)
  const facts = [id !== title && id, label !== id && label, expiry && !hasExpired && `expires ${date(expiry)}`]
  return [
    h(
      "div.line.wraps",
      h("strong", name(title)),
      id === status.key && badge("accent", "You"),
      disabled && badge("plain", "Disabled"),
      hasExpired && badge("warn", "Expired")
    ),
    h("p.note", name(facts.filter(Boolean).join(" · ")))
  ]
}

/** @param {Key} key @param {Status} status */
const actions = (key, status) => [
  key.source === "database" &&
    button({ class: "quiet", "aria-label": `Edit ${key.name}`, onclick: () => editKey(key, status) }, "Edit"),
  button({ class: "quiet", "aria-label": `Revoke ${key.name}`, onclick: () => revokeKey(key, status) }, "Revoke")
]

/** @param {ReadonlyArray<Key>} rows @param {Status} status */
const keyTable = (rows, status) => {
  const ofKeys = answerTo("budgets").data?.filter(({ kind }) => kind === "key") ?? []
  // Reversed, so that the fuller of a key's two budgets stays.
  const budgets = new Map(ofKeys.reverse().map((budget) => [budget.name, budget]))
  /** @param {Key} key */
  const use = ({ id, limit, limit_reset: reset }) => {
    const budget = budgets.get(id)
    if (budget) return [h("span", useOf(budget)), budgetBar(budget)]
    return limit === null ? h("span.muted", "None of its own") : `${money(limit)} ${reset ?? "in all"}`
  }
  // A key's own usage figures say zero for requests that have no price.
  const month = answerTo("month").data
  const spends = new Map(month?.map((row) => [row.key, row]))
  /** @param {Key} key */
  const spent = ({ id }) => {
    const row = spends.get(id)
    return row ? spentIn(row) : cost(month && "0")
  }
  return table({
    id: "keys",
    rows,
    pageSize: 25,
    keyOf: ({ hash }) => hash,
    words: (it) => [it.name, it.id, it.label, it.team, it.source, ...it.scopes],
    sort: { by: "Name", isDescending: false },
    columns: [
      { title: "Name", class: "main", value: (it) => it.name, cell: (it) => identity(it, status) },
      { title: "Team", class: "extra", value: (it) => it.team ?? "", cell: (it) => nameOrNone(it.team, "team") },
      {
        title: "Scopes",
        class: "extra",
        value: (it) => it.scopes.join(),
        cell: (it) =>
          h(
            "div.line",
            it.scopes.map((scope) => badge(["admin", "*"].includes(scope) ? "accent" : "plain", scope))
          )
      },
      { title: "Budget", class: "use", value: (it) => budgets.get(it.id)?.share ?? -1, cell: use },
      {
        title: "This month",
        class: "number extra",
        value: (it) => Number(spends.get(it.id)?.cost ?? 0),
        cell: spent
      },
      { title: "Source", class: "extra muted", value: (it) => it.source, cell: (it) => it.source },
      { title: "Actions", class: "actions", cell: (it) => actions(it, status) }
    ]
  })
}

/** @param {unknown} value @returns {string} */
const spell = (value) => {
  if (value === null) return "none"
  if (Array.isArray(value)) return value.map(spell).join(", ")
  return typeof value === "object"
    ? Object.entries(value)
        .map(([name, it]) => `${name} ${spell(it)}`)
        .join(", ")
    : String(value)
}

/** @param {KeyChange} change */
const settingsOf = ({ changed }) =>
  Object.entries(changed)
    .map(([name, it]) => `${name}: ${spell(it)}`)
    .join(" · ")

/** @param {ReadonlyArray<KeyChange>} rows */
const changeTable = (rows) =>
  table({
    id: "changes",
    rows,
    pageSize: 10,
    keyOf: ({ at, action, id }) => `${at} ${action} ${id}`,
    sort: { by: "Time (UTC)", isDescending: true },
    columns: [
      {
        title: "Time (UTC)",
        value: (it) => Date.parse(it.at),
        cell: (it) => [date(it.at), h("span.muted.extra", ` ${clock(it.at)}`)]
      },
      {
        title: "Change",
        value: (it) => it.action,
        cell: ({ action }) => badge(ACTIONS[action][0], ACTIONS[action][1])
      },
      { title: "Key", value: (it) => it.id, cell: (it) => name(it.id) },
      { title: "By", value: (it) => it.by, cell: (it) => name(it.by) },
      { title: "Settings", class: "main extra muted", cell: (it) => name(settingsOf(it)) }
    ]
  })

/** @type {import("../shell.js").View} */
export const keysView = {
  id: "keys",
  title: "Keys",
  needs: ["keys", "budgets", "month", "changes"],
  draw: (status) => {
    const add = button({ class: "primary", onclick: () => addKey(status) }, icon("plus"), "Add key")
    const note = "Who may call the gateway. Only a hash of each key is stored."
    const whenNone = status.hasKeys
      ? "Every key has been revoked."
      : "The gateway serves this machine alone. Add keys to let others in, and to see who spends what."
    return [
      panel("keys", { title: "Keys", note, action: h("div.line", searchBox("keys"), add) }, (keys) =>
        keys.length === 0 ? empty("No keys yet", whenNone) : keyTable(keys, status)
      ),
      panel("changes", { title: "Changes" }, (changes) =>
        changes.length === 0
          ? empty("No changes yet", "Each change to a key is listed here, with who made it.")
          : changeTable(changes)
      )
    ]
  }
}
