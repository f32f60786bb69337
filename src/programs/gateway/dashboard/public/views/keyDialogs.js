// Adding, changing and revoking a key.
import { call } from "../api.js"
import { field, input, openDialog } from "../dialog.js"
import { h } from "../dom.js"
import { addDays } from "../route.js"
import { reload, signIn } from "../store.js"
import { notice, snippet } from "../widgets.js"

/** @import { Key, Status } from "../../replies.js" */

const RESETS = { monthly: "Every month", weekly: "Every week", daily: "Every day", "": "Never" }
const ADMIN_SCOPES = ["chat:write", "models:read", "admin"]

/** @param {Status} status @param {Key} [key] */
const limitFields = ({ teams }, key) => {
  const reset = key === undefined || key.limit === null ? "monthly" : (key.limit_reset ?? "")
  const periods = Object.entries(RESETS).map(([value, label]) =>
    h("option", { value, selected: value === reset }, label)
  )
  const limit = { type: "number", name: "limit", min: 0, step: "any", placeholder: "None", value: key?.limit ?? "" }
  return [
    field("Team", input({ name: "team", list: "teams", maxlength: 64, placeholder: "None", value: key?.team ?? "" })),
    h(
      "datalist",
      { id: "teams" },
      teams.map((value) => h("option", { value }))
    ),
    h("div.pair", field("Budget in US dollars", input(limit)), field("Resets", h("select", { name: "reset" }, periods)))
  ]
}

/** @param {Record<string, string | undefined>} fields */
const limitsOf = ({ team, limit, reset }) => ({
  team: team || null,
  limit: limit ? Number(limit) : null,
  limit_reset: (limit && reset) || null
})

/** @param {string} secret @param {boolean} isSignedIn */
const showSecret = (secret, isSignedIn) =>
  openDialog({
    title: "Copy the new key",
    action: "Done",
    body: () => [
      h("p", "This is the only time that it is shown. The gateway keeps only its hash."),
      snippet(secret, "the key"),
      isSignedIn && h("p.note", "This tab is now signed in with it. You will need it to sign in again.")
    ]
  })

/** @param {Status} status */
export const addKey = (status) => {
  const isFirst = !status.hasKeys && !status.demo
  const tomorrow = addDays(status.now.slice(0, 10), 1)
  openDialog({
    title: "Add a key",
    action: "Add key",
    body: () => [
      isFirst &&
        notice(
          "warn",
          "The first key closes the gateway to callers without a key, this page included. Leave Admin on to stay signed in."
        ),
      field("Name", input({ name: "name", required: true, maxlength: 200, placeholder: "Who or what will use it" })),
      limitFields(status),
      field(
        "Expires",
        input({ type: "date", name: "expiry", min: tomorrow }),
        "At the start of that day, in UTC. Empty for never."
      ),
      h(
        "label.check",
        input({ type: "checkbox", name: "admin", checked: isFirst }),
        h("span", h("strong", "Admin"), h("span.note", " It can also open this dashboard and manage keys."))
      )
    ],
    submit: async (fields) => {
      const { name, expiry, admin } = fields
      const body = { name, ...limitsOf(fields), expires_at: expiry || null, ...(admin && { scopes: ADMIN_SCOPES }) }
      const { key } = await call("keys", { method: "POST", body })
      const signsIn = isFirst && admin !== undefined
      if (signsIn) signIn(key)
      else reload()
      return () => showSecret(key, signsIn)
    }
  })
}

const KEEP_WARM = { undefined: "As its team or the config says", true: "On", false: "Off" }

/** @param {Key} key */
const keepWarmField = ({ cache }) => {
  const options = Object.entries(KEEP_WARM).map(([value, label]) =>
    h("option", { value, selected: value === String(cache?.keep_warm) }, label)
  )
  return field("keepWarm", h("select", { name: "keepWarm" }, options), "Renews the cache of paused conversations.")
}

/** @param {Key} key @param {Status} status */
export const editKey = (key, status) =>
  openDialog({
    title: "Edit the key",
    action: "Save",
    body: () => [h("p", h("strong", h("bdi", key.name))), limitFields(status, key), keepWarmField(key)],
    submit: async (fields) => {
      const { team, ...budget } = limitsOf(fields)
      // What is left as it was is not sent, so that the log of changes stays true.
      const isSameBudget =
        budget.limit === key.limit && (budget.limit === null || budget.limit_reset === key.limit_reset)
      const keepWarm = fields.keepWarm === "undefined" ? undefined : fields.keepWarm === "true"
      const body = {
        ...(team !== key.team && { team }),
        ...(!isSameBudget && budget),
        ...(keepWarm !== key.cache?.keep_warm && { cache: { ...key.cache, keep_warm: keepWarm } })
      }
      if (Object.keys(body).length > 0) await call(`keys/${key.hash}`, { method: "PATCH", body })
      reload()
    }
  })

/** @param {Key} key @param {Status} status */
export const revokeKey = (key, status) =>
  openDialog({
    title: "Revoke this key?",
    action: "Revoke key",
    isDangerous: true,
    body: () => [
      h(
        "p",
        h("strong", h("bdi", key.name)),
        " will stop working within seconds. This cannot be undone. Its spend stays in the reports."
      ),
      key.id === status.key && notice("warn", "You are signed in with this key, and will be signed out.")
    ],
    submit: async () => {
      await call(`keys/${key.hash}`, { method: "DELETE" })
      reload()
    }
  })
