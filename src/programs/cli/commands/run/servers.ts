import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type * as Scope from "effect/Scope"
import type { SetupError } from "../../../../schema/ModelError.js"
import type { Toolset } from "../../../agent/Toolset.js"
import * as Mcp from "../../../mcp/Mcp.js"
import { UsageError } from "../../failure.js"

const WORD = /(?:[^\s"']|"[^"]*"|'[^']*')+/g

const refuse = (problem: string) => Either.left(new UsageError({ message: `--mcp ${problem}` }))

/** Splits a command at its spaces, except inside quotes. No message quotes it, as it may hold a key. */
export const splitCommand = (line: string): Either.Either<ReadonlyArray<string>, UsageError> => {
  if (/["']/.test(line.replace(WORD, ""))) return refuse("has a quote that is not closed.")
  const words = (line.match(WORD) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"))
  return /^\w+=/.test(words[0] ?? "")
    ? refuse("cannot set variables. Name the server in a spec, with env or env_from.")
    : Either.right(words)
}

/** Connects to the server that one `--mcp` names. */
export const connectTo = (target: string): Effect.Effect<Toolset, SetupError | UsageError, Scope.Scope> =>
  /^\s*[a-z]+:\/\//i.test(target)
    ? Mcp.http({ url: target.trim() })
    : Effect.flatMap(splitCommand(target), ([command = "", ...args]) => Mcp.stdio({ command, args }))
