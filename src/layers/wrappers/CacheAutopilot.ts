import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { checker } from "../../schema/internal/decodeInput.js"
import type { SetupError } from "../../schema/ModelError.js"
import { findService, type ServiceLookup } from "../../services/internal/lookup.js"
import { markReporting, reportingAttempts } from "../../services/internal/scopedCall.js"
import { ModelAdapter, type Service } from "../../services/ModelAdapter.js"
import { inSpendScope, lastingListeners } from "../../services/spendScope.js"
import { SpendStore } from "../../services/spendStore.js"
import { Autopilot } from "./autopilot/autopilot.js"
import type { Renewer } from "./autopilot/keeper.js"

/** What the autopilot may do beside placing cache points. */
export interface Options {
  /**
   * Renews the cache of a paused conversation for as long as that is expected to pay. It sends requests that nobody
   * made, and keeps prompts in memory to do so. Off by default.
   */
  readonly keepWarm?: boolean | undefined
}

const checkOptions = checker(Schema.Struct({ keepWarm: Schema.optional(Schema.Boolean) }))

/** A renewal is charged to the budgets that its call was. */
const renewerFor = (model: Service, lookup: ServiceLookup): Renewer => {
  const listeners = lastingListeners(lookup[0])
  return {
    send: (renewal) => inSpendScope(model.request(renewal), listeners),
    shared: findService(lookup, SpendStore)?.records?.entries
  }
}

/**
 * Places cache points where a read is likely, with the lifetime that suits each agent's pauses, and has calls that start
 * together pay for one write. A request's own points are left as they are.
 */
export const layer = (options: Options = {}): Layer.Layer<ModelAdapter, SetupError, ModelAdapter> =>
  Layer.scoped(
    ModelAdapter,
    Effect.gen(function* () {
      const { keepWarm = false } = yield* checkOptions(options, "options")
      const inner = reportingAttempts(yield* ModelAdapter)
      const autopilot = new Autopilot(yield* Effect.scope, yield* Effect.context<never>())
      const calls = autopilot.steer(inner, (request, lookup) => ({
        owner: request?.context?.agentName ?? "",
        account: "",
        auto: true,
        renewer: keepWarm ? renewerFor(inner, lookup) : undefined
      }))
      return markReporting<Service>({ ...inner, ...calls })
    })
  ).pipe(Layer.fresh)
