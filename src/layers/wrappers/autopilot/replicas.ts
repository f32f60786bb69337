// A conversation's turns may go to different replicas. Only the one that had the latest turn renews it.
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { HORIZON_MILLIS } from "../../../schema/autopilot/pauses.js"
import type { Plan } from "../../../schema/autopilot/plan.js"
import type { Entries } from "../../../services/internal/gatewayRecords.js"
import type { StoreUnavailable } from "../../../services/spendStore.js"

/** When another request took over the claim, if one has. */
export type TakenAt = Effect.Effect<number | undefined, StoreUnavailable>

const watch = (shared: Entries, key: string, own: string): TakenAt =>
  Effect.map(shared.get([key]), (claims) => {
    const latest = claims.get(key) ?? own
    return latest === own ? undefined : parseInt(latest)
  })

/** Claims the digests of the prefixes that a request has cached, and of the one that its earlier turn ended with. */
export const claim = (
  shared: Entries | undefined,
  { turn, points, prompt }: Plan
): Effect.Effect<TakenAt, StoreUnavailable> => {
  const prefixes = [prompt.previousEnd ?? -1, ...points.map(({ index }) => index)].map((at) => prompt.prefixes[at])
  const keys = prefixes.flatMap((prefix) => (prefix ? `renewal:${prefix.key}` : []))
  if (shared === undefined) return Effect.succeed(Effect.succeed(undefined))
  const own = `${turn.at} ${randomUUID()}`
  return Effect.as(shared.set(new Map(keys.map((key) => [key, own])), HORIZON_MILLIS), watch(shared, keys.at(-1)!, own))
}
