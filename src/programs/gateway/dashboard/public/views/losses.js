// Where money is lost: the doctor's root causes of cache misses, for each key.
import { h } from "../dom.js"
import { compact, money, percent, plural } from "../format.js"
import { linkTo } from "../route.js"
import { paged, searchBox } from "../table.js"
import { badge, cost, empty, moreLink, name, nameOrNone, panel, stat } from "../widgets.js"

/** @import { Child } from "../dom.js" */
/** @import { KeyLosses, Losses, RootCause, Status } from "../../replies.js" */

const SHOWN_IN_OVERVIEW = 3

/** @param {KeyLosses} owner */
const idOf = ({ team, key }) => JSON.stringify([team, key])

/** @param {KeyLosses} owner */
const savingOf = ({ keepWarmSaving }) => Number(keepWarmSaving ?? 0)

/** @param {KeyLosses} owner */
const ownerLink = ({ key, keyName, team }) =>
  h(
    "a.pick",
    { href: linkTo({ view: "losses", key: key ?? "" }) },
    nameOrNone(keyName ?? key, "key"),
    team && h("span.note", name(team))
  )

/** A sum of no prices is not zero. @param {string} lostCost @param {ReadonlyArray<RootCause>} causes */
const lost = (lostCost, causes) => {
  const unpriced = causes.filter((cause) => cause.lostCost === undefined).length
  return cost(unpriced > 0 && unpriced === causes.length ? undefined : lostCost, { unpriced })
}

/** @param {Losses} losses */
const totals = ({ lostCost, examinedRequests, skippedRequests, keys }) => {
  const helped = keys.map(savingOf).filter((saving) => saving > 0)
  const skipped = `${plural(skippedRequests, "request")} (${percent(skippedRequests / (skippedRequests + examinedRequests))}) skipped while the gateway was busy`
  return h(
    "dl.stats",
    stat(
      "Lost to cache misses",
      lost(
        lostCost,
        keys.flatMap(({ rootCauses }) => rootCauses)
      ),
      [`in ${plural(examinedRequests, "request")} examined`, skippedRequests > 0 && h("p", skipped)]
    ),
    helped.length > 0 &&
      stat(
        "keepWarm would save",
        money(helped.reduce((sum, saving) => sum + saving)),
        `on ${plural(helped.length, "key")}, by a simulation`
      )
  )
}

/** @param {RootCause} cause */
const fix = (cause) => h("p.fix", h("strong", "Fix"), " ", cause.fix)

/** @param {RootCause} cause */
const extent = ({ requests, lostTokens }) => `${plural(requests, "request")} · ${compact(lostTokens)} tokens`

const noLosses = () => empty("No losses found", "The doctor found no avoidable cache miss in these requests.")

/** @param {Status} status @param {import("../widgets.js").Heading} heading @param {(losses: Losses) => Child} body */
const lossPanel = ({ hasDoctor }, heading, body) =>
  panel("losses", heading, (losses) => {
    if (losses.examinedRequests + losses.skippedRequests + losses.keys.length > 0) {
      return [!hasDoctor && h("p.note.off", "The doctor is off now, by doctor: false in the config."), body(losses)]
    }
    return hasDoctor
      ? empty(
          "Nothing examined yet",
          "The doctor examines prompts that are long enough to be cached. It stores none of them."
        )
      : empty(
          "The doctor is off",
          "Remove ",
          h("code", "doctor: false"),
          " from the config to see where money is lost."
        )
  })

/** @param {Status} status */
export const worstLosses = (status) => {
  const action = moreLink(linkTo({ view: "losses" }), "All root causes")
  return lossPanel(status, { title: "Where is money being lost?", class: "leaks", action }, (losses) => {
    const worst = losses.keys
      .flatMap((owner) => owner.rootCauses.map((cause) => ({ owner, cause })))
      .sort((a, b) => Number(b.cause.lostCost ?? 0) - Number(a.cause.lostCost ?? 0))
      .slice(0, SHOWN_IN_OVERVIEW)
    const items = worst.map(({ owner, cause }) =>
      h(
        "li",
        { key: idOf(owner) + cause.summary },
        h("div.line", ownerLink(owner), h("strong.loss", cost(cause.lostCost))),
        h("h3", cause.summary),
        h("p.note", extent(cause)),
        fix(cause)
      )
    )
    return h("div.worst", totals(losses), worst.length === 0 ? noLosses() : h("ol", items))
  })
}

/** @param {KeyLosses} owner */
const keepWarm = (owner) => {
  const saving = savingOf(owner)
  if (saving === 0) return undefined
  const verdict =
    saving > 0 ? badge("good", `keepWarm would save ${money(saving)}`) : `keepWarm would cost ${money(-saving)} more`
  return h("p.note", verdict, " (simulated)")
}

/** @param {KeyLosses} owner */
const ownerItem = (owner) =>
  h(
    "li",
    { key: idOf(owner) },
    h("div.owner", h("h3", ownerLink(owner)), h("p.figure", lost(owner.lostCost, owner.rootCauses)), keepWarm(owner)),
    h(
      "ul.causes",
      owner.rootCauses.map((cause) =>
        h(
          "li",
          h("div.line", h("h4", cause.summary), h("strong.loss", cost(cause.lostCost))),
          h("p.note", h("code", cause.cause), ` · ${extent(cause)}`),
          fix(cause)
        )
      ),
      owner.rootCauses.length === 0 && h("li.muted", "No avoidable miss.")
    )
  )

/** @type {import("../shell.js").View} */
export const lossesView = {
  id: "losses",
  title: "Losses",
  needs: ["losses"],
  hasRange: true,
  draw: (status) => {
    const note = "Why each key misses the prompt cache, and what a fix would have saved. No prompt is stored."
    return lossPanel(status, { title: "Root causes", note, action: searchBox("root causes") }, (losses) => {
      const rows = losses.keys.filter((owner) => owner.rootCauses.length > 0 || savingOf(owner) !== 0)
      /** @param {KeyLosses} it */
      const words = (it) => [it.key, it.keyName, it.team, ...it.rootCauses.flatMap((it) => [it.cause, it.summary])]
      return [
        totals(losses),
        rows.length === 0
          ? noLosses()
          : paged({ id: "root causes", rows, pageSize: 15, words }, (shown) => h("ol.owners", shown.map(ownerItem)))
      ]
    })
  }
}
