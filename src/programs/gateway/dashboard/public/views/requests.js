// Recent requests, each of which opens to show its attempts.
import { h } from "../dom.js"
import { clock, count, day, duration, fineMoney, plural } from "../format.js"
import { answerTo, redraw } from "../store.js"
import { searchBox, table } from "../table.js"
import { badge, cost, empty, icon, name, nameOrNone, panel } from "../widgets.js"

/** @import { Attempt, Request } from "../../replies.js" */

const CALLER_LEFT = 499

/** @type {Set<string>} */
const opened = new Set()

/** On a busy gateway, a refresh would push the open request off the list. */
const isPaused = () => answerTo("requests").data?.some(({ id }) => opened.has(id)) ?? false

/** @param {Request} request */
const toggle = ({ id, at }) => {
  const onclick = () => (opened.delete(id) || opened.add(id), redraw())
  return h(
    "button.disclose",
    { "aria-expanded": opened.has(id), onclick },
    icon("chevron"),
    h("time", { datetime: at }, h("span.muted.extra", `${day(at)} `), clock(at))
  )
}

/** @param {Request} request */
const result = ({ status, brokeOff, cache, attempts }) => {
  const tone = status === CALLER_LEFT ? "plain" : brokeOff || status >= 500 ? "bad" : status >= 400 ? "warn" : "good"
  return h(
    "div.line.result",
    badge(tone, status === CALLER_LEFT ? "Caller left" : brokeOff ? "Broke off" : String(status)),
    attempts.length > 1 && badge("accent", plural(attempts.length, "attempt")),
    cache === "HIT" && badge("plain", "Cached reply")
  )
}

/** @param {Request} request */
const costOf = ({ cost: amount, attempts }) =>
  attempts.length === 0 && amount === undefined
    ? h("span.muted", { title: "No provider was called" }, "–")
    : cost(
        amount,
        { estimated: attempts.some((it) => it.estimated), unpriced: attempts.some((it) => it.unpriced) },
        fineMoney
      )

/** @param {Attempt} attempt */
const tokensOf = ({ inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens }) =>
  [
    inputTokens !== undefined && `${count(inputTokens)} in`,
    cacheReadTokens && `${count(cacheReadTokens)} read from the cache`,
    cacheWriteTokens && `${count(cacheWriteTokens)} written to the cache`,
    outputTokens !== undefined && `${count(outputTokens)} out`
  ].filter(Boolean)

/** @param {Attempt} attempt */
const attemptItem = (attempt) => {
  const { route, account, outcome, status, errorType, estimated, unpriced } = attempt
  const facts = [status && `status ${status}`, errorType, account && `account ${account}`, ...tokensOf(attempt)]
  return h(
    "li",
    h(
      "div.line.wraps",
      name(route),
      outcome === "success" || outcome === "interrupted"
        ? badge(outcome === "success" ? "good" : "plain", outcome)
        : badge("bad", `failed: ${outcome}`),
      estimated && badge("plain", "estimated"),
      unpriced && badge("plain", "no price"),
      h("strong", cost(attempt.cost, attempt, fineMoney))
    ),
    h("p.note", facts.filter(Boolean).join(" · "))
  )
}

/** @param {Request} request */
const detail = ({ id, endpoint, team, key, millis, attempts }) => {
  const facts = { Request: id, Endpoint: endpoint, Key: key ?? "none", Team: team ?? "none", Took: duration(millis) }
  return h(
    "div.request",
    attempts.length === 0
      ? h("p.muted", "The gateway answered without calling a provider.")
      : h("ol.attempts", { "aria-label": "Attempts" }, attempts.map(attemptItem)),
    h(
      "dl.facts",
      Object.entries(facts).map(([label, value]) => [h("dt", label), h("dd", h("bdi", value))])
    )
  )
}

/** @param {ReadonlyArray<Request>} rows */
const requestTable = (rows) =>
  table({
    id: "requests",
    rows,
    pageSize: 25,
    keyOf: ({ id }) => id,
    words: (it) => [
      it.id,
      it.team,
      it.key,
      it.status,
      it.endpoint,
      ...it.attempts.flatMap((it) => [it.route, it.outcome])
    ],
    sort: { by: "Time (UTC)", isDescending: true },
    isSelected: ({ id }) => opened.has(id),
    detail: (request) => opened.has(request.id) && detail(request),
    columns: [
      { title: "Time (UTC)", value: (it) => Date.parse(it.at), cell: toggle },
      { title: "Key", class: "main", value: (it) => it.key ?? "", cell: (it) => nameOrNone(it.key, "key") },
      { title: "Team", class: "extra", value: (it) => it.team ?? "", cell: (it) => nameOrNone(it.team, "team") },
      {
        title: "Model",
        class: "main extra",
        value: (it) => it.model ?? "",
        cell: (it) =>
          h("div.line", nameOrNone(it.model, "model"), it.endpoint === "renewal" && badge("plain", "renewal"))
      },
      { title: "Result", value: (it) => it.status + it.attempts.length / 100, cell: result },
      { title: "Took", class: "number extra", value: (it) => it.millis, cell: (it) => duration(it.millis) },
      { title: "Cost", class: "number", value: (it) => Number(it.cost ?? -1), cell: costOf }
    ]
  })

/** @type {import("../shell.js").View} */
export const requestsView = {
  id: "requests",
  title: "Requests",
  needs: ["requests"],
  hasRange: true,
  isPaused,
  draw: () => {
    const note = isPaused() ? "The list is paused while a request is open." : "Open a request to see its attempts."
    return panel("requests", { title: "Recent requests", note, action: searchBox("requests") }, (rows) =>
      rows.length === 0 ? empty("No requests", "None was made in this range, with these filters.") : requestTable(rows)
    )
  }
}
