import type * as Effect from "effect/Effect"
import type { HeaderMap } from "../../../schema/internal/headers.js"
import type { ModelError } from "../../../schema/ModelError.js"

/** A POST as it will be sent. */
export interface Outgoing {
  readonly url: string
  readonly headers: HeaderMap
  readonly body: Uint8Array
}

/** Takes the place of a fixed key where credentials expire or sign the request. It is asked on each attempt. */
export interface Authorizer {
  /** The headers to add. They win over all others. */
  readonly sign: (outgoing: Outgoing) => Effect.Effect<HeaderMap, ModelError>
  /** Called on a call's first 401, with the headers that were refused. The request is then sent once more. */
  readonly renew?: (refused: HeaderMap) => Effect.Effect<unknown, ModelError>
}
