// A double cannot hold an id of 19 digits, and `JSON.parse` rounds it in silence. In exact JSON such a number is a
// marked string, so that it survives every copy on its way from one text to another. The mark is private to a process:
// exact JSON ends in `stringifyExact` or `toPlainJson`, and is neither stored nor given to users.
import { randomUUID } from "node:crypto"
import { sha256, sortedJson } from "./digest.js"
import { isJson, type Json, MAX_JSON_DEPTH, parseJson } from "./json.js"

let madeMark: string | undefined

/**
 * Random, so that no text of a user or a model can pass for a number. It is made on first use, since workerd gives no
 * random values while a module loads. Its first character is rare, which makes a long text quick to search.
 */
const mark = (): string => (madeMark ??= `~number-${randomUUID()}:`)

/** The quotes are escaped where a schema is written into a string, as for a prompt. */
const markedNumbers = (): RegExp => new RegExp(String.raw`(\\{0,7})"${mark()}([-+.\deE]+)\1"`, "g")

/** A double keeps any 15 digits, under any exponent of two. */
const MANY_DIGITS = /\d(?:[\d.]{15}|[eE][-+]?\d{3}\d*\s*(?:[,}\]]|$))/

/** The digits of a number that is marked, or `undefined` for any other value. */
export const exactDigits = (value: unknown): string | undefined =>
  typeof value === "string" && value.startsWith(mark()) ? value.slice(mark().length) : undefined

const significant = (literal: string): string => literal.replace(/e.*|\D/gi, "").replace(/^0+/, "")

/** Whether the nearest double is written as the same number again. */
const survives = (literal: string): boolean => {
  const [written, kept] = [significant(literal), significant(Number(literal).toExponential())]
  return written.startsWith(kept) && !/[1-9]/.test(written.slice(kept.length))
}

/** The place of the quote that closes the string at `start`. */
export const endOfString = (text: string, start: number): number => {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let slashes = 0
    while (text[at - slashes - 1] === "\\") slashes++
    if (slashes % 2 === 0) return at
  }
  return text.length
}

const markNumbers = (text: string): string => {
  const tokens = /"|-?\d[\d.]*(?:e[-+]?\d+)?/gi
  let marked = ""
  let copied = 0
  for (let token = tokens.exec(text); token !== null; token = tokens.exec(text)) {
    if (token[0] === '"') tokens.lastIndex = endOfString(text, token.index) + 1
    else if (MANY_DIGITS.test(token[0]) && !survives(token[0])) {
      marked += `${text.slice(copied, token.index)}"${mark()}${token[0]}"`
      copied = tokens.lastIndex
    }
  }
  return marked + text.slice(copied)
}

/** What is too deep to be JSON is left for the caller's check to refuse. */
const replaceMarked = (
  value: Json,
  replace: (digits: string) => Json,
  except?: ReadonlySet<string>,
  depth = 0
): Json => {
  const digits = exactDigits(value)
  if (digits !== undefined) return replace(digits)
  if (typeof value !== "object" || value === null || depth > 2 * MAX_JSON_DEPTH) return value
  const before = Object.entries(value) as Array<[string, Json]>
  const after = before.map(([key, item]) => (except?.has(key) ? item : replaceMarked(item, replace, except, depth + 1)))
  if (after.every((item, at) => item === before[at]![1])) return value
  return Array.isArray(value) ? after : Object.fromEntries(before.map(([key], at) => [key, after[at]]))
}

/** As `parseJson`, and exact: everywhere, or with `keys` only in what stands under one of those. */
export const parseExact = (text: string, keys?: ReadonlySet<string>): Json | undefined => {
  const value = parseJson(text)
  if (value === undefined || !MANY_DIGITS.test(text)) return value
  const marked = markNumbers(text)
  const exact = marked.length === text.length ? undefined : parseJson(marked)
  if (exact === undefined) return value
  return keys === undefined ? exact : replaceMarked(exact, Number, keys)
}

const unmark = (text: string): string => (text.includes(mark()) ? text.replace(markedNumbers(), "$2") : text)

export const stringifyExact = (value: Json): string => unmark(JSON.stringify(value))

/** As `digestJson`, which would hash this process's own mark on a long number. */
export const digestExact = (value: object): string => sha256(unmark(sortedJson(value)))

/** Beyond 2^53 a double loses whole units. Below, it loses only the far end of a fraction, as is expected of it. */
const isLong = (digits: string): boolean => Math.abs(Number(digits)) > Number.MAX_SAFE_INTEGER

/** A long number becomes the string of its digits. A value with no marked number is not copied. */
export const toPlainJson = (exact: Json): Json =>
  replaceMarked(exact, (digits) => (isLong(digits) ? digits : Number(digits)))

/** Plain JSON in which no long number is rounded. */
export const parseUnrounded = (text: string): Json | undefined => {
  const exact = parseExact(text)
  return exact !== undefined && MANY_DIGITS.test(text) ? toPlainJson(exact) : exact
}

/** The digits of each number that `toPlainJson` makes a string. */
export const longNumbersIn = (exact: Json): ReadonlyArray<string> => {
  const found: Array<string> = []
  replaceMarked(exact, (digits) => found.push(digits))
  return found.filter(isLong)
}

/** Exact JSON as it is stored: plain, and with its text beside it if that says more. */
export const toStored = (exact: Json): { readonly plain: Json; readonly raw?: string } => {
  const plain = toPlainJson(exact)
  return plain === exact ? { plain } : { plain, raw: stringifyExact(exact) }
}

/** Undoes `toStored`. Once a caller has changed `plain`, as to redact it, the text no longer counts. */
export const fromStored = (plain: Json, raw: string | undefined): Json => {
  const exact = raw === undefined ? undefined : parseExact(raw)
  return isJson(exact) && sortedJson([toPlainJson(exact)]) === sortedJson([plain]) ? exact : plain
}
