import { anyOf, hide, matchAt, REDACTED, rewrite } from "./scan.js"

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

// The rest can be told by their shape alone, whatever words stand around them.

/** Keys that their issuers mark with a prefix, and JSON Web Tokens. One may follow an escaped line break. */
const MARKED_KEY = new RegExp(
  String.raw`(?<!(?<!\\)[\w-]|\\[^\Wnrt])(?:${anyOf(
    /(?:c?sk|xai|glpat|xox[a-z])-(?=[\w-]{0,40}[A-Z\d])[\w-]{12}[\w-]*/,
    /(?:[sr]k_(?:live|test)|gsk|hf|gh[oprsu]|github_pat|npm|whsec|shpat)_[A-Za-z\d]{16}\w*/,
    /AIza[\w-]{35}(?![\w+/-])|ya29\.[\w.-]{16}[\w.-]*|A[KS]IA[A-Z\d]{16}(?![\w+/])/,
    /hd-[\w-]{43}(?![\w-])/,
    /eyJ[\w-]{8}[\w-]*\.[\w-]{8}[\w-]*\.[\w-]*/
  )})`,
  "g"
)

/** Slack's and Discord's webhooks and Telegram's bots have their key in the path. */
const KEY_IN_PATH = /(hooks\.slack\.com\/\w+\/|discord(?:app)?\.com\/api\/webhooks\/|\/bot\d+:)[\w/-]{16}[\w/-]*/g

/** A password may hold `/`, `#` or `@` unescaped. A port is none, though its path may have an `@`. */
const URL_PASSWORD = /(:\/\/[^\s/?#:"'[]*:)(?!\d{1,5}[/?,])[^\s"']*?(?:(@(?:[^\s/?"']*@)?)|(?=:\/\/|[\s"']|$))/g

const PRIVATE_KEY =
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(.*?)(?:(-----END [A-Z ]{0,40}-----)|(?=-----BEGIN )|$)/gs

/** A key that is cut short ends with its last line of Base64, so that a question about it stays. */
const CUT_KEY = /.*[A-Za-z\d+/]{16}[A-Za-z\d+/=]*(?:(?:\r?\n|\\n)[A-Za-z\d+/=]+$)?/sy

const redactPrivateKeys = (text: string): string =>
  rewrite(text, PRIVATE_KEY, ({ 0: whole, 1: body = "", 2: footer, index }) => {
    const end = index + whole.length
    if (footer !== undefined) return hide(index, end)
    const [key] = matchAt(CUT_KEY, body, 0) ?? []
    return key === undefined ? undefined : hide(index, end - body.length + key.length)
  })

/** Hides keys with a known prefix, JSON Web Tokens, private keys and the passwords of URLs. */
export const redactShapes = (text: string): string =>
  redactPrivateKeys(text)
    .replace(MARKED_KEY, REDACTED)
    .replace(KEY_IN_PATH, `$1${REDACTED}`)
    .replace(URL_PASSWORD, (whole, user: string, at?: string) => (at === undefined ? whole : `${user}${REDACTED}@`))
