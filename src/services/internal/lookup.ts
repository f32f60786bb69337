import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"

/** Where a call looks for services that appear in no type: around the caller first, then in what the layer was given. */
export type ServiceLookup = readonly [caller: Context.Context<never>, layer: Context.Context<never>]

/** Run while a layer is built. The effect that it gives is run on each call. */
export const makeServiceLookup: Effect.Effect<Effect.Effect<ServiceLookup>> = Effect.map(
  Effect.context<never>(),
  (layer) => Effect.map(Effect.context<never>(), (caller) => [caller, layer] as const)
)

export const serviceIn = <Id, Service>(
  context: Context.Context<never>,
  tag: Context.Tag<Id, Service>
): Service | undefined => context.unsafeMap.get(tag.key) as Service | undefined

export const findService = <Id, Service>(
  [caller, layer]: ServiceLookup,
  tag: Context.Tag<Id, Service>
): Service | undefined => serviceIn(caller, tag) ?? serviceIn(layer, tag)

/** For services that only listen: when the caller and the layer each have their own, both do. */
export const findServices = <Id, Service>(
  [caller, layer]: ServiceLookup,
  tag: Context.Tag<Id, Service>
): ReadonlyArray<Service> => {
  const [near, far] = [serviceIn(caller, tag), serviceIn(layer, tag)]
  return (near === far ? [near] : [near, far]).filter((service) => service !== undefined)
}
