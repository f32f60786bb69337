import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import { add } from "../schema/spend/decimal.js"

/** The store did not answer. */
export class StoreUnavailable extends Data.TaggedError("StoreDown") {}

/** What a key has used of its budget. */
export interface Amount {
  readonly usd: string
  readonly tokens: number
}

export const NO_USE: Amount = { usd: "0", tokens: 0 }

export const addUse = (a: Amount, b: Amount): Amount => ({ usd: add(a.usd, b.usd), tokens: a.tokens + b.tokens })

/** Texts that may be forgotten at any time. */
export interface TtlCache {
  readonly get: (key: string) => Effect.Effect<string | undefined, StoreUnavailable>
  readonly set: (key: string, text: string, lifeMillis: number) => Effect.Effect<void, StoreUnavailable>
}

export interface Window {
  /** The requests so far, this one included. */
  readonly count: number
  readonly leftMillis: number
}

/** All that a gateway remembers between requests and that its replicas have to share. */
export interface Store {
  readonly replies: TtlCache
  readonly stickyProviders: TtlCache
  /** Counts a request. The first one opens a window of `millis`. */
  readonly count: (key: string, millis: number) => Effect.Effect<Window, StoreUnavailable>
  readonly used: (meter: string) => Effect.Effect<Amount, StoreUnavailable>
  /** It cannot fail: a store that is down has to keep the charge until it is back. */
  readonly charge: (meter: string, use: Amount, lifeMillis: number) => Effect.Effect<void>
}

export class GatewayStore extends Context.Tag("heddle/GatewayStore")<GatewayStore, Store>() {}
