import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { SetupError } from "../../schema/ModelError.js"
import { addSpend, noSpend, Spend, type Totals } from "../../schema/spend/spend.js"
import { Ledger } from "../../services/ledger.js"

export { Ledger, Spend as Entry, type Totals }

/** Sums of attempts, each priced by itself. */
export interface Summary {
  readonly total: Totals
  /** Under `provider/model`. */
  readonly byModel: Readonly<Record<string, Totals>>
  readonly byRun: Readonly<Record<string, Totals>>
  readonly bySession: Readonly<Record<string, Totals>>
}

/** The reading side of the in-memory ledger. */
export class Memory extends Context.Tag("heddle/Ledger/Memory")<
  Memory,
  { readonly entries: Effect.Effect<ReadonlyArray<Spend>>; readonly summary: Effect.Effect<Summary> }
>() {}

/** The latest attempts, in the order in which they ended. */
export const entries: Effect.Effect<ReadonlyArray<Spend>, never, Memory> = Effect.flatMap(Memory, (it) => it.entries)

/** What has been spent so far. */
export const summary: Effect.Effect<Summary, never, Memory> = Effect.flatMap(Memory, (it) => it.summary)

/** How much the in-memory ledger holds. */
export interface Options {
  /** How many entries, runs and sessions are kept: 10,000 of each by default. `total` and `byModel` never forget. */
  readonly keep?: number | undefined
}

const DEFAULT_KEEP = 10_000

/** A `Map` keeps the order of insertion, so the group that has been quiet for longest is its first. */
const charge = (groups: Map<string, Totals>, key: string | undefined, spend: Spend, keep: number): void => {
  if (key === undefined) return
  const totals = addSpend(groups.get(key) ?? noSpend, spend)
  groups.delete(key)
  groups.set(key, totals)
  if (groups.size > keep) groups.delete(groups.keys().next().value!)
}

const inMemory = (keep: number): Context.Context<Ledger | Memory> => {
  const latest: Array<Spend> = []
  const byModel = new Map<string, Totals>()
  const byRun = new Map<string, Totals>()
  const bySession = new Map<string, Totals>()
  let total = noSpend

  const record = (spend: Spend): void => {
    if (latest.push(spend) > keep) latest.shift()
    total = addSpend(total, spend)
    charge(byModel, `${spend.providerName}/${spend.modelName}`, spend, Infinity)
    charge(byRun, spend.runId, spend, keep)
    charge(bySession, spend.sessionId, spend, keep)
  }
  return Context.make(Ledger, { record }).pipe(
    Context.add(Memory, {
      entries: Effect.sync(() => [...latest]),
      summary: Effect.sync(() => ({
        total,
        byModel: Object.fromEntries(byModel),
        byRun: Object.fromEntries(byRun),
        bySession: Object.fromEntries(bySession)
      }))
    })
  )
}

/** A ledger in memory, read with `summary` and `entries`. To store spend elsewhere, provide the `Ledger` tag yourself. */
export const layerMemory = ({ keep = DEFAULT_KEEP }: Options = {}): Layer.Layer<Ledger | Memory, SetupError> =>
  keep >= 0
    ? Layer.syncContext(() => inMemory(keep))
    : Layer.fail(new SetupError({ message: "options.keep must be a number from 0 up." }))
