import * as Effect from "effect/Effect"
import {
  addLosses,
  costlierFirst,
  type DailyLosses,
  type Losses,
  type RootLoss
} from "../../../schema/gateway/losses.js"
import { add, isAbove, subtract } from "../../../schema/spend/decimal.js"
import { isSelected, type Selection } from "../../../schema/spend/totals.js"
import type { GatewayRecords } from "../../../services/internal/gatewayRecords.js"
import type { StoreUnavailable } from "../../../services/spendStore.js"
import type { Keyring } from "../access/keyring.js"
import type { LossReport } from "./api/reports.js"
import { keyNameOf } from "./spendReport.js"

/** Each loss is net of what its fix would add to other requests, as in the doctor's report on a log. */
const rootCausesOf = ({ roots, costsOfFixes }: Losses): ReadonlyArray<RootLoss> =>
  Object.entries(roots)
    .map(([name, root]) => {
      const [{ lostCost }, costOfFix = "0"] = [root, costsOfFixes[name]]
      return { ...root, lostCost: lostCost && (isAbove(costOfFix, lostCost) ? "0" : subtract(lostCost, costOfFix)) }
    })
    .sort(costlierFirst)

const sumOf = (losses: ReadonlyArray<{ readonly lostCost?: string | undefined }>): string =>
  losses.reduce((sum, { lostCost = "0" }) => add(sum, lostCost), "0")

export const lossReport = (
  records: GatewayRecords,
  keyring: Keyring,
  selection: Selection
): Effect.Effect<LossReport, StoreUnavailable> =>
  Effect.gen(function* () {
    const byKey = new Map<string, DailyLosses>()
    yield* records.losses.forEach(selection, (row) => {
      const name = JSON.stringify([row.key, row.team])
      if (isSelected(selection, row)) byKey.set(name, byKey.has(name) ? addLosses(byKey.get(name)!, row) : row)
    })
    const all = [...byKey.values()]
    const keys = all
      .map((losses) => {
        const [{ key, team, keepWarmSaving }, rootCauses] = [losses, rootCausesOf(losses)]
        return { key, keyName: keyNameOf(keyring, key), team, lostCost: sumOf(rootCauses), rootCauses, keepWarmSaving }
      })
      .filter(({ rootCauses, keepWarmSaving = "0" }) => rootCauses.length > 0 || isAbove(keepWarmSaving, "0"))
      .sort((a, b) => Number(b.lostCost) - Number(a.lostCost))
    return {
      lostCost: sumOf(keys),
      examinedRequests: all.reduce((sum, { examined }) => sum + examined, 0),
      skippedRequests: all.reduce((sum, { skipped }) => sum + skipped, 0),
      keys
    }
  })
