import * as Context from "effect/Context"
import type { JsonObject } from "../../../schema/internal/json.js"
import type { Spend } from "../../../schema/spend/spend.js"
import type { ModelTarget } from "../../../services/internal/targetOverride.js"
import type { Remote } from "../../http/connection.js"
import type { Protocol } from "./protocol.js"
import type { Terms } from "./terms.js"

/** What the last whole reply showed about the next. */
export interface Outlook {
  readonly outputTokens: number
  /** A deployment has no price of its own, but its replies name the model behind it. */
  readonly modelName: string | undefined
  /** Its record, if it stated its bill. */
  readonly billed: Spend | undefined
  /** Those that it was not asked for, which an account's own settings can cause. */
  readonly terms: Terms | undefined
}

/** All that a provider layer fixes when it is built. */
export interface Client extends Remote {
  readonly protocol: Protocol
  readonly target: ModelTarget
  /** Set where the address decides the region that a request is priced in. */
  readonly region: string | undefined
  readonly extraBody: JsonObject | undefined
  /** What the layer was given. */
  readonly services: Context.Context<never>
  last: Outlook | undefined
}

/** A provider layer gives it beside its `ModelAdapter`, so that the layers for other endpoints share its options. */
export class ProviderClient extends Context.Tag("heddle/ProviderClient")<ProviderClient, Client>() {}
