import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type { Account, Amount } from "../schema/spend/limit.js"
import type { Spend } from "../schema/spend/spend.js"

/** A store did not answer. */
export class StoreUnavailable extends Data.TaggedError("StoreUnavailable") {}

/** What each account has spent in the present period of its limit. */
export class SpendStore extends Context.Tag("heddle/SpendStore")<
  SpendStore,
  {
    readonly used: (account: Account) => Effect.Effect<Amount, StoreUnavailable>
    /** It cannot fail: a store that is down has to keep the charge until it is back. */
    readonly settle: (account: Account, spend: Spend) => Effect.Effect<void>
  }
>() {}
