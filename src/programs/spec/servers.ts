import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import type * as Scope from "effect/Scope"
import { resolve } from "node:path"
import { readConfig, variable } from "../../layers/variables.js"
import { checker, formatKey } from "../../schema/internal/decodeInput.js"
import { headerMapOf, HeaderValue } from "../../schema/internal/headers.js"
import { SetupError } from "../../schema/ModelError.js"
import type { Toolset } from "../agent/Toolset.js"
import { spanOf, VariableName } from "../gateway/config/fields.js"
import * as Mcp from "../mcp/Mcp.js"
import { Command, environmentOf, Prefix, Text, ToolNames, Url } from "../mcp/options.js"
import { snakeCase } from "./snakeCase.js"

/** YAML reads 1.10 as 1.1 and 010 as 10, so a number is not turned back into text. */
const Quoted = Schema.declare(Schema.is(Text), { description: "text. Put a number, true or false in quotes" })

const Argument = Schema.Union(Quoted, Schema.Struct({ env: VariableName })).annotations({
  description: "text, or { env: NAME }. Put a number, true or false in quotes"
})

const stdioFields = {
  command: optional(Command),
  args: optional(Schema.Array(Argument)),
  env: optional(environmentOf(Quoted)),
  envFrom: optional(environmentOf(VariableName)),
  cwd: optional(Command.annotations({ description: "the path of a folder" }))
}

const httpFields = {
  url: optional(Url),
  urlEnv: optional(VariableName),
  headers: optional(headerMapOf(HeaderValue)),
  headersEnv: optional(headerMapOf(VariableName))
}

const Server = Schema.Struct({
  ...stdioFields,
  ...httpFields,
  prefix: optional(Prefix),
  only: optional(ToolNames),
  needsApproval: optional(
    Schema.Union(Schema.Boolean, ToolNames).annotations({ description: "true, false or a list of tool names" })
  ),
  timeout: optional(spanOf({ minimum: "1 millis", maximum: Infinity }, 'a duration, such as "90 seconds"'))
}).annotations({ description: "a block with a command or a url" })
type Server = typeof Server.Type

/** A spec's `mcp_servers`, by name. */
export const Servers = Schema.Record({ key: Schema.String, value: Server }).annotations({
  description: "a block with a name for each server"
})

/** Where an error of `Mcp` names one of its options. */
const NAMED_OPTION = /(?<=, which )\w+(?= names\.)/

/** Other programs fill these in. Here the server would get the placeholder itself as its key. */
const PLACEHOLDER = /\$\{[^}]*\}|(^|[\s=])\$[A-Z_][A-Z\d_]*$/

const problemOf = (server: Server): string | undefined => {
  const kinds = ["command", "url", "urlEnv"].filter((field) => field in server)
  if (kinds.length !== 1) return " needs exactly one of command, url and url_env."
  const stray = Object.keys(server.command === undefined ? stdioFields : httpFields).find((field) => field in server)
  if (stray !== undefined) return `.${snakeCase(stray)} does not go with ${snakeCase(kinds[0]!)}.`
  const { args = [], env = {}, headers = {}, url = "" } = server
  const literals = [
    ["args", "an argument of its own, as { env: NAME }", args.filter((arg) => typeof arg === "string")],
    ["env", "env_from", Object.values(env)],
    ["headers", "headers_env", Object.values(headers)],
    ["url", "url_env", [url]]
  ] as const
  const [field, instead] = literals.find(([, , values]) => values.some((value) => PLACEHOLDER.test(value))) ?? []
  return field && `.${field} holds a $ placeholder, which is not filled in. Name the variable in ${instead}.`
}

const readSecret = (name: string, key: string, schema: Schema.Schema<string>) =>
  Effect.flatMap(readConfig(variable(name), name), (value) =>
    value === ""
      ? new SetupError({ message: `${key} names ${name}, which is not set.` })
      : Effect.map(checker(schema)(value, `${key} names ${name}, which`), Redacted.make)
  )

const readSecrets = (names: Readonly<Record<string, string>> = {}, key: string, schema: Schema.Schema<string>) =>
  Effect.all(Object.fromEntries(Object.entries(names).map(([to, from]) => [to, readSecret(from, key, schema)])))

const readArgument = (arg: typeof Argument.Type): Effect.Effect<string | Redacted.Redacted, SetupError> =>
  typeof arg === "string" ? Effect.succeed(arg) : readSecret(arg.env, "args", Text)

const start = (server: Server, folder: string): Effect.Effect<Toolset, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const { command, args = [], env, envFrom, cwd, url, urlEnv, headers, headersEnv, ...options } = server
    if (command === undefined) {
      return yield* Mcp.http({
        ...options,
        url: url ?? (yield* readSecret(urlEnv!, "url_env", Url)),
        headers: { ...headers, ...(yield* readSecrets(headersEnv, "headers_env", HeaderValue)) }
      })
    }
    const secrets = yield* readSecrets(envFrom, "env_from", Text)
    return yield* Mcp.stdio({
      ...options,
      command,
      args: yield* Effect.forEach(args, readArgument),
      env: { ...env, ...secrets },
      cwd: cwd && resolve(folder, cwd)
    })
  })

/** A server that has not been started. As a toolset, it is started for each run and ends with it. */
export class NamedServer implements Toolset {
  readonly open: Toolset["open"]

  constructor(readonly start: Effect.Effect<Toolset, SetupError, Scope.Scope>) {
    this.open = Effect.flatMap(start, ({ open }) => open)
  }
}

/** Starts nothing, and reads no variable. A relative `cwd` is taken from `folder`. */
export const toToolsets = (
  servers: typeof Servers.Type,
  folder: string
): Either.Either<ReadonlyArray<Toolset>, string> =>
  Either.all(
    Object.entries(servers).map(([name, server]) => {
      const path = `spec.mcp_servers${formatKey(name)}`
      const problem = problemOf(server)
      const located = ({ message }: SetupError) =>
        new SetupError({ message: `${path}: ${message.replace(NAMED_OPTION, snakeCase)}` })
      return problem === undefined
        ? Either.right(new NamedServer(Effect.mapError(start(server, folder), located)))
        : Either.left(path + problem)
    })
  )
