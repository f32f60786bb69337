import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import { parseArgs } from "node:util"
import { suggestName } from "../../schema/internal/nearest.js"
import { type Failure, UsageError } from "./failure.js"
import { columns, type Host, print } from "./host.js"

/** What a command is handed for each type of option. */
interface ValueTypes {
  readonly boolean: boolean
  readonly string: string | undefined
  readonly port: number | undefined
  /** An option that may be given several times. */
  readonly list: ReadonlyArray<string>
}

type Option = { readonly short?: string; readonly description: string } & (
  | { readonly type: "boolean"; readonly placeholder?: never }
  | { readonly type: "string" | "port" | "list"; readonly placeholder: string }
)

/** By long name, without the dashes. */
type Options = Readonly<Record<string, Option>>

export type Values<O extends Options> = { readonly [Name in keyof O]: ValueTypes[O[Name]["type"]] }

/** The positional arguments that each arity allows. */
interface Positionals {
  readonly optional: readonly [string?]
  readonly repeated: ReadonlyArray<string>
}

type Arity = keyof Positionals

/** All that parsing, errors and help are made from. */
interface Definition<O extends Options = Options, A extends Arity = Arity> {
  readonly name: string
  readonly summary: string
  readonly argument?: { readonly name: string; readonly arity: A; readonly description: string }
  readonly options: O
  readonly examples: ReadonlyArray<string>
}

export interface Command extends Definition {
  readonly execute: (args: ReadonlyArray<string>) => Effect.Effect<void, Failure, Host>
}

export const textOption = (placeholder: string, description: string): Option & { readonly type: "string" } => ({
  type: "string",
  placeholder,
  description
})

const HELP: Option = { type: "boolean", short: "h", description: "Show this help." }

export const helpSection = (title: string, lines: ReadonlyArray<string>): string =>
  [`${title}:`, ...lines.map((line) => `  ${line}`)].join("\n")

/** As a usage line shows it: one word, or none. */
export const formatArgument = ({ argument }: Definition): ReadonlyArray<string> =>
  argument === undefined ? [] : [`[${argument.name}]`]

const formatHelp = (definition: Definition): string => {
  const { name, summary, argument, options, examples } = definition
  const rows = Object.entries(options).map(([name, { short, placeholder, description }]) => [
    [short && `-${short},`, `--${name}`, placeholder].filter(Boolean).join(" "),
    description
  ])
  return [
    summary,
    [`Usage: heddle ${name} [options]`, ...formatArgument(definition)].join(" "),
    ...(argument === undefined ? [] : [helpSection("Arguments", columns([[argument.name, argument.description]]))]),
    helpSection("Options", columns(rows)),
    helpSection("Examples", examples)
  ].join("\n\n")
}

type Parsed<A> = Either.Either<A, UsageError>

const usageError = (message: string): Parsed<never> => Either.left(new UsageError({ message }))

/** Not strict, because Node's own errors offer no near name and run to several lines. */
const tokenize = (options: Options, args: ReadonlyArray<string>) =>
  parseArgs({
    args: [...args],
    options: Record.map(options, ({ type, short }) => ({
      type: type === "boolean" ? type : ("string" as const),
      ...(short && { short })
    })),
    strict: false,
    tokens: true
  }).tokens

type OptionToken = Extract<ReturnType<typeof tokenize>[number], { kind: "option" }>

const parseValue = (
  option: Option,
  { rawName, value, inlineValue }: OptionToken
): Parsed<ValueTypes[Option["type"]]> => {
  if (option.type === "boolean")
    return value === undefined ? Either.right(true) : usageError(`${rawName} takes no value.`)
  // parseArgs takes whatever comes next as the value, even another option.
  if (!value?.trim() || (!inlineValue && value.startsWith("-")))
    return usageError(`${rawName} needs a value: ${rawName} ${option.placeholder}`)
  if (option.type === "string") return Either.right(value)
  if (option.type === "list") return Either.right([value])
  const port = Number(value)
  return Number.isInteger(port) && port >= 0 && port <= 65535
    ? Either.right(port)
    : usageError(`${rawName} must be a whole number from 0 to 65535.`)
}

const ABSENT: ValueTypes = { boolean: false, string: undefined, port: undefined, list: [] }

const parseOptions = (
  options: Options,
  tokens: ReadonlyArray<OptionToken>,
  args: ReadonlyArray<string>
): Parsed<Values<Options>> =>
  Either.gen(function* () {
    const given = new Map<string, ValueTypes[Option["type"]]>()
    for (const token of tokens) {
      if (!Object.hasOwn(options, token.name)) {
        // What follows the name is left out, since it may be a key.
        const flag = args[token.index]!.replace(/[=\s].*/s, "")
        const flags = Object.keys(options).map((name) => `--${name}`)
        const hint = suggestName(flag, flags)
        return yield* usageError(`Unknown option ${flag}. ${hint} Text that starts with a dash goes after --.`)
      }
      const earlier = given.get(token.name) ?? []
      if (typeof earlier !== "object") return yield* usageError(`--${token.name} is given twice.`)
      const value = yield* parseValue(options[token.name]!, token)
      given.set(token.name, typeof value === "object" ? [...earlier, ...value] : value)
    }
    return Record.map(options, ({ type }, name) => given.get(name) ?? ABSENT[type])
  })

const checkArity = ({ name, argument }: Definition, count: number): Parsed<void> => {
  const most = argument === undefined ? 0 : argument.arity === "repeated" ? Infinity : 1
  return count > most ? usageError(`There are too many arguments. See heddle ${name} --help.`) : Either.void
}

export const makeCommand = <const O extends Options, A extends Arity>(
  declared: Definition<O, A>,
  handle: (values: Values<O>, positionals: Positionals[A]) => Effect.Effect<void, Failure, Host>
): Command => {
  const definition: Definition = { ...declared, options: { ...declared.options, help: HELP } }
  const showHelp = Effect.suspend(() => print(`${formatHelp(definition)}\n`))
  return {
    ...definition,
    execute: (args) =>
      Effect.gen(function* () {
        const tokens = tokenize(definition.options, args)
        const options = tokens.filter((token) => token.kind === "option")
        const positionals = tokens.flatMap((token) => (token.kind === "positional" ? [token.value] : []))
        // Help wins over any mistake, unless its "h" is only a letter of something like -hello.
        if (options.some(({ index }) => args[index] === "-h" || args[index] === "--help")) return yield* showHelp
        const values = yield* parseOptions(definition.options, options, args)
        if (values.help) return yield* showHelp
        yield* checkArity(definition, positionals.length)
        yield* handle(values as Values<O>, positionals as unknown as Positionals[A])
      })
  }
}
