import { getSystemErrorMap } from "node:util"
import * as Predicate from "effect/Predicate"

/** Completes "PATH cannot be …" with the system's own reason, such as "no such file or directory". */
export const fileProblem = (path: string, verb: string, error: unknown): { readonly message: string } => {
  const known = Predicate.hasProperty(error, "errno") ? getSystemErrorMap().get(Number(error.errno)) : undefined
  return { message: `${path} cannot be ${verb}: ${known?.[1] ?? String(error)}.` }
}

export const NOT_UTF8 = "is not UTF-8 text. Save the file again as UTF-8."

/** UTF-16 with no byte-order mark is valid UTF-8, in which every other character is a zero. */
export const hasWideCharacters = (text: string): boolean => /\0[^\0]\0/.test(text)
