// Forms, and modal dialogs that hold one.
import { messageOf } from "./api.js"
import { h, render } from "./dom.js"
import { events, redraw } from "./store.js"
import { button, notice } from "./widgets.js"

/** @import { Child, Props } from "./dom.js" */
/** @typedef {(fields: Record<string, string | undefined>) => unknown} Submit */

/** @param {string} label @param {Child} control @param {string} [hint] */
export const field = (label, control, hint) =>
  h("div.field", h("label", h("span", label), control), hint && h("p.note", hint))

/** @param {Props} props */
export const input = (props) => h("input", { autocomplete: "off", spellcheck: "false", ...props })

/** Makes a form that is sent once at a time, and that shows what `submit` throws. @param {Submit} submit */
export const makeForm = (submit) => {
  let isBusy = false
  let error = ""

  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  const onsubmit = async (event) => {
    event.preventDefault()
    if (isBusy) return
    const fields = [...new FormData(event.target)].map(([name, value]) => [name, String(value).trim()])
    isBusy = true
    error = ""
    redraw()
    try {
      await submit(Object.fromEntries(fields))
    } catch (thrown) {
      error = messageOf(thrown)
    }
    isBusy = false
    redraw()
  }

  /** @param {Child} fields @param {Child} buttons */
  return (fields, buttons) =>
    h(
      "form",
      { onsubmit, "aria-busy": isBusy },
      fields,
      h("div", { role: "alert" }, error && notice("bad", error)),
      h("footer", buttons)
    )
}

/**
 * It lies outside the page, so it outlasts refreshes and even a sign-out. Without `submit` it only informs.
 * `submit` may give a function that opens the next dialog, once this one has handed the focus back.
 * @param {{ title: string, body: () => Child, action: string, submit?: Submit, isDangerous?: boolean }} options
 */
export const openDialog = ({ title, body, action, submit, isDangerous }) => {
  const dialog = document.body.appendChild(document.createElement("dialog"))
  const form = makeForm(async (fields) => {
    const next = await submit?.(fields)
    dialog.close()
    if (typeof next === "function") next()
  })
  const buttons = [
    submit && button({ onclick: () => dialog.close() }, "Cancel"),
    button({ type: "submit", class: isDangerous ? "danger" : "primary" }, action)
  ]
  const draw = () => render(dialog, [h("h2", title), form(body(), buttons)])
  events.addEventListener("redraw", draw)
  dialog.onclose = () => {
    events.removeEventListener("redraw", draw)
    dialog.remove()
  }
  dialog.ariaLabel = title
  draw()
  dialog.showModal()
}
