import * as Either from "effect/Either"
import { parseArgs } from "node:util"
import { suggestName } from "../../schema/internal/nearest.js"
import { UsageError } from "./failure.js"
import type { Signature } from "./signature.js"

const refuse = (message: string): Either.Either<never, UsageError> => Either.left(new UsageError({ message }))

const tokenise = ({ options }: Signature, args: ReadonlyArray<string>) => {
  const known = options.map(({ name, alias, value }) => {
    const type = value === undefined ? "boolean" : "string"
    return [name.slice(2), { type, ...(alias && { short: alias.slice(1) }) }] as const
  })
  return parseArgs({ args: [...args], options: Object.fromEntries(known), strict: false, tokens: true }).tokens
}

export const asksForHelp = (signature: Signature, args: ReadonlyArray<string>): boolean =>
  tokenise(signature, args).some((token) => token.kind === "option" && /^(-h|--help)$/.test(args[token.index]!))

/**
 * Rewrites a command line so that @effect/cli can read it in one way only. Left alone, it takes an unknown or
 * incomplete option for an argument, and the "no" of `--json no way` for the switch's value.
 */
export const disambiguate = (
  signature: Signature,
  args: ReadonlyArray<string>
): Either.Either<ReadonlyArray<string>, UsageError> => {
  const values = new Map<string, string>()
  const operands: Array<string> = []
  for (const token of tokenise(signature, args)) {
    if (token.kind === "positional") operands.push(token.value)
    if (token.kind !== "option") continue
    const { rawName, value, inlineValue } = token
    const option = signature.options.find(({ name, alias }) => rawName === name || rawName === alias)
    if (option === undefined) {
      const word = args[token.index]!.replace(/[=\s].*/s, "")
      const names = signature.options.map(({ name }) => name)
      return refuse(`Unknown option ${word}. ${suggestName(word, names)} Text that starts with a dash goes after --.`)
    }
    if (values.has(option.name)) return refuse(`${option.name} is given twice.`)
    if (option.value === undefined && value !== undefined) return refuse(`${rawName} takes no value.`)
    if (option.value !== undefined && (!value?.trim() || (!inlineValue && value.startsWith("-"))))
      return refuse(`${rawName} needs a value: ${rawName} ${option.value}`)
    values.set(option.name, value ?? "true")
  }
  return Either.right([...[...values].flat(), "--", ...operands])
}
