// A model carries the budgets around it, so that a child agent on another model can be held to them. It is a property,
// so that a wrapper which spreads its model keeps them.
import type { Service } from "../ModelAdapter.js"

const BUDGETS = Symbol.for("heddle/budgets")

type Wrap = (model: Service) => Service

/** `model` under the budgets that are around `holder`. */
export const underBudgetsOf = (holder: Service, model: Service): Service =>
  (holder as { readonly [BUDGETS]?: Wrap })[BUDGETS]?.(model) ?? model

/** Puts a budget around `inner`. */
export const withBudget = (inner: Service, wrap: Wrap): Service =>
  Object.assign(wrap(inner), { [BUDGETS]: (other: Service) => withBudget(underBudgetsOf(inner, other), wrap) })

/** For a wrapper that is outside the budgets of the model that it spreads. */
export const withoutBudgets = (model: Service): Service => Object.assign({}, model, { [BUDGETS]: undefined })
