import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { decodeInput, matching } from "../internal/decodeInput.js"
import { sha256 } from "../internal/digest.js"
import { SetupError } from "../ModelError.js"
import { Capabilities, Protocol } from "../ModelProfile.js"
import { Prices, ScheduledPrices } from "./prices.js"

const ModelName = matching(/^\S(.*\S)?$/, "the provider's name for the model, with no space around it")

/** One model as one provider serves it: its names, what it can do there and what it costs. */
export const Offering = Schema.Struct({
  provider: matching(/^[^\s/]+$/, 'a provider name with no slash, such as "anthropic"'),
  /** The name that is sent. With `provider` it identifies the offering. */
  providerModel: ModelName,
  /** `author/name`: the same at every provider that serves this model. */
  model: matching(/^[^\s/]+\/\S+$/, 'a model id of the form "author/name"'),
  /** Absent for a chat model. */
  kind: optional(Schema.Literal("embedding")),
  /** Other names for it at this provider. */
  aliases: optional(Schema.Array(ModelName)),
  /** By default the provider's usual one. */
  protocol: optional(Protocol),
  /** Absent when not known. */
  prices: optional(Prices),
  /** Announced changes and peak hours. The last entry that applies replaces `prices`. */
  scheduledPrices: optional(Schema.Array(ScheduledPrices)),
  ...Capabilities.fields
})
export interface Offering extends Schema.Schema.Type<typeof Offering> {}

/** An offering as it is written by hand: its rates may be numbers. */
export interface OfferingInput extends Schema.Schema.Encoded<typeof Offering> {}

export const routeId = ({ provider, providerModel }: Pick<Offering, "provider" | "providerModel">): string =>
  `${provider}/${providerModel}`

/** An id's two halves, or neither. The model's name may hold slashes of its own. */
export const splitRouteId = (id: string): ReadonlyArray<string> => /^([^/]+)\/(.+)$/.exec(id)?.slice(1) ?? []

export const capabilitiesOf = (offering: Offering): Capabilities => {
  const { provider, providerModel, model, kind, aliases, protocol, prices, scheduledPrices, ...capabilities } = offering
  return capabilities
}

/** The whole catalog at one moment. It never changes: other content is another generation. */
export interface Snapshot {
  /** A hash of the two lists. */
  readonly generation: string
  /** The chat models. */
  readonly offerings: ReadonlyArray<Offering>
  /** The offerings whose `kind` is `embedding`. */
  readonly embeddings: ReadonlyArray<Offering>
}

type Lists = Omit<Snapshot, "generation">

export const byKind = (rows: ReadonlyArray<Offering>): Lists => ({
  offerings: rows.filter(({ kind }) => kind === undefined),
  embeddings: rows.filter(({ kind }) => kind === "embedding")
})

export const rowsOf = ({ offerings, embeddings }: Lists): ReadonlyArray<Offering> => [...offerings, ...embeddings]

/** Lookups index a snapshot once and profiles share its lists, so a later edit would go wrong quietly. */
export const freeze = <A extends object>(value: A): A => {
  if (Object.isFrozen(value)) return value
  for (const inner of Object.values(value)) if (Predicate.isObject(inner)) freeze(inner)
  return Object.freeze(value)
}

export const seal = (rows: ReadonlyArray<Offering>): Snapshot => {
  const lists = byKind(rows)
  return freeze({ generation: sha256(JSON.stringify(rowsOf(lists))), ...lists })
}

const refuse = (row: unknown, problem: string): Either.Either<never, SetupError> => {
  const names = Predicate.isRecord(row) ? [row.provider, row.providerModel ?? row.model].filter(Predicate.isString) : []
  const culprit = names.length > 0 ? ` because of ${names.join("/")}` : ""
  return Either.left(new SetupError({ message: `The catalog was refused${culprit}: ${problem}` }))
}

export const checkRows = (rows: unknown): Either.Either<ReadonlyArray<Offering>, SetupError> => {
  if (!Array.isArray(rows)) return refuse(undefined, "offerings must be a list.")
  // Built here and not at import: most programs have no rows of their own.
  const decodeOffering = decodeInput(Offering)
  const offerings: Array<Offering> = []
  const positions = new Map<string, number>()
  for (const [position, row] of rows.entries()) {
    const decoded = decodeOffering(row, `offerings[${position}]`)
    if (Either.isLeft(decoded)) return refuse(row, decoded.left.message)
    const id = routeId(decoded.right)
    const first = positions.get(id)
    if (first !== undefined) return refuse(row, `offerings[${position}] repeats offerings[${first}]. Remove one.`)
    positions.set(id, position)
    offerings.push(decoded.right)
  }
  return Either.right(offerings)
}

/** One bad row refuses them all. */
export const makeSnapshot = (rows: unknown): Either.Either<Snapshot, SetupError> => Either.map(checkRows(rows), seal)
