import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Entries, Leases, Window } from "./internal/gatewayRecords.js"
import type { StoreUnavailable } from "./spendStore.js"

/** Texts that may be forgotten at any time. */
export interface TtlCache {
  readonly get: (key: string) => Effect.Effect<string | undefined, StoreUnavailable>
  readonly set: (key: string, text: string, ttlMillis: number) => Effect.Effect<void, StoreUnavailable>
}

/** What a gateway's replicas share, apart from spend. */
export class GatewayStore extends Context.Tag("heddle/GatewayStore")<
  GatewayStore,
  {
    readonly replies: TtlCache
    readonly stickyProviders: TtlCache
    /** Apart, so that large items cannot push the owners of stored ids out of memory. */
    readonly owners: Entries
    readonly items: Entries
    readonly leases: Leases
    /** Counts a request. The first one opens a window of `millis`. */
    readonly count: (key: string, millis: number) => Effect.Effect<Window, StoreUnavailable>
  }
>() {}
