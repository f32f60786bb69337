import * as Effect from "effect/Effect"
import type { Windows } from "../../../layers/stores/gatewayStore.js"
import type { Autopilot } from "../../../layers/wrappers/autopilot/autopilot.js"
import type { Circuit } from "../../../layers/wrappers/circuitBreaker.js"
import type { SetupError } from "../../../schema/ModelError.js"
import type { Spend } from "../../../schema/spend/spend.js"
import type { GatewayStore } from "../../../services/gatewayStore.js"
import type { StoreUnavailable } from "../../../services/spendStore.js"
import type { Holder } from "../access/holders.js"
import type { Key } from "../config/access.js"
import type { ConfigSnapshot } from "../config/snapshot.js"
import type { GatewayError } from "../error.js"
import type { RequestHeaders } from "../inbound/protocol.js"
import type { Monitor } from "../monitor/monitor.js"
import type { Pools } from "../routing/accounts.js"
import type { SpendStores } from "../stores.js"
import type { Metrics } from "./metrics.js"
import type { AttemptRecord, RequestRecord } from "./requestLog.js"

/** What one running gateway holds. */
export interface GatewayState {
  /** The one that new requests take. */
  snapshot: ConfigSnapshot
  isDraining: boolean
  readonly store: GatewayStore["Type"]
  spend: SpendStores
  /** The rate windows to count in while the store is down. */
  readonly ownWindows: Windows
  /** By route id, so that they outlast a reload. */
  readonly circuits: Map<string, Circuit>
  readonly pools: Pools
  /** One for all routes, so that what it has learnt outlasts a reload too. */
  readonly autopilot: Autopilot
  readonly metrics: Metrics
  readonly monitor: Monitor
  /** Its keys and its traffic are made up, so it asks for no key. */
  readonly isDemo: boolean
  readonly reload: Effect.Effect<string, SetupError>
}

export interface RequestContext {
  readonly state: GatewayState
  readonly snapshot: ConfigSnapshot
  readonly headers: RequestHeaders
  /** Absent until it is checked, and on a gateway without keys. */
  readonly key: Key | undefined
  /** That key, and its team. */
  readonly holders: ReadonlyArray<Holder>
  readonly now: () => number
  readonly arrivedAt: number
  /** Each step adds to these three. The headers go out with the reply, also if that is an error. */
  readonly record: RequestRecord
  readonly spends: Array<readonly [AttemptRecord | undefined, Spend]>
  readonly replyHeaders: Record<string, string>
}

export type Method = "GET" | "POST" | "PATCH" | "DELETE"

export interface EndpointRequest {
  readonly method: Method
  readonly path: string
  /** What stands in the place of `{id}`. */
  readonly id: string
  readonly query: string
  readonly readBody: () => Effect.Effect<string, GatewayError>
}

/** Server-sent events. The status is open until the first, so a failure before it is a plain error reply. */
export interface StreamReply {
  /** Gives `write` the text of each chunk, and waits for it. */
  readonly pipeTo: (write: (text: string) => Effect.Effect<void>) => Effect.Effect<void, GatewayError>
  readonly keepAlive: () => string
  readonly encodeError: (error: GatewayError) => string
}

export interface WholeReply {
  readonly status: number
  readonly type: string
  readonly body: string
}

export type GatewayReply = WholeReply | StreamReply

export const jsonReply = (body: string, status = 200): WholeReply => ({ status, type: "application/json", body })

export const hasKeys = ({ state, snapshot }: Pick<RequestContext, "state" | "snapshot">): boolean =>
  snapshot.keys.size > 0 || state.spend.keyring.hasHadKeys

/** Whether it serves callers without a key, which it does only on loopback. */
export const isOpen = (context: Pick<RequestContext, "state" | "snapshot">): boolean =>
  context.state.isDemo || !hasKeys(context)

/** Each is the key's, or else its team's, or else the config's. */
export const cacheSettingsOf = ({ holders, snapshot }: RequestContext): Record<"auto" | "keepWarm", boolean> => {
  const [key, team] = holders.map(({ limits }) => limits.cache)
  const { cache } = snapshot.config
  return {
    auto: key?.auto ?? team?.auto ?? cache?.auto ?? true,
    keepWarm: key?.keepWarm ?? team?.keepWarm ?? cache?.keepWarm ?? false
  }
}

/** Whose cache entries, limits and sticky routes a request uses. No key's id is empty. */
export const tenantOf = ({ key }: RequestContext): string => key?.id ?? ""

/** Gives `undefined` while the store is down. */
export const tryStore = <A>(
  { state }: RequestContext,
  operation: Effect.Effect<A, StoreUnavailable>
): Effect.Effect<A | undefined> => Effect.catchAll(operation, () => Effect.sync(() => void state.metrics.storeFailed()))
