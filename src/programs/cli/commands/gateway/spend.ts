import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { existsSync } from "node:fs"
import { checker } from "../../../../schema/internal/decodeInput.js"
import { openKeyring } from "../../../gateway/access/keyring.js"
import {
  parseDimensions,
  parseSelection,
  type ReportDimension,
  type ReportRow,
  spendTables,
  toCsv
} from "../../../gateway/admin/spendReport.js"
import { type Config, isDatabaseFile } from "../../../gateway/config/config.js"
import { Instant } from "../../../gateway/config/fields.js"
import { openDatabase } from "../../../gateway/database.js"
import { escapeInvisible, formatCount, formatDollars, formatPercent } from "../../../shared/format.js"
import { type Command, makeCommand, textOption } from "../../command.js"
import { UsageError } from "../../failure.js"
import { columns, note, print, printJson } from "../../host.js"
import { asCommand, CONFIG_OPTION, configFile, defaultPlace, loadConfig, namedPlace, wantsSimulator } from "./setup.js"

const ALL_TIME = { since: -Infinity, until: Infinity }

/** The shell may lack the vendors' keys that the gateway has, so simulated spend is shown only where there is no other. */
const findDatabase = (file: string | undefined, config: Config) =>
  Effect.gen(function* () {
    const named = yield* namedPlace(config)
    const [place, simulated] = [named ?? defaultPlace(file, false), defaultPlace(file, true)]
    const real = isDatabaseFile(place) && !existsSync(place) ? undefined : yield* openDatabase(place)
    const maySimulate = named === undefined && existsSync(simulated) && (yield* wantsSimulator(config))
    if (maySimulate && !(real && (yield* real.spend.tallies(ALL_TIME)).length > 0)) {
      yield* note(`These figures are simulated: they are from ${simulated}.`)
      return yield* openDatabase(simulated)
    }
    const message = `There is no ${place}. Run this in the gateway's folder, or name its config with --config.`
    return real ?? (yield* new UsageError({ message }))
  })

const count = (number: number): string => number.toLocaleString("en-US")

const figuresOf = (row: ReportRow): ReadonlyArray<string> => [
  ...[row.requests, row.inputTokens, row.outputTokens].map(count),
  formatPercent(row.hitRate),
  row.cost === undefined ? "unknown" : formatDollars(row.cost),
  formatDollars(row.saved)
]

const DOUBTS = [
  ["estimatedRequests", "Estimated", "charged by an estimate, for want of the provider's count"],
  ["unpricedRequests", "Unpriced", "without a price, and not in the cost"]
] as const

const toTable = (rows: ReadonlyArray<ReportRow>, total: ReportRow, by: ReadonlyArray<ReportDimension>): string => {
  const doubts = DOUBTS.filter(([field]) => total[field] > 0)
  const line = (names: ReadonlyArray<string>, row: ReportRow) => [
    ...names,
    ...figuresOf(row),
    ...doubts.map(([field]) => count(row[field]))
  ]
  const titles = by.map((name) => name[0]!.toUpperCase() + name.slice(1))
  const lines = [
    [...titles, "Requests", "Input", "Output", "Hit rate", "Cost", "Saved", ...doubts.map(([, title]) => title)],
    ...rows.map((row) =>
      line(
        by.map((name) => escapeInvisible(row[name] ?? "(none)")),
        row
      )
    ),
    line(
      by.map((_, at) => (at === 0 ? "Total" : "")),
      total
    )
  ]
  const notes = doubts.map(
    ([field, title, meaning]) => `\n${title}: ${formatCount(total[field], "request")} ${meaning}.`
  )
  return `${columns(lines, by.length).join("\n")}\n${notes.join("")}${notes.length > 0 ? "\n" : ""}`
}

const costlierFirst = (a: ReportRow, b: ReportRow): number => Number(b.cost ?? 0) - Number(a.cost ?? 0)

const wrongOption = (name: string) => (problem: string) => new UsageError({ message: `--${name} ${problem}` })

export const spend: Command = makeCommand(
  {
    name: "spend",
    summary: "Report the gateway's requests, tokens, cache hit rate, cost and savings.",
    options: {
      by: textOption("LIST", "Some of team, key, model and day, with commas. By default team,key."),
      since: textOption("TIME", "From this UTC day, such as 2027-01-01, or from a time with its zone."),
      until: textOption("TIME", "Up to this day or time, which is itself left out."),
      team: textOption("TEAM", "Only this team."),
      key: textOption("ID", "Only this key."),
      model: textOption("MODEL", "Only this provider/model."),
      config: CONFIG_OPTION,
      csv: { type: "boolean", description: "Print CSV, for a spreadsheet." },
      json: { type: "boolean", description: "Print JSON, with money as exact decimals in strings." }
    },
    examples: ["heddle spend --by team --since 2027-01-01 --until 2027-02-01", "heddle spend --by key,day --csv"]
  },
  (given) =>
    asCommand(
      Effect.gen(function* () {
        if (given.csv && given.json) return yield* new UsageError({ message: "Choose --csv or --json, not both." })
        const by = yield* Either.mapLeft(parseDimensions(given.by), wrongOption("by"))
        for (const name of ["since", "until"] as const)
          yield* checker(Schema.UndefinedOr(Instant))(given[name], `--${name}`)
        const selection = yield* Either.mapLeft(parseSelection(given), wrongOption("until"))
        const file = configFile(given.config)
        const { spend: database, keyChanges } = yield* findDatabase(file, yield* loadConfig(file))
        const source = { database, keyring: yield* openKeyring(keyChanges) }
        const [rows = [], [total] = []] = yield* spendTables(source, selection, [{ by }, { by: [] }])
        if (given.json) return yield* printJson(rows)
        if (given.csv) return yield* print(toCsv(rows, by))
        if (total === undefined) return yield* note("No request matches.")
        yield* print(toTable(by.includes("day") ? rows : rows.toSorted(costlierFirst), total, by))
      })
    )
)
