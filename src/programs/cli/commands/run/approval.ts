import * as Effect from "effect/Effect"
import * as Scope from "effect/Scope"
import type { Decisions, PendingCall } from "../../../agent/run/decisions.js"
import { RunFailed } from "../../failure.js"
import { Host } from "../../host.js"

/** Besides those that a terminal obeys: the ones that hide or reorder text. JSON has escaped a value's own newlines. */
const UNSEEN = /(?!\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu

const escape = (character: string): string =>
  character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)

const question = ({ name, arguments: args }: PendingCall): string =>
  `${name} ${JSON.stringify(args, undefined, 2)}\nRun this call? [y/N] `.replace(UNSEEN, escape)

const unanswered = (calls: ReadonlyArray<PendingCall>, why: string): RunFailed => {
  const names = [...new Set(calls.map(({ name }) => name))].join(", ")
  return new RunFailed({ message: `A call to ${names} needs approval, and ${why}. It was not run.` })
}

/** Gives a function that asks the user about each call. */
export const makeApprover: Effect.Effect<
  (calls: ReadonlyArray<PendingCall>) => Effect.Effect<Decisions, RunFailed>,
  never,
  Host | Scope.Scope
> = Effect.gen(function* () {
  const { stdin, stderr } = yield* Host
  if (!stdin.isTTY || !stderr.isTTY)
    return (calls) => unanswered(calls, "there is no terminal to ask on, as stdin or stderr is redirected")

  // Opened at the first question, since reading would stop a command that runs in the background.
  const lines = yield* Effect.acquireRelease(
    // The terminal keeps its own line editing, and Ctrl-C stays a signal.
    Effect.promise(async () => (await import("node:readline")).createInterface({ input: stdin, terminal: false })),
    (reader) => Effect.sync(() => reader.close())
  ).pipe(
    Effect.map((reader) => reader[Symbol.asyncIterator]()),
    Effect.provideService(Scope.Scope, yield* Effect.scope),
    Effect.cached
  )

  const decide = (call: PendingCall) =>
    Effect.gen(function* () {
      const reader = yield* lines
      stderr.write(question(call))
      const line = yield* Effect.promise(() => reader.next())
      if (line.done) {
        stderr.write("\n")
        return yield* unanswered([call], "the input ended without an answer")
      }
      return [call.id, { approved: /^y(es)?$/i.test(line.value.trim()) }] as const
    })

  return (calls) => Effect.map(Effect.forEach(calls, decide), (decisions) => Object.fromEntries(decisions))
})
