// A model carries the budgets around it, so that a child agent on another model, embeddings and batches can be held to
// them. It is a property, so that a wrapper which spreads its model keeps them.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { ModelError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import { type Budget, Budgets } from "../budgets.js"
import { ModelAdapter, type Service } from "../ModelAdapter.js"
import { withListeners } from "../spendScope.js"
import { unwrap } from "./eventStream.js"
import { findServices, serviceIn, type ServiceLookup } from "./lookup.js"
import { checkLimit } from "./reserve.js"
import { markReporting, withSpendScope } from "./scopedCall.js"

const BUDGETS = Symbol.for("heddle/budgets")
const IS_LIST = Symbol.for("heddle/isList")

const budgetsOf = (model: Service): ReadonlyArray<Budget> =>
  (model as { readonly [BUDGETS]?: ReadonlyArray<Budget> })[BUDGETS] ?? []

/** Puts a budget around `inner`. */
export const withBudget = (inner: Service, budget: Budget): Service => {
  const paying = (request: ModelRequest): Effect.Effect<Service, ModelError> =>
    Effect.contextWithEffect((caller: Context.Context<never>) => budget.listenerFor(caller, request)).pipe(
      // A spent budget also stops what the wrappers below would do before an attempt.
      Effect.flatMap((listener) => Effect.as(checkLimit(listener.payers[0]), withSpendScope(inner, [listener])))
    )
  const model = markReporting<Service>({
    ...inner,
    request: (request) => Effect.flatMap(paying(request), (it) => it.request(request)),
    stream: (request) => unwrap(paying(request), (it) => it.stream(request))
  })
  return Object.assign(model, { [BUDGETS]: [...budgetsOf(inner), budget] })
}

/** `model` under the budgets that are around `holder`. */
export const underBudgetsOf = (holder: Service, model: Service): Service =>
  budgetsOf(holder).reduce((inner, budget) => withBudget(inner, budget), model)

/** What a fallback list spreads. It is outside the budgets of its first model. */
export const asList = (first: Service): Service => Object.assign({}, first, { [BUDGETS]: undefined, [IS_LIST]: true })

/** What a budget around `model` is named after. A list must not share the total of its first model. */
export const subjectOf = (model: Pick<Service, "providerName" | "modelName">): string =>
  `${model.providerName}/${model.modelName}${IS_LIST in model ? " and fallbacks" : ""}`

/** Makes `budget` one of those that `budgetsIn` finds. */
export const addBudget = <R>(caller: Context.Context<R>, budget: Budget): Context.Context<R> =>
  Context.add(caller, Budgets, [...(serviceIn(caller, Budgets) ?? []), budget])

/** The budgets of a call that is not made through a `ModelAdapter`: its own, and those of the program's model. */
export const budgetsIn = (lookup: ServiceLookup): ReadonlyArray<Budget> => [
  ...new Set([...(serviceIn(lookup[0], Budgets) ?? []), ...findServices(lookup, ModelAdapter).flatMap(budgetsOf)])
]

/** `lookup`, with those budgets in its spend scope. Such a call's `request` need have only `metadata` and `context`. */
export const underBudgets = (lookup: ServiceLookup, request: ModelRequest): Effect.Effect<ServiceLookup, ModelError> =>
  Effect.map(
    Effect.forEach(budgetsIn(lookup), (budget) => budget.listenerFor(lookup[0], request)),
    (listeners) => (listeners.length === 0 ? lookup : [withListeners(lookup[0], listeners), lookup[1]])
  )
