// Some servers fill the first or the last delta of a tool call with `{}`, beside the real arguments.
import { parseJson } from "../../../../schema/internal/json.js"

/** Keeps the work on each delta small when a model writes white space without end. */
const LONGEST = 16

export const isPlaceholder = (text: string): boolean => text.length <= LONGEST && /^\s*\{\s*\}\s*$/.test(text)

export const mayBecomePlaceholder = (text: string): boolean => text.length <= LONGEST && /^\s*\{\s*(\}\s*)?$/.test(text)

export const withoutPlaceholder = (text: string): string => text.replace(/^\s*(?:\{\s*\}\s*){1,8}(?=\{)/, "")

/** Whether `fragment` is a placeholder after arguments that are complete. */
export const trailsArguments = (written: string, fragment: string): boolean =>
  fragment === "{}" && written.endsWith("}") && parseJson(written) !== undefined

/** For a placeholder that came joined to the arguments, or in pieces. */
export const withoutTrailingPlaceholder = (text: string): string =>
  text.slice(0, -LONGEST) + text.slice(-LONGEST).replace(/(?<=\})\s*\{\s*\}\s*$/, "")
