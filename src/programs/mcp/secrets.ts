import * as Redacted from "effect/Redacted"
import { redactText } from "../../schema/audit/redact/json.js"
import { REDACTED } from "../../schema/audit/redact/scan.js"
import { reveal } from "../../schema/internal/headers.js"

/** A shorter plain value is a setting such as `1` or `debug`, and hiding it would garble every message. */
const MIN_CHARS = 8

/** A server may quote only the token of `Bearer TOKEN` or `--key=TOKEN`, or one line of a private key. */
const formsOf = (value: string | Redacted.Redacted): ReadonlyArray<string> => {
  const text = reveal(value)
  const forms = [text, ...text.split(/\s+/), text.replace(/^-[\w-]+=/, "")].flatMap((it) => [
    it,
    JSON.stringify(it).slice(1, -1)
  ])
  return forms.filter(
    (form) => form.length >= MIN_CHARS || (form === text && text !== "" && Redacted.isRedacted(value))
  )
}

/** Gives a function that hides `values`, and whatever else looks like a credential, in text that a server wrote. */
export const hiding = (values: ReadonlyArray<string | Redacted.Redacted>): ((text: string) => string) => {
  const forms = [...new Set(values.flatMap(formsOf))].sort((a, b) => b.length - a.length)
  return (text) => redactText(forms.reduce((hidden, form) => hidden.replaceAll(form, REDACTED), text))
}
