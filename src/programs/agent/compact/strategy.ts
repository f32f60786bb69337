import type * as Effect from "effect/Effect"
import type { Message } from "../../../schema/Message.js"
import type { Admission } from "../../../schema/ModelContext.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"

/**
 * Shortens a history. It is given the whole of it, the newest prompt and tool results included, and the request that
 * would be sent with it. It may give the history back as it is.
 */
export type Compact<R = never> = (
  messages: ReadonlyArray<Message>,
  admission: Admission,
  request: ModelRequest
) => Effect.Effect<ReadonlyArray<Message>, unknown, R>
