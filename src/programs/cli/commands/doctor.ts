import * as Effect from "effect/Effect"
import { stat, writeFile } from "node:fs/promises"
import { setFlagsFromString } from "node:v8"
import { fileProblem } from "../../../layers/stores/fileProblem.js"
import { readLines } from "../../../layers/stores/jsonLines.js"
import { analyzeLog } from "../../doctor/analyze.js"
import { readEntries } from "../../doctor/entry.js"
import { toHtml } from "../../doctor/html.js"
import { formatSkipped, toText } from "../../doctor/text.js"
import { type Command, makeCommand } from "../command.js"
import { UsageError } from "../failure.js"
import { note, print, printJson, withProgressLine } from "../host.js"

const SHOWN_SKIPPED = 20

/** A file that cannot be looked at is reported by whatever opens it. */
const statOf = (path: string) => Effect.promise(() => stat(path).catch(() => undefined))

const writePage = (path: string, html: string) =>
  Effect.tryPromise({
    // It holds parts of prompts.
    try: () => writeFile(path, html, { mode: 0o600 }),
    catch: (error) => new UsageError(fileProblem(path, "written", error))
  })

export const doctor: Command = makeCommand(
  {
    name: "doctor",
    summary: "Read a log of requests, and say why the prompt cache missed and what that cost.",
    argument: {
      name: "LOG",
      arity: "required",
      description: 'A JSON Lines file. Each line has "url" and "body", and may add "at" and "usage".'
    },
    options: {
      json: { type: "boolean", description: "Print the whole report as JSON." },
      html: { type: "string", placeholder: "FILE", description: "Also write the report as one page, with a plot." }
    },
    examples: ["heddle doctor requests.jsonl", "heddle doctor audit.jsonl --html report.html"]
  },
  ({ json, html: page }, [log]) =>
    Effect.gen(function* () {
      const source = yield* statOf(log)
      const target = page === undefined ? undefined : yield* statOf(page)
      if (source?.isFile() && source.ino === target?.ino && source.dev === target.dev) {
        return yield* new UsageError({ message: "--html names the log itself. Give the page another name." })
      }
      // On a roomy machine V8 lets garbage pile up to three times the live heap, which a long log would fill.
      setFlagsFromString("--heap-growing-percent=30")
      const report = yield* withProgressLine(source?.size ?? 0, (onBytes) =>
        analyzeLog(readEntries(log, readLines(log, onBytes)))
      )
      yield* Effect.forEach(formatSkipped(report, SHOWN_SKIPPED), note)
      if (page !== undefined) yield* writePage(page, toHtml(report))
      yield* json ? printJson(report) : print(`${toText(report)}\n`)
    })
)
