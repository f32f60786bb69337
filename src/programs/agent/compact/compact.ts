import type * as Effect from "effect/Effect"
import type { Message } from "../../../schema/Message.js"
import type { Admission } from "../../../schema/ModelContext.js"

/** Shortens a history. It is given the whole of it, the newest prompt and tool results included. */
export type Compact<R = never> = (
  messages: ReadonlyArray<Message>,
  admission: Admission
) => Effect.Effect<ReadonlyArray<Message>, unknown, R>
