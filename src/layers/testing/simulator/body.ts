import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { MAX_BODY_BYTES } from "./receive.js"

/** Gives `undefined` for a body past the limit. The rest is read and dropped, so that its sender gets the refusal. */
export const readBody = <E>(bytes: Stream.Stream<Uint8Array, E>): Effect.Effect<string | undefined, E> =>
  Effect.suspend(() => {
    const chunks: Array<Uint8Array> = []
    return Stream.runFold(bytes, 0, (size, chunk) => {
      if (size < MAX_BODY_BYTES) chunks.push(chunk)
      return size + chunk.length
    }).pipe(Effect.map((size) => (size > MAX_BODY_BYTES ? undefined : Buffer.concat(chunks).toString())))
  })
