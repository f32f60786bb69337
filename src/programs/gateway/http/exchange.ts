import * as Effect from "effect/Effect"
import type { IncomingMessage, ServerResponse } from "node:http"
import type { StoreUnavailable } from "../../../services/gatewayStore.js"
import type { Key } from "../config/config.js"
import type { ConfigSnapshot } from "../config/snapshot.js"
import type { RequestRecord } from "../record.js"
import type { Dialect } from "../refusal.js"
import type { State } from "../state.js"

/** One request and its reply. */
export interface Exchange {
  readonly request: IncomingMessage
  readonly response: ServerResponse
  readonly dialect: Dialect
  readonly state: State
  readonly generation: ConfigSnapshot
  readonly record: RequestRecord
  readonly now: () => number
  /** Set once it is checked. It stays absent on a gateway without keys. */
  key: Key | undefined
}

/** Whose cache entries, limits and sticky routes a request uses. No key's id is empty. */
export const tenantOf = ({ key }: Exchange): string => key?.id ?? ""

export const send = ({ response }: Exchange, status: number, type: string, text: string): void => {
  response.writeHead(status, { "Content-Type": type, "Content-Length": Buffer.byteLength(text) }).end(text)
}

export const sendJson = (exchange: Exchange, body: unknown, status = 200): void =>
  send(exchange, status, "application/json", JSON.stringify(body))

/** Gives `undefined` while the store is down. */
export const tryStore = <A>(
  { state }: Exchange,
  operation: Effect.Effect<A, StoreUnavailable>
): Effect.Effect<A | undefined> => Effect.catchAll(operation, () => Effect.sync(() => void state.metrics.storeFailed()))
