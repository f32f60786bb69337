import type * as Effect from "effect/Effect"
import type { Span } from "effect/Tracer"
import type { HeaderMap } from "../../schema/internal/headers.js"
import type { ServiceLookup } from "./lookup.js"

/** One HTTP request. */
export interface HttpRequest {
  readonly method: "GET" | "POST"
  readonly url: string
  readonly headers: HeaderMap
  /** Only a POST sends it. */
  readonly body: Uint8Array
  /** The longest silence. Time spent waiting for a slow consumer does not count. */
  readonly idleMillis: number
  /** The longest wait until the receiver has answered, however many bytes come. */
  readonly firstEventTimeoutMillis: number | undefined
  /** The parent of any span that sending opens. */
  readonly span: Span
  readonly secrets: () => ReadonlyArray<string>
  readonly lookup: ServiceLookup
}

export interface ResponseHead {
  readonly status: number
  readonly headers: HeaderMap
}

/** `finished`: the reply is complete, though its body has not ended yet. `abandon`: hang up. */
export type ReadDecision = "more" | "finished" | "abandon"

/** The receiving end of one HTTP exchange. */
export interface Receiver {
  readonly sending: () => void
  /** From now on the request may have reached the provider. A transport that cannot tell says so at once. */
  readonly connected: () => void
  readonly hasAnswered: () => boolean
  readonly head: (head: ResponseHead) => void
  readonly bytes: (bytes: Uint8Array) => ReadDecision
  /** Hands on what the bytes so far have given. If the consumer is behind, it gives what to wait for. */
  readonly deliver: () => Effect.Effect<void> | undefined
}

export type TransportFailure =
  | { readonly type: "silence"; readonly millis: number }
  | { readonly type: "broken"; readonly cause: unknown }

/**
 * Sends a request and feeds its response to `receiver`. However it ends, the connection is closed or back in its pool.
 * The effect can be run only once.
 */
export type Transport = (request: HttpRequest, receiver: Receiver) => Effect.Effect<void, TransportFailure>

/**
 * How long the end of a body may trail its last event. Hanging up at once would cost the next request a new TLS
 * handshake, and waiting would delay this one, so the rest is drained in the background.
 */
export const LINGER_MILLIS = 250
