import * as Channel from "effect/Channel"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { BudgetExceeded } from "../schema/ModelError.js"
import type { ModelRequest } from "../schema/ModelRequest.js"
import type { ModelResponse } from "../schema/ModelResponse.js"
import { ownerOf, type Spend } from "../schema/spend/spend.js"
import { type CallbackResult, runListener } from "./internal/callbacks.js"
import { mapFinalResult } from "./internal/eventStream.js"
import { findServices, serviceIn, type ServiceLookup } from "./internal/lookup.js"
import { resolveTarget } from "./internal/targetOverride.js"
import type { Service } from "./ModelAdapter.js"

/** Hears of every attempt. It is optional, and may be provided around a program or to a model's layer. */
export class Ledger extends Context.Tag("heddle/Ledger")<
  Ledger,
  { readonly record: (entry: Spend) => CallbackResult }
>() {}

type Listener = (spend: Spend) => void

/** Hears of the attempts made for a call. `admit` fails once no more may be made. */
interface Watcher {
  readonly onSpend: Listener
  readonly admit?: Effect.Effect<void, BudgetExceeded> | undefined
}

/** The meters that the present call runs under. They are apart from `Ledger`, so that they hide none. */
class Meters extends Context.Tag("heddle/Ledger/Meters")<Meters, ReadonlyArray<Watcher>>() {}

const metersIn = (context: Context.Context<never>): ReadonlyArray<Watcher> => serviceIn(context, Meters) ?? []

/** The budgets that let a call in may have been used up since. Without a budget there is nothing to run. */
export const readmitIn = (caller: Context.Context<never>): Effect.Effect<void, BudgetExceeded> | undefined => {
  const checks = metersIn(caller).flatMap(({ admit }) => admit ?? [])
  return checks.length === 0 ? undefined : Effect.all(checks, { discard: true })
}

export const readmit: Effect.Effect<void, BudgetExceeded> = Effect.contextWithEffect(
  (caller: Context.Context<never>) => readmitIn(caller) ?? Effect.void
)

/** Tells the meters at once. It gives what tells the ledgers, if there are any. */
export const reportSpend = (lookup: ServiceLookup, spend: Spend): Effect.Effect<void> | undefined => {
  for (const { onSpend } of metersIn(lookup[0])) onSpend(spend)
  const ledgers = findServices(lookup, Ledger)
  if (ledgers.length === 0) return undefined
  return Effect.forEach(ledgers, (ledger) => runListener("The ledger", () => ledger.record(spend)), { discard: true })
}

interface Meter {
  readonly context: Context.Context<never>
  readonly settle: (response: ModelResponse) => Effect.Effect<ModelResponse>
}

const startMeter = (
  model: Service,
  request: ModelRequest,
  { onSpend, admit }: Watcher,
  layer: Context.Context<never>
): Effect.Effect<Meter> =>
  Effect.zipWith(Effect.context<never>(), Clock.currentTimeMillis, (caller, now) => {
    let reported = false
    const listener: Listener = (spend) => {
      reported ||= spend.outcome === "success"
      onSpend(spend)
    }
    const context = Context.add(caller, Meters, [...metersIn(caller), { onSpend: listener, admit }])
    const settle: Meter["settle"] = (response) => {
      if (reported) return Effect.succeed(response)
      const { usage, cost } = response
      const [, { providerName, modelName }] = resolveTarget(request, model)
      const spend = { at: new Date(now).toISOString(), providerName, modelName, ...ownerOf(request), usage }
      return Effect.as(
        reportSpend([context, layer], { ...spend, ...(cost && { cost }), outcome: "success", partial: false }) ??
          Effect.void,
        response
      )
    }
    return { context, settle }
  })

/**
 * Tells `watcher` of every attempt made for a call, retries, failed fallbacks and aborted streams included. A model
 * that reports none by itself is charged what its response says. `layer` is where else to look for a ledger.
 */
export const onSpend = (
  model: Service,
  watcher: Watcher,
  layer: Context.Context<never> = Context.empty()
): Service => ({
  ...model,
  request: (request) =>
    Effect.flatMap(startMeter(model, request, watcher, layer), ({ context, settle }) =>
      Effect.flatMap(Effect.provide(model.request(request), context), settle)
    ),
  stream: (request) =>
    Stream.fromChannel(
      Channel.flatMap(Channel.fromEffect(startMeter(model, request, watcher, layer)), ({ context, settle }) =>
        mapFinalResult(Stream.provideContext(model.stream(request), context), settle)
      )
    )
})
