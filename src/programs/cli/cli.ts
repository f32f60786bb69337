import * as Effect from "effect/Effect"
import { createRequire } from "node:module"
import { suggestName } from "../../schema/internal/nearest.js"
import { type Command, helpSection } from "./command.js"
import { run } from "./commands/run/run.js"
import { exitCodeOf, type Failure, formatFailure, UsageError } from "./failure.js"
import { columns, type Host, note, print, withLogsAsNotes } from "./host.js"

/** `run` is in the first file of the bundle, since people wait for it. The others load on use. */
export const commands: ReadonlyMap<string, () => Promise<Command>> = new Map([
  ["run", () => Promise.resolve(run)],
  ["batch", async () => (await import("./commands/batch/batch.js")).batch],
  ["models", async () => (await import("./commands/models.js")).models],
  ["doctor", async () => (await import("./commands/doctor.js")).doctor],
  ["simulate", async () => (await import("./commands/simulate.js")).simulate],
  ["serve", async () => (await import("./commands/gateway/serve.js")).serve],
  ["keys", async () => (await import("./commands/gateway/keys.js")).keys],
  ["spend", async () => (await import("./commands/gateway/spend.js")).spend]
])

const OPTIONS = [
  ["-h, --help", "Show this help, or a command's: heddle run --help"],
  ["--version", "Show the version."]
]

const help = Effect.gen(function* () {
  const all = yield* Effect.promise(() => Promise.all([...commands.values()].map((load) => load())))
  const paragraphs = [
    "Talk to any model, and see what it cost and what the prompt cache saved.",
    "Usage: heddle COMMAND [options]",
    helpSection("Commands", columns(all.map(({ name, summary }) => [name, summary]))),
    helpSection("Options", columns(OPTIONS)),
    "Exit codes: 0 done, 1 the run failed, 2 wrong usage or input."
  ]
  yield* print(`${paragraphs.join("\n\n")}\n`)
})

const version = Effect.suspend(() => {
  const manifest = createRequire(import.meta.url)("heddle/package.json") as { version: string }
  return print(`${manifest.version}\n`)
})

const dispatch = ([name = "--help", ...args]: ReadonlyArray<string>): Effect.Effect<void, Failure, Host> => {
  if (name === "help") return dispatch([...args.slice(0, 1), "--help"])
  if (name === "--help" || name === "-h") return help
  if (name === "--version" || name === "-v") return version
  const load = commands.get(name)
  if (load !== undefined) return Effect.flatMap(Effect.promise(load), (command) => command.execute(args))
  const problem = name.startsWith("-") ? "The command comes before its options." : "There is no such command."
  return new UsageError({ message: `${problem} ${suggestName(name, [...commands.keys()])}` })
}

const exitWith = (code: number, message: string): Effect.Effect<number, never, Host> =>
  Effect.as(note(`heddle: ${message}`), code)

/** Runs one command line and gives its exit code. */
export const cli = (args: ReadonlyArray<string>): Effect.Effect<number, never, Host> =>
  dispatch(args).pipe(
    withLogsAsNotes,
    Effect.catchTag("OutputClosed", () => Effect.void),
    Effect.matchEffect({
      onSuccess: () => Effect.succeed(0),
      onFailure: (failure) => exitWith(exitCodeOf(failure), formatFailure(failure))
    }),
    Effect.catchAllDefect((defect) => exitWith(1, `Internal error: ${String(defect)}`))
  )
