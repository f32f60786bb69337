import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import { decodeInput } from "../internal/decodeInput.js"
import { sha256 } from "../internal/digest.js"
import { SetupError } from "../ModelError.js"
import { Offering, routeId } from "./offering.js"

/** The whole catalog at one moment. It never changes: other content is another generation. */
export interface Snapshot {
  /** A hash of the offerings. */
  readonly generation: string
  readonly offerings: ReadonlyArray<Offering>
}

/** Lookups index a snapshot once and profiles share its lists, so a later edit would go wrong quietly. */
export const freeze = <A extends object>(value: A): A => {
  if (Object.isFrozen(value)) return value
  for (const inner of Object.values(value)) if (Predicate.isObject(inner)) freeze(inner)
  return Object.freeze(value)
}

const seal = (offerings: ReadonlyArray<Offering>): Snapshot =>
  freeze({ generation: sha256(JSON.stringify(offerings)), offerings })

const refuse = (row: unknown, problem: string): Either.Either<never, SetupError> => {
  const names = Predicate.isRecord(row) ? [row.provider, row.providerModel ?? row.model].filter(Predicate.isString) : []
  const culprit = names.length > 0 ? ` because of ${names.join("/")}` : ""
  return Either.left(new SetupError({ message: `The catalog was refused${culprit}: ${problem}` }))
}

const checkRows = (rows: unknown): Either.Either<ReadonlyArray<Offering>, SetupError> => {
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

/** Each row replaces the one with its provider and provider's model name, or is added. */
export const extendSnapshot = (base: Snapshot, rows: unknown): Either.Either<Snapshot, SetupError> =>
  Either.map(checkRows(rows), (added) => {
    const replaced = new Set(added.map(routeId))
    // First, so that the caller's rows win where a name could mean several.
    return seal([...added, ...base.offerings.filter((offering) => !replaced.has(routeId(offering)))])
  })
