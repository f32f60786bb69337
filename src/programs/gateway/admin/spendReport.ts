// What `heddle spend` and the admin API report.
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import {
  Grouping,
  isSelected,
  NO_COUNTS,
  type Party,
  partyOf,
  type Row,
  type Selection
} from "../../../schema/spend/totals.js"
import { nextTurn } from "../../../services/internal/nextTurn.js"
import type { Service, StoreUnavailable } from "../../../services/spendStore.js"
import type { Keyring } from "../access/keyring.js"

const DIMENSIONS = ["team", "key", "model", "day"] as const
export type Dimension = (typeof DIMENSIONS)[number]

/** A problem completes a sentence that starts with the option's name. */
export const parseDimensions = (list = "team,key"): Either.Either<ReadonlyArray<Dimension>, string> => {
  const names = Arr.dedupe(list.split(",").map((name) => name.trim()))
  return names.every((name): name is Dimension => DIMENSIONS.some((known) => known === name))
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
  readonly by: ReadonlyArray<Dimension>
  /** A filter that does not apply to it, so that it still shows what else could be chosen. */
  readonly ignoring?: keyof Party
}

/** How many tallies or rows are worked on before other requests get their turn. */
const STEP = 1000

/** Several tables from one read of the totals. */
export const spendTables = (
  { database, keyring }: { readonly database: Service; readonly keyring: Keyring },
  selection: Selection,
  tables: ReadonlyArray<Table>
): Effect.Effect<ReadonlyArray<ReadonlyArray<ReportRow>>, StoreUnavailable> =>
  Effect.gen(function* () {
    const groupings = tables.map(({ by, ignoring }) => ({
      grouping: new Grouping(by),
      filters: { ...selection, ...(ignoring && { [ignoring]: undefined }) }
    }))
    for (const [at, tally] of (yield* database.tallies(selection)).entries()) {
      if (at % STEP === 0) yield* nextTurn
      const party = partyOf(tally)
      for (const { grouping, filters } of groupings) if (isSelected(filters, party)) grouping.add(tally, party)
    }
    return yield* Effect.forEach(groupings, ({ grouping }) =>
      Effect.gen(function* () {
        const rows: Array<ReportRow> = []
        for (const row of grouping.rows()) {
          const [keyName, hitRate] = [keyNameOf(keyring, row.key), row.cacheReadTokens / (row.inputTokens || 1)]
          if (rows.push({ ...row, hitRate, ...(keyName && { keyName }) }) % STEP === 0) yield* nextTurn
        }
        return rows
      })
    )
  })

const FIGURES = [...(Object.keys(NO_COUNTS) as Array<keyof typeof NO_COUNTS>), "hitRate", "cost", "saved"] as const

/** Where a spreadsheet would see a formula start. In some countries it splits at a semicolon, whatever the quotes. */
const FORMULA = /(?<=^|;)(?=\s*[=+\-@＝＋－＠])/g

const textCell = (text = ""): string => text && `"${text.replace(FORMULA, "'").replaceAll('"', '""')}"`

/** An unknown cost is an empty cell. */
export const toCsv = (rows: ReadonlyArray<ReportRow>, by: ReadonlyArray<Dimension>): string => {
  const names = by.flatMap((name) => (name === "key" ? ([name, "keyName"] as const) : [name]))
  const cellsOf = (row: ReportRow) => [
    ...names.map((name) => textCell(row[name])),
    ...FIGURES.map((name) => (name === "hitRate" ? row.hitRate.toFixed(4) : (row[name] ?? "")))
  ]
  return [[...names, ...FIGURES], ...rows.map(cellsOf)].map((cells) => `${cells.join(",")}\r\n`).join("")
}
