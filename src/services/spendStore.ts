import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type { Account, Reservation, Standing } from "../schema/spend/limit.js"
import type { Spend } from "../schema/spend/spend.js"
import type { Tally, TimeRange } from "../schema/spend/totals.js"

/** A store could not do what it was asked. The message names the cause, and holds no URL or password. */
export class StoreUnavailable extends Data.TaggedError("StoreUnavailable")<{ readonly message: string }> {}

/** The part of a store that holds attempts to their limits. Each operation ends within seconds, whatever the store does. */
export interface Limiter {
  /**
   * Keeps the reservation if each of its accounts `hasRoom`, in one step for all processes. It gives their standings as
   * they were before, in the same order.
   */
  readonly reserve: (reservation: Reservation) => Effect.Effect<ReadonlyArray<Standing>, StoreUnavailable>
  /** Drops the reservation of an attempt that was not sent, if the store has it. */
  readonly release: (id: string) => Effect.Effect<void>
  /**
   * Records an attempt in place of its reservation, or of an earlier record with its id, whose accounts it has too. It
   * cannot fail: a store that is down keeps the entry until it is back.
   */
  readonly settle: (spend: Spend) => Effect.Effect<void>
}

/** Texts under keys, each for a limited time. */
export interface Entries {
  /** Those of `keys` that are there. */
  readonly get: (keys: ReadonlyArray<string>) => Effect.Effect<ReadonlyMap<string, string>, StoreUnavailable>
  readonly set: (texts: ReadonlyMap<string, string>, ttlMillis: number) => Effect.Effect<void, StoreUnavailable>
}

export interface Service extends Limiter {
  /** Where the store is a database, a gateway keeps there what has to outlast its process. */
  readonly entries?: Entries
  readonly standing: (account: Account) => Effect.Effect<Standing, StoreUnavailable>
  /** Covers the attempts that were sent in the range. Several tallies may have the same day, model and accounts. */
  readonly tallies: (range: TimeRange) => Effect.Effect<ReadonlyArray<Tally>, StoreUnavailable>
}

/** Keeps every attempt, and what each account has spent and reserved. */
export class SpendStore extends Context.Tag("heddle/SpendStore")<SpendStore, Service>() {}
