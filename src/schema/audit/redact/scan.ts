// The text may be anyone's, so every pattern in this folder is anchored, bounded or sure to match, and the work stays
// linear. None has `{n,}` or repeats a group without a bound, which in V8 takes stack for each character.
import { endOfString } from "../../internal/exactJson.js"

export const REDACTED = "[redacted]"

export const anyOf = (...patterns: ReadonlyArray<RegExp>): string => patterns.map(({ source }) => source).join("|")

export const matchAt = (pattern: RegExp, text: string, at: number): RegExpExecArray | null => {
  pattern.lastIndex = at
  return pattern.exec(text)
}

/** Where a sticky pattern ends, or `at` if it does not match. */
export const skip = (pattern: RegExp, text: string, at: number): number =>
  at + (matchAt(pattern, text, at)?.[0].length ?? 0)

/** A stretch of text, and what takes its place. */
export type Edit = readonly [start: number, end: number, text: string]

export const hide = (start: number, end: number): Edit | undefined => (end > start ? [start, end, REDACTED] : undefined)

/** `editAt` is asked at each match of `pattern` that no earlier edit covers. */
export const rewrite = (
  text: string,
  pattern: RegExp,
  editAt: (match: RegExpExecArray) => Edit | undefined
): string => {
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

const BRACKET_OR_STRING = /\\.|'[^'\n]*'|["[\]{}]/g

/** The end of the list or object that opens at `start`, or of the text if it is cut short. */
export const endOfBrackets = (text: string, start: number): number => {
  let [end, depth] = [start, 0]
  do {
    const match = matchAt(BRACKET_OR_STRING, text, end)
    if (match === null) return text.length
    const { 0: token, index } = match
    depth += Number(token === "{" || token === "[") - Number(token === "}" || token === "]")
    end = token === '"' ? endOfString(text, index) + 1 : index + token.length
  } while (depth > 0)
  return end
}
