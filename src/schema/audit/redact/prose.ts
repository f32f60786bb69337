// Finds credentials in text that is not JSON: a message, a setting, source code or a command. A value that is hidden in
// part looks safe and is not, so where its end is in doubt, more is hidden.
import { anyOf, type Edit, endOfBrackets, hide, matchAt, REDACTED, rewrite, skip } from "./scan.js"
import { foldName, type IsSecret, MIN_KEY_CHARS, redactShapes } from "./secrets.js"

const SIGN = anyOf(
  // A declaration with a type.
  /(?::[ \t]?[\w&.<>[\]?]{1,32}(?: \| \w{1,16})?| string) =(?= ?[bfr]?["'`])/,
  /[ \t]*(?:=>|:=|=(?!=)|:(?!:)(?:\*\*(?= ))?)/,
  // A flag, unless a sentence speaks of it, and SQL.
  /(?<=--[\w-]{1,64}) (?![-<[]|(?:is|was|must|requires|and|or|to|flag|option)\s)|(?<=PASSWORD|password) (?=')/,
  // A pair in a list of pairs.
  /(?<=[[,]\s{0,16}[[(] ?["'][\w-]{1,64}["']),(?= ?["'])/
)

/** A name, the quote, bracket or emphasis that closes it, and a sign such as `=`. */
const LABEL: RegExp = new RegExp(
  String.raw`(?<![\w-])((?:API |api |Api )?[\w-]{1,64})(?![\w-])(\\{0,7}["'])?(?:\]|%5D|\*\*)?(${SIGN})[ \t]*`,
  "g"
)

/** What stands before a label. */
const LINE_START = /(?<=^([ \t>*#+-]{0,80})(?:export |set |ENV )?[\w.]{0,80})/my
const OPENING_QUOTE = /(?<=(?<![\w\\])(\\{0,7}["'`]))/y
const AFTER_WORD = /(?<=\w )/y
/** A path or a thing that could not be done, so that the reason follows. */
const AFTER_FAILURE = /(?<=\/|(?:ed to|able to|not) [a-z]{1,15} (?:the )?)/y
const NAME_OF_PAIR = /(?<=(?:name|key)\W{1,8}(\w[\w.-]{0,63})\W{1,80})/iy

const QUOTE = /[bfru]?("""|'''|\\{0,7}["'`])/y
const SCHEME = /(?:Bearer|Basic|Token|Bot) +/iy
const FIRST_WORD = /[^\s"'`,;&)}]{0,32}/y
const SPACE = /\s*/y
const REST_OF_LINE = /.*/y

/** Within a line, punctuation ends a value only before a space or the next field. */
const END = /[)}\],;]{0,8}(?:[\r\n]|\\{1,7}[nr]|\\{0,7}["'`](?!\w)|<\/|$)|[)}\],;]{1,8}\s|[&;,][\w.%[\]-]{1,64}[=:]/
  .source
const REST_OF_WORD = new RegExp(String.raw`[^]*?(?=\s|${END})`, "y")
const REST_OF_PHRASE = new RegExp(String.raw`[^]*?(?=${END})`, "y")

const WORD: RegExp = /^[A-Za-z][a-z]{0,14}[.:!?]?$/
const TWO_WORDS = /[A-Za-z][a-z]{0,14} [a-z]{1,15}(?![^\s.,:])/y
const ERROR_CODE = /^(\d{1,3}|E[A-Z]{3,12}:?)$/

/** The tag of an error, as in "InvalidToken: Sign in again". */
const ERROR_TAG = /^(Invalid|Missing|Expired|Bad|Wrong|Weak|No|Unknown|Unexpected)[A-Z]/

const endOfQuoted = (text: string, start: number, quote: string, spansLines: boolean): number => {
  for (let at = start; at < text.length; at++) {
    if (text.startsWith(quote, at) && text[at - 1] !== "\\") return at
    if (!spansLines && (text[at] === "\n" || text[at] === "\r")) return at
  }
  return text.length
}

const NEXT_LINE = /\s*\n([ \t]*)(?=\S)(- )?.*/y

/** In YAML a value goes on over the lines that are indented further, and a list needs no indent. */
const endOfBlock = (text: string, start: number, indent: number): number => {
  let end = skip(REST_OF_LINE, text, start)
  const mayBeList = end === start
  for (let line; (line = matchAt(NEXT_LINE, text, end)) !== null; end += line[0].length) {
    const deeper = line[1]!.length - indent
    if (deeper < 0 || (deeper === 0 && !(mayBeList && line[2]))) break
  }
  return end
}

/** "Invalid token: expired" and "auth: no such user" are sentences, but a password may well be plain words. */
const isSentence = (text: string, name: string, index: number, at: number, word: string): boolean => {
  const isTag = ERROR_TAG.test(name)
  const hasWords = matchAt(TWO_WORDS, text, at) !== null
  // Test runners print this before the name of a test.
  if (name === "PASS") return true
  if (hasWords && matchAt(AFTER_FAILURE, text, index) !== null) return true
  if (!isTag && /pass|pwd/i.test(name)) return false
  if (!isTag && matchAt(AFTER_WORD, text, index) === null) return hasWords && !/secret/i.test(name)
  if (/^cookies?$/i.test(name)) return !word.includes("=") && word.length < MIN_KEY_CHARS
  return WORD.test(word) || ERROR_CODE.test(word)
}

/** The edit that hides the value after a match of `LABEL`, if that names a credential. */
const hideLabelled = (text: string, match: RegExpExecArray, isSecret: IsSecret): Edit | undefined => {
  const { 0: label, 1: written = "", 2: nameQuote, 3: sign = "", index } = match
  const name = (/^value$/i.test(written) && matchAt(NAME_OF_PAIR, text, index)?.[1]) || written
  const at = nameQuote ? skip(SPACE, text, index + label.length) : index + label.length
  const [opening = "", quote] = matchAt(QUOTE, text, at) ?? []
  const start = skip(SCHEME, text, at + opening.length)
  const word = text.slice(start, skip(FIRST_WORD, text, start))
  const isBracketed = text[at] === "[" || text[at] === "{"
  const isContainer = isBracketed && /^.[\s"'\\[{]/.test(text.slice(at, at + 2))
  if (!isSecret(name, isContainer ? undefined : word)) return undefined

  const indent = nameQuote ? undefined : matchAt(LINE_START, text, index)?.[1]?.length
  const isFlag = name.startsWith("--")
  const startsLine = indent !== undefined && !isFlag
  const hasColon = /^\s*:\**$/.test(sign)
  const enclosing = nameQuote ? undefined : matchAt(OPENING_QUOTE, text, index)?.[1]

  if (quote !== undefined) {
    // The quote closes a string, as in `input("Password: ")`.
    if (quote === enclosing && /^[),]/.test(text.slice(start, start + 1))) return undefined
    const end = endOfQuoted(text, at + opening.length, quote, startsLine || quote.length === 3)
    // Shells and YAML join quoted pieces.
    const goesOn = startsLine && /[^\s,;)}\]]/.test(text.charAt(end + quote.length))
    return goesOn ? hide(at, skip(REST_OF_LINE, text, end)) : hide(at + opening.length, end)
  }
  if (/^(true|false|null)$/.test(word)) return undefined
  if (hasColon && !nameQuote && start === at && isSentence(text, name, index, at, word)) return undefined
  if (startsLine) {
    if (isContainer) return hide(at, skip(REST_OF_LINE, text, endOfBrackets(text, at)))
    return hide(at, hasColon ? endOfBlock(text, at, indent) : skip(REST_OF_LINE, text, at))
  }
  const rest = isBracketed ? endOfBrackets(text, at) : start
  if (enclosing !== undefined && !isFlag) return hide(at, endOfQuoted(text, rest, enclosing, false))
  // These headers hold lists, with quotes in them.
  if (hasColon && !nameQuote && /cookie|authorization/i.test(name)) return hide(at, skip(REST_OF_LINE, text, rest))
  return hide(at, skip(hasColon && /pass|pwd/i.test(name) ? REST_OF_PHRASE : REST_OF_WORD, text, rest))
}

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
