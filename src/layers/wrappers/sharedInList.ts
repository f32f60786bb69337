// Effect builds a layer value once, whatever feeds it, so a wrapper is `Layer.fresh`: it would otherwise wrap its first
// model wherever it is used. A fallback list is one model to its caller, and so must not multiply a wrapper's limit.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"

/** What the wrappers in the list that is being built have made, by the function that made it. */
export class ListState extends Context.Tag("heddle/ListState")<ListState, Map<object, unknown>>() {}

/** Runs `make` once for all the models of a fallback list, and anew everywhere else. */
export const sharedInList =
  <Args extends ReadonlyArray<unknown>, A, E>(make: (...args: Args) => Effect.Effect<A, E>) =>
  (...args: Args): Effect.Effect<A, E> =>
    Effect.flatMap(Effect.map(Effect.serviceOption(ListState), Option.getOrUndefined), (made) =>
      made?.has(make)
        ? Effect.succeed(made.get(make) as A)
        : Effect.tap(make(...args), (it) => void made?.set(make, it))
    )
