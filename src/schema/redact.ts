// Finds credentials by their names and shapes, where their values are not known. The text may be anyone's, so each
// pattern is anchored or bounded, and the work stays linear. None has `{n,}`, which in V8 takes stack
// for each character.
import { endOfString } from "./exactJson.js"
import { isList, isObject, type Json, type JsonObject, parseJson } from "./json.js"

export const REDACTED = "[redacted]"
export const REDACTED_JSON = { redacted: true } as const

/** Tells by a field's name whether it holds a credential. */
export type IsSecret = (name: string) => boolean

/** `accessToken`, `access_token` and `Access-Token` are one name. */
export const foldName = (name: string): string => name.replace(/(?<=[a-z\d])(?=[A-Z])|[\s.-]+/g, "_").toLowerCase()

const anyOf = (...patterns: ReadonlyArray<RegExp>): string => patterns.map(({ source }) => source).join("|")

const SECRET_NAME = new RegExp(
  anyOf(
    /(pass_?(word|wd|phrase)(_hash|_confirmation)?|secret|token|authorization|credential|cookie)_?\d?$/,
    /(api|access|account|secret|private|signing|encryption|master|subscription)_?key_?\d?$/,
    /(password|secret|credential|cookie|api_?key|(access|refresh)_?token)s$/,
    /(^|_)(auth|jwt|bearer)$|_pwd$|(db|smtp|user|admin)_?pass$/
  )
)

/** A place in a list, or a piece of a model's text. */
const INNOCENT_TOKEN =
  /(^|_)((next)?page|next|continuation|pagination|sync|idempotency|max|per|first|last|stop|[be]os|pad|unk)_?token$/

export const isSecretName: IsSecret = (name) => {
  const folded = foldName(name)
  return SECRET_NAME.test(folded) && !INNOCENT_TOKEN.test(folded)
}

/** Keys that their issuers mark with a prefix, and JSON Web Tokens. */
const MARKED_KEY = new RegExp(
  `(?<![\\w-])(?:${anyOf(
    /(?:c?sk|xai|glpat|xox[a-z])-(?=[\w-]{0,40}[A-Z\d])[\w-]{12}[\w-]*/,
    /(?:[sr]k_(?:live|test)|gsk|hf|gh[oprsu]|github_pat|npm|whsec|shpat)_[A-Za-z\d]{16}\w*/,
    /AIza[\w-]{35}(?![\w+/-])|ya29\.[\w.-]{16}[\w.-]*|A[KS]IA[A-Z\d]{16}(?![\w+/])/,
    /hd-[\w-]{43}(?![\w-])/,
    /eyJ[\w-]{8}[\w-]*\.[\w-]{8}[\w-]*\.[\w-]*/
  )})`,
  "g"
)

const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|$)/gs
const BEARER = /\b(bearer +)([\w.~+/-]*[\w~+/-]=*)/gi
const USER_INFO = /:\/\/[^\s/?#"']+@/g
/** Slack's and Discord's webhooks and Telegram's bots have their key in the path. */
const KEY_IN_PATH = /(hooks\.slack\.com\/\w+\/|discord(?:app)?\.com\/api\/webhooks\/|\/bot\d+:)[\w/-]{16}[\w/-]*/g
const QUERY_VALUE = /([?&]([\w.%-]{1,64})=)([^\s&#"'<>()\\]+)/g

/** Too common to mean a credential anywhere but in a URL. */
const SECRET_PARAMETER = /(^|_)(key|sig|signature|pass|pwd|app_?id|session(_?id)?)$|^code$/
const OPAQUE = /^(?=\D*\d)[A-Za-z\d]{32}[A-Za-z\d]*$/

/** `name=`, `name:` or `--name`. The name may be in quotes, which may be escaped. */
const LABEL =
  /(?<![\w-])((?:API |api |Api )?[\w-]{1,64})(?:\\{0,7}["'])?[ \t]{0,8}(=>|=(?!=)|:(?!:)|(?<=--[\w-]{1,64} )(?=\w))[ \t]{0,8}/g
const QUOTED_VALUE = /(\\{0,7}["'])(.*?)(?:(?<!\\)\1|$)/my
const BARE_VALUE = /(?:(?:Bearer|Basic|Token|Bot) +)?(?:\[redacted\]|[^\s"'&,;()[\]{}<>\\][^\s"'&,;)}\\]*)/iy
const LINE_VALUE = /[^\r\n"'\\[{]+/y
const WORD = /^[A-Za-z][a-z]{0,14}[.:!?]?$/

const matchAt = (pattern: RegExp, text: string, at: number): RegExpExecArray | null => {
  pattern.lastIndex = at
  return pattern.exec(text)
}

/** A stretch of text, and what takes its place. */
type Edit = readonly [start: number, end: number, text: string]

/** `editAt` is asked at each match of `pattern` that no earlier edit covers. */
const rewrite = (text: string, pattern: RegExp, editAt: (match: RegExpExecArray) => Edit | undefined): string => {
  let [result, copied] = ["", 0]
  for (let match = matchAt(pattern, text, 0), next; match !== null; match = matchAt(pattern, text, next)) {
    const edit = editAt(match)
    next = edit?.[1] ?? match.index + match[0].length
    if (edit === undefined) continue
    result += text.slice(copied, edit[0]) + edit[2]
    copied = next
  }
  return result + text.slice(copied)
}

const redactLabelled = (text: string, isSecret: IsSecret): string =>
  rewrite(text, LABEL, ({ 0: label, 1: name = "", 2: sign, index }) => {
    if (!isSecret(name)) return undefined
    const at = index + label.length
    const [, quote = "", quoted] = matchAt(QUOTED_VALUE, text, at) ?? []
    if (quoted !== undefined) return [at + quote.length, at + quote.length + quoted.length, quoted && REDACTED]
    // These headers hold lists.
    const [value] =
      matchAt(sign === ":" && /cookie|authorization/i.test(name) ? LINE_VALUE : BARE_VALUE, text, at) ?? []
    if (value === undefined || /^(true|false|null)$/.test(value)) return undefined
    // "Invalid token: expired" is a sentence, and "token: abc" on a line of its own is a setting.
    const isInSentence = sign === ":" && /\w $/.test(text.slice(Math.max(index - 2, 0), index))
    return isInSentence && WORD.test(value) && !/pass/i.test(name) ? undefined : [at, at + value.length, REDACTED]
  })

const redactProse = (text: string, isSecret: IsSecret): string =>
  redactLabelled(text.replace(PRIVATE_KEY, REDACTED), isSecret)
    .replace(MARKED_KEY, REDACTED)
    .replace(BEARER, (whole, scheme: string, token: string) => (WORD.test(token) ? whole : scheme + REDACTED))
    .replace(USER_INFO, `://${REDACTED}@`)
    .replace(KEY_IN_PATH, `$1${REDACTED}`)
    .replace(QUERY_VALUE, (whole, label: string, name: string, value: string) =>
      SECRET_PARAMETER.test(foldName(name)) || OPAQUE.test(value) ? label + REDACTED : whole
    )

const QUOTE = /"/g
const JSON_TOKEN = /["[\]{}]|[^\s"[\]{},:]+/g
const COLON = /\s*:\s*(?!\s|true|false|null)/y

/** Of valid JSON. A regular expression would run out of stack on a long string. */
const endOfValue = (json: string, start: number): number => {
  let [end, depth] = [start, 0]
  do {
    const { 0: token, index } = matchAt(JSON_TOKEN, json, end)!
    depth += Number(token === "{" || token === "[") - Number(token === "}" || token === "]")
    end = token === '"' ? endOfString(json, index) + 1 : index + token.length
  } while (depth > 0)
  return end
}

/** Each level is read again by all those around it. */
const MAX_NESTING = 8

/** JSON is edited as text, since parsing and writing it would round its long numbers and change its spacing. */
const redactNested = (text: string, isSecret: IsSecret, nesting: number): string => {
  if (!/^\s*["[{]/.test(text) || parseJson(text) === undefined) return redactProse(text, isSecret)
  if (nesting === MAX_NESTING) return REDACTED
  return rewrite(text, QUOTE, ({ index }) => {
    const end = endOfString(text, index) + 1
    const literal = text.slice(index, end)
    const inner = JSON.parse(literal) as string
    const [colon] = matchAt(COLON, text, end) ?? []
    if (colon !== undefined && isSecret(inner))
      return [end + colon.length, endOfValue(text, end + colon.length), JSON.stringify(REDACTED_JSON)]
    const redacted = redactNested(inner, isSecret, nesting + 1)
    return [index, end, redacted === inner ? literal : JSON.stringify(redacted)]
  })
}

/** Hides the credentials in a message, a URL or JSON text, and leaves every other character as it is. */
export const redactText = (text: string, isSecret: IsSecret = isSecretName): string => redactNested(text, isSecret, 0)

/** A JSON Schema names a field without holding its value, unless it gives one. */
const onlyDescribes = (schema: Json): boolean =>
  isObject(schema) && !["default", "const", "enum", "examples"].some((keyword) => keyword in schema)

/** Hides the value under each secret key, and the credentials in every string. */
export const redactJson = (value: Json, isSecret: IsSecret = isSecretName): Json => {
  const fields = (object: JsonObject, areSchemas: boolean): JsonObject =>
    Object.fromEntries(
      Object.entries(object).flatMap(([key, inner]) => {
        if (inner === undefined) return []
        const isInnocent = inner === null || typeof inner === "boolean" || (areSchemas && onlyDescribes(inner))
        if (!isInnocent && isSecret(key)) return [[key, REDACTED_JSON]]
        const holdsSchemas = key === "properties" && [object.type].flat().includes("object") && isObject(inner)
        return [[key, holdsSchemas ? fields(inner, true) : redactJson(inner, isSecret)]]
      })
    )
  if (typeof value === "string") return redactText(value, isSecret)
  if (isList(value)) return value.map((item) => redactJson(item, isSecret))
  return isObject(value) ? fields(value, false) : value
}
