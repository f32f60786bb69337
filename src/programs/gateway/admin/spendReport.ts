// What `heddle spend` and the admin API report.
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import {
  Grouping,
  isSelected,
  NO_COUNTS,
  PARTIES,
  type Party,
  partyOf,
  type Row,
  type Selection,
  type Tally
} from "../../../schema/spend/totals.js"
import { giveWay } from "../../../services/internal/giveWay.js"
import type { Service, StoreUnavailable } from "../../../services/spendStore.js"
import type { Keyring } from "../access/keyring.js"

const REPORT_DIMENSIONS = ["team", "key", "model", "day"] as const
export type ReportDimension = (typeof REPORT_DIMENSIONS)[number]

/** A problem completes a sentence that starts with the option's name. */
export const parseDimensions = (list = "team,key"): Either.Either<ReadonlyArray<ReportDimension>, string> => {
  const names = Arr.dedupe(list.split(",").map((name) => name.trim()))
  return names.every((name): name is ReportDimension => REPORT_DIMENSIONS.some((known) => known === name))
    ? Either.right(names)
    : Either.left("must be some of team, key, model and day, with commas between them.")
}

type Given = Party & { readonly since?: string | undefined; readonly until?: string | undefined }

export const parseSelection = ({ since, until, team, key, model }: Given): Either.Either<Selection, string> => {
  const range = { since: since ? Date.parse(since) : -Infinity, until: until ? Date.parse(until) : Infinity }
  return range.since < range.until
    ? Either.right({ ...range, team, key, model })
    : Either.left("must be later than since, as it is itself left out. For one day, give the day after it.")
}

export interface ReportRow extends Omit<Row, "account"> {
  readonly keyName?: string | undefined
  readonly hitRate: number
}

export const NO_ROW: ReportRow = { ...NO_COUNTS, hitRate: 0, cost: "0", saved: "0" }

export const keyNameOf = (keyring: Keyring, id: string | undefined): string | undefined => {
  const name = id && keyring.latest(id)?.name
  return name === id ? undefined : name
}

export interface Table {
  readonly by: ReadonlyArray<ReportDimension>
  /** A filter that does not apply to it, so that it still shows what else could be chosen. */
  readonly ignoring?: keyof Party
}

/** How many tallies or rows are worked on before other requests get their turn. */
const STEP = 250

const inSteps = <A>(items: Iterable<A>, use: (item: A) => void): Effect.Effect<void> =>
  Effect.gen(function* () {
    let count = 0
    for (const item of items) {
      use(item)
      if (++count % STEP === 0) yield* giveWay
    }
  })

/** Several tables from one read of the totals. */
export const spendTables = (
  { database, keyring }: { readonly database: Service; readonly keyring: Keyring },
  selection: Selection,
  tables: ReadonlyArray<Table>
): Effect.Effect<ReadonlyArray<ReadonlyArray<ReportRow>>, StoreUnavailable> =>
  Effect.gen(function* () {
    const groupings = tables.map(({ by, ignoring }) => ({
      grouping: new Grouping(by),
      isDaily: by.includes("day"),
      filters: { ...selection, ...(ignoring && { [ignoring]: undefined }) }
    }))
    const [others, daily] = Arr.partition(groupings, ({ isDaily }) => isDaily)
    const addTo = (some: typeof groupings, tally: Tally, party: Party): void => {
      for (const { grouping, filters } of some) if (isSelected(filters, party)) grouping.add(tally, party)
    }
    // The tables that do not tell days apart share the work of adding the days up.
    const allDays = new Grouping(PARTIES)
    yield* inSteps(yield* database.tallies(selection), (tally) => {
      const party = partyOf(tally)
      addTo(daily, tally, party)
      if (others.length > 0) allDays.add(tally, party)
    })
    yield* inSteps(allDays.rows(), (row) =>
      addTo(others, { day: "", accounts: [], cost: "0", ...row, model: row.model! }, row)
    )
    return yield* Effect.forEach(groupings, ({ grouping }) => {
      const rows: Array<ReportRow> = []
      const adding = inSteps(grouping.rows(), (row) => {
        const [keyName, hitRate] = [keyNameOf(keyring, row.key), row.cacheReadTokens / (row.inputTokens || 1)]
        rows.push({ ...row, hitRate, ...(keyName && { keyName }) })
      })
      return Effect.as(adding, rows)
    })
  })

const FIGURES = [...(Object.keys(NO_COUNTS) as Array<keyof typeof NO_COUNTS>), "hitRate", "cost", "saved"] as const

/** Where a spreadsheet would see a formula start. In some countries it splits at a semicolon, whatever the quotes. */
const FORMULA = /(?<=^|;)(?=\s*[=+\-@＝＋－＠])/g

const textCell = (text = ""): string => text && `"${text.replace(FORMULA, "'").replaceAll('"', '""')}"`

/** An unknown cost is an empty cell. */
export const toCsv = (rows: ReadonlyArray<ReportRow>, by: ReadonlyArray<ReportDimension>): string => {
  const names = by.flatMap((name) => (name === "key" ? ([name, "keyName"] as const) : [name]))
  const cellsOf = (row: ReportRow) => [
    ...names.map((name) => textCell(row[name])),
    ...FIGURES.map((name) => (name === "hitRate" ? row.hitRate.toFixed(4) : (row[name] ?? "")))
  ]
  return [[...names, ...FIGURES], ...rows.map(cellsOf)].map((cells) => `${cells.join(",")}\r\n`).join("")
}
