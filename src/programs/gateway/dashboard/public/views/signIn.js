import { call } from "../api.js"
import { field, input, makeForm } from "../dialog.js"
import { h } from "../dom.js"
import { brand } from "../shell.js"
import { signIn } from "../store.js"
import { button, notice, snippet } from "../widgets.js"

const form = makeForm(async ({ key = "" }) => {
  // Anything else cannot be sent in a header.
  if (!/^[!-~]+$/.test(key)) throw new Error("That is not a key. A key has no spaces or accents.")
  await call("admin/status", { key })
  signIn(key)
})

/** @param {string} reason */
export const signInPage = (reason) =>
  h(
    "main.gate",
    brand(),
    h(
      "section.card",
      h("h1", "Sign in to the gateway"),
      reason && notice("warn", reason),
      form(
        field(
          "Admin key",
          input({ type: "password", name: "key", required: true, placeholder: "hd-…" }),
          "It stays in this tab, and is forgotten when the tab closes."
        ),
        button({ type: "submit", class: "primary" }, "Sign in")
      )
    ),
    h(
      "div.help",
      h("p.muted", "No admin key yet? Run this where the gateway runs:"),
      snippet("heddle keys add --id admin --scopes admin", "the command")
    )
  )
