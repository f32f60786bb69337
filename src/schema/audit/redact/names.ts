import { anyOf } from "./scan.js"

/** Tells whether a field holds a credential. `value` is the start of its text, and absent for a list or object. */
export type IsSecret = (name: string, value?: string) => boolean

/** Where a name often means something else, a value that is shorter than this is taken for data. */
export const MIN_KEY_CHARS = 16

/** `userToken`, `user_token`, `User-Token` and `user[token]` are one name. */
export const foldName = (name: string): string =>
  name
    .replace(/(?<=[a-z\d])(?=[A-Z])|[\s.[-]+/g, "_")
    .replaceAll("]", "")
    .toLowerCase()

const SECRET_NAME = new RegExp(
  anyOf(
    /(pass_?(word|wd|phrase)|secret)(_?(hash|confirm|confirmation|repeat|value|string|binary|key_?base))?_?\d?$/,
    /(token|authorization|credential|cookie)_?\d?$/,
    /(api|app|auth|access|account|secret|private|signing|encryption|master|subscription|license)_?key_?\d?$/,
    /(password|secret|credential|cookie|api_?key|(access|refresh)_?token)s$/,
    /(^|_)(auth|jwt|bearer)$|(db|sql|pg|redis|smtp|mail|ftp|proxy|user|admin|root)_?pass$/
  )
)

/** A place in a list, or a piece of a model's text. */
const NON_SECRET_TOKEN =
  /(^|_)((next)?page|next|continuation|pagination|sync|idempotency|max|per|first|last|stop|[be]os|pad|unk)_?token$/

const DIRECTORY = /^(~?\/|[A-Za-z]:[\\/])/
const COUNT = /^\d{1,4}$/

export const isSecretName: IsSecret = (name, value) => {
  const folded = foldName(name)
  if (folded === "pwd") return value !== undefined && !DIRECTORY.test(value)
  if (folded === "pass") return value !== undefined && !COUNT.test(value)
  return folded.endsWith("_pwd") || (SECRET_NAME.test(folded) && !NON_SECRET_TOKEN.test(folded))
}
