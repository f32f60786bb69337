import type * as Effect from "effect/Effect"
import type { DailyLosses } from "../../schema/gateway/losses.js"
import type { RequestQuery, StoredRequest } from "../../schema/gateway/requests.js"
import type { TimeRange } from "../../schema/spend/totals.js"
import type { StoreUnavailable } from "./storeUnavailable.js"

type Query<A> = Effect.Effect<A, StoreUnavailable>

/** Texts under keys, each for a limited time. */
export interface Entries {
  /** Those of `keys` that are there. */
  readonly get: (keys: ReadonlyArray<string>) => Query<ReadonlyMap<string, string>>
  readonly set: (texts: ReadonlyMap<string, string>, ttlMillis: number) => Query<void>
}

/** Lets one of several processes have a name to itself, for a limited time. */
export interface Leases {
  /** Takes the lease if it is free, or renews it for its holder. It gives whoever holds it then. */
  readonly take: (name: string, holder: string, ttlMillis: number) => Query<string>
  /** Gives it to `holder`, whoever has it. */
  readonly assign: (name: string, holder: string, ttlMillis: number) => Query<void>
}

export interface Window {
  /** The requests so far, this one included. */
  readonly count: number
  readonly leftMillis: number
}

/** Texts that are only ever added to, in one order for all processes. */
export interface Journal {
  /** All but the first `count`. */
  readonly after: (count: number) => Query<ReadonlyArray<string>>
  /** Adds the text if there are just `count` so far, and tells whether it did. */
  readonly append: (count: number, text: string) => Query<boolean>
}

/** What a gateway keeps in its database, beside its spend. */
export interface GatewayRecords {
  readonly entries: Entries
  readonly leases: Leases
  /** Counts a request. The first one opens a window of `millis`. Above `limit`, the count need not be exact. */
  readonly count: (name: string, millis: number, limit: number) => Query<Window>
  readonly keyChanges: Journal
  readonly requests: {
    /** Only the latest `REQUESTS_KEPT` stay. */
    readonly add: (requests: ReadonlyArray<StoredRequest>) => Query<void>
    readonly latest: (query: RequestQuery) => Query<ReadonlyArray<StoredRequest>>
  }
  /** A queue from the other replicas to the one that runs the doctor. */
  readonly digests: {
    readonly push: (text: string) => Query<void>
    readonly take: Query<ReadonlyArray<string>>
  }
  readonly losses: {
    /** Adds to what is stored. No two have the same day, key, team and model. */
    readonly add: (rows: ReadonlyArray<DailyLosses>) => Query<void>
    /** Of the days that the range touches. */
    readonly forEach: (range: TimeRange, use: (row: DailyLosses) => void) => Query<void>
  }
  /** Deletes all but the daily totals of the days before the one that `time` is in. */
  readonly dropBefore: (time: number) => Query<void>
}
