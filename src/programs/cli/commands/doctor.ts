import * as Effect from "effect/Effect"
import { stat, writeFile } from "node:fs/promises"
import { setFlagsFromString } from "node:v8"
import { fileProblem } from "../../../layers/stores/fileProblem.js"
import { analyzeLog } from "../../doctor/analyze.js"
import { toHtml } from "../../doctor/html.js"
import { readLogs } from "../../doctor/logs/readLogs.js"
import { findSources, identityOf, type Source } from "../../doctor/logs/sources.js"
import { formatSkipped, toText } from "../../doctor/text.js"
import { type Command, makeCommand } from "../command.js"
import { UsageError } from "../failure.js"
import { Host, note, print, printJson, withProgressLine } from "../host.js"

const SHOWN_SKIPPED = 20

/** A folder of logs may hold the page of an earlier run. */
const isLog = ({ name, isFound }: Source): boolean => !(isFound && /\.html?$/i.test(name))

const refuseOverwrite = (page: string, sources: ReadonlyArray<Source>) =>
  Effect.gen(function* () {
    // A file that cannot be looked at is reported by whatever opens it.
    const target = yield* Effect.promise(() => stat(page, { bigint: true }).then(identityOf, () => undefined))
    if (sources.filter(isLog).some(({ stats }) => stats !== undefined && identityOf(stats) === target)) {
      return yield* new UsageError({ message: "--html names the log itself. Give the page another name." })
    }
  })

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
      arity: "repeated",
      description:
        "Files, folders, or - for stdin: request lines, audit logs, HAR, LiteLLM's logs, OTLP JSON or Claude Code's transcripts."
    },
    options: {
      json: { type: "boolean", description: "Print the whole report as JSON." },
      html: { type: "string", placeholder: "FILE", description: "Also write the report as one page, with a plot." }
    },
    examples: [
      "heddle doctor requests.jsonl",
      "heddle doctor audit.jsonl --html report.html",
      "heddle doctor ~/.claude/projects",
      "zcat spans.jsonl.gz | heddle doctor"
    ]
  },
  ({ json, html: page }, given) =>
    Effect.gen(function* () {
      const { stdin } = yield* Host
      if (given.length === 0 && stdin.isTTY)
        return yield* new UsageError({ message: "LOG is missing. See heddle doctor --help." })
      const paths = given.length === 0 ? ["-"] : given
      const sources = yield* findSources(paths, () => stdin)
      if (page !== undefined) yield* refuseOverwrite(page, sources)
      // On a roomy machine V8 lets garbage pile up to three times the live heap, which a long log would fill. It also
      // grows the space for new objects, which saves no time here.
      setFlagsFromString("--heap-growing-percent=30 --semi-space-growth-factor=1")
      const size = sources.reduce((sum, { stats }) => sum + Number(stats?.size ?? 0), 0)
      const report = yield* withProgressLine(size, (onBytes) => analyzeLog(readLogs(paths, sources, onBytes)))
      yield* Effect.forEach(formatSkipped(report, SHOWN_SKIPPED), note)
      if (page !== undefined) yield* writePage(page, toHtml(report))
      yield* json ? printJson(report) : print(`${toText(report)}\n`)
    })
)
