import { hideLabelled, LABEL, WORD } from "./labels.js"
import { foldName, type IsSecret, MIN_KEY_CHARS } from "./names.js"
import { anyOf, endOfBrackets, hide, REDACTED, rewrite, skip } from "./scan.js"
import { redactShapes } from "./shapes.js"

/** `["API_KEY"]` is a label, though it is JSON too. */
const LABEL_OR_JSON = new RegExp(anyOf(LABEL, /\{(?=\s*")|\[(?=\s*["[{])(?!"[\w-]{1,64}"\])/), "g")

const TAG = /<(?:\w{1,32}:)?([\w.-]{1,64})(?:\s[^<>]*)?(?<!\/)>(?=([^<]{0,32}))/g
/** Without a closing tag it is a placeholder, as in "login <password>", unless the text is cut short there. */
const CONTENT = /\s*<!\[CDATA\[.*?(?:\]\]>|$)|(?!true<|false<)[^<]+(?=<\/)|[^\s<]{4}[^\s<]*$/sy

const redactElements = (text: string, isSecret: IsSecret): string =>
  rewrite(text, TAG, ({ 0: tag, 1: name = "", 2: value, index }) =>
    isSecret(name, value) ? hide(index + tag.length, skip(CONTENT, text, index + tag.length)) : undefined
  )

const CURL_USER =
  /(\s(?:-u ?|--(?:proxy-)?user[ =])(["']?)[\w.@+-]{0,64}:)(?<=curl\s[^]{0,400})(?:(?!\2).+?(?=\2|$)|[^\s"']+)/gm
/** In a sentence, what follows such a word is told from the next word by its mix of letters and digits. */
const IN_SENTENCE =
  /\b((?:api key|access token|password)(?: provided| is| was)?:? ["'`]?)(?=[\w+/=-]{0,64}\d)(?=[\w+/=-]{0,64}[a-z])[\w+/=-]{8}[\w+/=-]*/gi
const BEARER = /\b(bearer +)([\w.~+/-]*[\w~+/-]=*)/gi
const USER_INFO = /:\/\/[^\s/?#"']+@/g
const QUERY_VALUE = /([?&]([\w.%-]{1,64})=)([^\s&#"'<>()\\]+)/g

/** Too common to mean a credential anywhere but in a URL. */
const SECRET_PARAMETER = /(^|_)(sig|signature|pass|pwd|app_?id|session(_?id)?)$/
/** Even there, a short one is a status or the id of a ticket. */
const KEY_PARAMETER = /(^|_)key$|^code$/
const OPAQUE = /^(?=\D*\d)[A-Za-z\d]{32}[A-Za-z\d]*$/

const isSecretParameter = (name: string, value: string): boolean =>
  SECRET_PARAMETER.test(name) || (value.length >= MIN_KEY_CHARS && KEY_PARAMETER.test(name)) || OPAQUE.test(value)

/** `redactIfJson` is offered each list and object in the text, and gives `undefined` for one that is not JSON. */
export const redactProse = (
  given: string,
  isSecret: IsSecret,
  redactIfJson: (text: string) => string | undefined
): string => {
  const text = redactElements(redactShapes(given), isSecret)
  // What is not JSON is read as prose, and not tried again from each bracket inside it.
  let tried = 0
  return rewrite(text, LABEL_OR_JSON, (match) => {
    if (match[1] !== undefined) return hideLabelled(text, match, isSecret)
    if (match.index < tried) return undefined
    tried = endOfBrackets(text, match.index)
    const json = redactIfJson(text.slice(match.index, tried))
    return json === undefined ? undefined : [match.index, tried, json]
  })
    .replace(CURL_USER, `$1${REDACTED}`)
    .replace(IN_SENTENCE, `$1${REDACTED}`)
    .replace(BEARER, (whole, scheme: string, token: string) => (WORD.test(token) ? whole : scheme + REDACTED))
    .replace(USER_INFO, `://${REDACTED}@`)
    .replace(QUERY_VALUE, (whole, label: string, name: string, value: string) =>
      isSecretParameter(foldName(name), value) ? label + REDACTED : whole
    )
}
