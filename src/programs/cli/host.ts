import type * as HttpClient from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import type * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as Schedule from "effect/Schedule"
import type { EventEmitter } from "node:events"
import type { Readable, Writable } from "node:stream"
import { OutputClosed, RunFailed, UsageError } from "./failure.js"

interface MayBeTerminal {
  readonly isTTY?: boolean
}

/** All that commands touch outside themselves, so that tests can run them without a process. */
export class Host extends Context.Tag("heddle/cli/Host")<
  Host,
  {
    readonly stdin: Readable & MayBeTerminal
    readonly stdout: Writable & MayBeTerminal
    readonly stderr: Writable & MayBeTerminal
    /** For a few requests: it starts quickly. */
    readonly httpClient: Layer.Layer<HttpClient.HttpClient>
    /** For many: each costs little. */
    readonly gatewayClient: Layer.Layer<HttpClient.HttpClient>
    /** Its signals, and the exit code for when one ends it. */
    readonly process: EventEmitter & Pick<NodeJS.Process, "exitCode">
  }
>() {}

type Printing = Effect.Effect<void, OutputClosed | RunFailed, Host>

/** Ends once the system has the text, so a slow reader slows the writer and nothing is lost at exit. */
const write = (output: Writable, text: string): Effect.Effect<void, NodeJS.ErrnoException> =>
  Effect.async((resume) => void output.write(text, (error) => resume(error ? Effect.fail(error) : Effect.void)))

/** Escaped as in JSON, so that JSON stays valid. A line may end in CR LF, even when a stream cuts between the two. */
const escapeControls = (text: string): string =>
  text
    .replace(/\r(?=\n|$)/g, "")
    .replace(/(?![\n\t])\p{Cc}/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`)

/** Writes to stdout: exactly, or with control characters escaped if a terminal would obey them. */
export const print = (text: string): Printing =>
  Effect.flatMap(Host, ({ stdout }) => write(stdout, stdout.isTTY ? escapeControls(text) : text)).pipe(
    Effect.mapError(({ code, message }) =>
      code === "EPIPE" || code === "ECONNRESET"
        ? new OutputClosed()
        : new RunFailed({ message: `The output could not be written: ${message}` })
    )
  )

export const printJson = (value: unknown): Printing => print(`${JSON.stringify(value, undefined, 2)}\n`)

const asLine = (text: string): string => `${escapeControls(text.replace(/\s+/g, " "))}\n`

/** Writes one line to stderr. If that fails, there is nowhere left to say so. */
export const note = (text: string): Effect.Effect<void, never, Host> =>
  Effect.flatMap(Host, ({ stderr }) => Effect.ignore(write(stderr, asLine(text))))

/** Effect's own loggers write to stdout, which is for the command's result alone. */
export const withLogsAsNotes = <A, E, R>(work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | Host> =>
  Effect.flatMap(Host, ({ stderr }) => {
    const logger: Logger.Logger<unknown, unknown> = Logger.make(({ logLevel: { _tag: level }, message }) => {
      stderr.write(asLine(`${level === "Info" ? "" : `${level}: `}${[message].flat().join(" ")}`))
    })
    return Effect.locally(work, FiberRef.currentLoggers, HashSet.make(logger))
  })

/** Lines with their cells in columns. Those from `firstFigure` on are set flush right. */
export const columns = (rows: ReadonlyArray<ReadonlyArray<string>>, firstFigure = Infinity): ReadonlyArray<string> => {
  const widths = (rows[0] ?? []).map((_, at) => Math.max(...rows.map((row) => row[at]?.length ?? 0)))
  const pad = (cell: string, at: number) => (at < firstFigure ? cell.padEnd(widths[at]!) : cell.padStart(widths[at]!))
  return rows.map((row) => row.map(pad).join("  ").trimEnd())
}

/** Lets `work` print text as it arrives, and ends the last line afterwards or when `work` asks. */
export const withStreamedOutput = <A, E, R>(
  work: (printDelta: (text: string) => Printing, endLine: Printing) => Effect.Effect<A, E, R>
): Effect.Effect<A, E | OutputClosed | RunFailed, R | Host> =>
  Effect.suspend(() => {
    let lineIsOpen = false
    const printDelta = (text: string): Printing => {
      lineIsOpen = !text.endsWith("\n")
      return print(text)
    }
    const endLine = Effect.suspend(() => (lineIsOpen ? printDelta("\n") : Effect.void))
    return work(printDelta, endLine).pipe(
      // Also after a failure, whose message would otherwise run on from the text.
      Effect.tapError(() => Effect.ignore(endLine)),
      Effect.zipLeft(endLine)
    )
  })

const CLEAR_LINE = "\r\x1b[K"

/** Shows on a terminal how far `work` has read, once it has taken a while. `totalBytes` is 0 for a pipe. */
export const withProgressLine = <A, E, R>(
  totalBytes: number,
  work: (onBytes: (count: number) => void) => Effect.Effect<A, E, R>
): Effect.Effect<A, E, R | Host> =>
  Effect.flatMap(Host, ({ stderr }) => {
    let bytes = 0
    const reading = work((count) => (bytes += count))
    if (!stderr.isTTY) return reading
    const show = Effect.sync(() => {
      const share = totalBytes > 0 ? ` (${Math.min(100, Math.floor((100 * bytes) / totalBytes))}%)` : ""
      // With the cursor at its start, a warning writes over it.
      stderr.write(`${CLEAR_LINE}Read ${Math.round(bytes / 1e6)} MB${share}\r`)
    })
    const showing = Effect.repeat(show, Schedule.spaced("250 millis")).pipe(
      Effect.ensuring(Effect.sync(() => stderr.write(CLEAR_LINE))),
      Effect.delay("500 millis"),
      Effect.zipRight(Effect.never)
    )
    return Effect.raceFirst(reading, showing)
  })

/** About two million tokens. */
export const MAX_INPUT_MIB = 8

const inputError = (problem: string): UsageError => new UsageError({ message: `Standard input ${problem}` })

/** Gives up, with no result, as soon as the limit is passed. */
const readWithinLimit = async (input: Readable): Promise<Buffer | undefined> => {
  const chunks: Array<Buffer> = []
  let size = 0
  for await (const chunk of input as AsyncIterable<Buffer>) {
    size += chunk.length
    if (size > MAX_INPUT_MIB * 2 ** 20) return undefined
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}

// A parent process may leave the pipe open by accident. Giving up instead would lose the output of a slow command.
const explainWait = note("Waiting for standard input to end. If there is none, add < /dev/null.").pipe(
  Effect.delay("3 seconds"),
  Effect.zipRight(Effect.never)
)

/** All the text on stdin, or none if that is a terminal. */
export const pipedText: Effect.Effect<string, UsageError, Host> = Effect.gen(function* () {
  const { stdin } = yield* Host
  if (stdin.isTTY) return ""
  const bytes = yield* Effect.tryPromise({
    try: () => readWithinLimit(stdin),
    catch: (error) => inputError(`could not be read: ${(error as Error).message}`)
  }).pipe(Effect.raceFirst(explainWait))
  if (bytes === undefined) return yield* inputError(`is larger than ${MAX_INPUT_MIB} MiB. Pipe in a part of it.`)
  return yield* Effect.try({
    try: () => new TextDecoder("utf-8", { fatal: true }).decode(bytes),
    catch: () => inputError("is not UTF-8 text. Convert it first, for example with iconv.")
  })
})
