const LEAST_BUDGET = 1024

const BUDGETS = new Map([
  ["low", 2048],
  ["medium", 8192],
  ["high", 16_384],
  ["xhigh", 32_000],
  ["max", 32_000]
])

/** Stands in for an effort level on models that take only a budget. */
export const budgetForEffort = (effort: string): number => BUDGETS.get(effort.toLowerCase()) ?? LEAST_BUDGET

/** The other way round, within the three levels that every model has. */
export const effortForBudget = (budget: number): string =>
  ["high", "medium"].find((effort) => budget >= budgetForEffort(effort)) ?? "low"
