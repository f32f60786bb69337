import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { embeddedSnapshot } from "../schema/catalog/embedded.js"
import { extendSnapshot } from "../schema/catalog/extend.js"
import { findOffering } from "../schema/catalog/lookup.js"
import { makeSnapshot, Offering, type OfferingInput, type Snapshot } from "../schema/catalog/offering.js"
import type { SetupError } from "../schema/ModelError.js"

export { Offering, type OfferingInput, type Snapshot }

/** What models can do and what they cost. It is optional. A model's profile is fixed when its layer is built. */
export class Catalog extends Context.Tag("heddle/Catalog")<Catalog, Snapshot>() {}

/** The catalog that was provided, or else the one that ships with heddle. */
export const current: Effect.Effect<Snapshot> = Effect.map(
  Effect.serviceOption(Catalog),
  Option.getOrElse(() => embeddedSnapshot)
)

/** The offering that a layer would use for this name of a chat or an embedding model, if the current catalog has one. */
export const find = (provider: string, modelName: string): Effect.Effect<Offering | undefined> =>
  Effect.map(current, (snapshot) => findOffering(snapshot, provider, modelName))

/** A catalog of these offerings and no others. One bad row refuses them all. */
export const layer = (offerings: ReadonlyArray<OfferingInput>): Layer.Layer<Catalog, SetupError> =>
  Layer.effect(
    Catalog,
    Effect.suspend(() => makeSnapshot(offerings))
  )

/** The current catalog with these offerings added. A row for a model that it has changes only the fields that it gives. */
export const extend = (offerings: ReadonlyArray<OfferingInput>): Layer.Layer<Catalog, SetupError> =>
  Layer.effect(
    Catalog,
    Effect.flatMap(current, (base) => extendSnapshot(base, offerings))
  )
