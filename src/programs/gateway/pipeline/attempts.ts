// What calls for replies and calls for vectors share, as they go over routes and accounts.
import * as Effect from "effect/Effect"
import { constUndefined } from "effect/Function"
import { Circuit } from "../../../layers/wrappers/circuitBreaker.js"
import type { Alternative, FailoverPolicy } from "../../../layers/wrappers/failover.js"
import { accountFailureOf } from "../routing/accounts.js"
import type { Account, Route } from "../routing/directory.js"
import type { RequestContext } from "./context.js"

export const MAX_ATTEMPTS = 3

/** Its circuit is made on first use, since a plan may name the whole catalog and each is a series in the metrics. */
export const routeToTry = (
  { state: { circuits } }: RequestContext,
  route: Route
): Alternative & { readonly route: Route } => ({
  route,
  modelName: route.offering.providerModel,
  providerName: route.offering.provider,
  circuit: () => circuits.get(route.id) ?? circuits.set(route.id, new Circuit()).get(route.id)!
})

export interface AccountToTry extends Alternative {
  readonly account: Account
}

export const accountToTry = ({ offering }: Route, account: Account): AccountToTry => ({
  account,
  modelName: offering.providerModel,
  providerName: offering.provider,
  circuit: constUndefined
})

/** For one call. Only a failure of the account itself is worth leaving its cache for. */
export const poolPolicy = <A>(
  context: RequestContext,
  route: Route,
  deadline: number
): FailoverPolicy<AccountToTry, A> => {
  const doubted: Array<() => void> = []
  return {
    onError: (error, { account }) => {
      const failure = accountFailureOf(error)
      if (failure === undefined) return "stop"
      const rest = (): void => context.state.pools.rest(route, account, failure, context.now())
      if (failure.isCertain) rest()
      else doubted.push(rest)
      return "next"
    },
    finish: (answer) => Effect.sync(() => (doubted.forEach((rest) => rest()), answer)),
    deadline
  }
}
