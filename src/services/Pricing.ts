import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { estimate, type PriceQuery } from "../schema/catalog/estimate.js"
import { ownPrice, priceList } from "../schema/catalog/priceList.js"
import { Prices, tiersOf } from "../schema/catalog/prices.js"
import type { Cost } from "../schema/Cost.js"
import { decodeInput } from "../schema/internal/decodeInput.js"
import type { SetupError } from "../schema/ModelError.js"
import { Usage } from "../schema/Usage.js"
import * as Catalog from "./Catalog.js"

export { Prices, type PriceQuery as Query }

/** What a `Pricing` of your own implements. */
export interface Service {
  /** The cost of one request, or `undefined` if it is not known. `listPrice` gives the catalog's answer. */
  readonly price: (query: PriceQuery, listPrice: () => Cost | undefined) => Cost | undefined
}

/** Puts a cost on each reply. It is optional: without one, replies carry the catalog's list price. */
export class Pricing extends Context.Tag("heddle/Pricing")<Pricing, Service>() {}

/** Estimates nothing. Usage is counted as before. */
export const off: Layer.Layer<Pricing> = Layer.succeed(Pricing, { price: () => undefined })

const fromCatalog: Service = { price: (_query, listed) => listed() }

/**
 * Your own prices, under keys of the form `provider/model`. Other models are priced as before: by the `Pricing`
 * provided to this layer, or else by the catalog.
 */
export const layer = (prices: Readonly<Record<string, typeof Prices.Encoded>>): Layer.Layer<Pricing, SetupError> =>
  Layer.effect(
    Pricing,
    Effect.gen(function* () {
      const catalog = yield* Catalog.current
      const own = yield* priceList(catalog, prices)
      const inner = Option.getOrElse(yield* Effect.serviceOption(Pricing), () => fromCatalog)
      return Pricing.of({ price: (query, listed) => ownPrice(own, catalog, query) ?? inner.price(query, listed) })
    })
  )

const SUMMED_USAGE = "usage covers several requests, and each has its own tier. Price them one by one and use Cost.sum."
const MISSING_RATE =
  "usage counts image output or 12-hour writes, and prices has no imageOutput or cacheWrite12h for them."

/** The exact cost of one request. It refuses invalid input, and the summed usage of several requests on tiered prices. */
export const calculate = (
  prices: typeof Prices.Encoded,
  usage: Usage
): Either.Either<Cost, Cause.IllegalArgumentException> =>
  Either.all([decodeInput(Prices)(prices, "prices"), decodeInput(Usage, "ignore")(usage, "usage")]).pipe(
    Either.flatMap(([rates, counts]) =>
      Either.fromNullable(estimate(rates, counts), () => ({
        message: counts.requests > 1 && tiersOf(rates).length > 1 ? SUMMED_USAGE : MISSING_RATE
      }))
    ),
    Either.mapLeft(({ message }) => new Cause.IllegalArgumentException(message))
  )
