import type { EventStreamCodec } from "@smithy/eventstream-codec"
import * as Either from "effect/Either"
import { isObject } from "../../../schema/internal/json.js"
import type { Decoder, Framing } from "../shared/protocol.js"
import { parseFrame } from "../shared/reply/framing.js"
import type { Reply } from "../shared/reply/reply.js"

/** A frame starts with its own length. */
const LENGTH_BYTES = 4

/** The format allows 24 MiB of payload and 128 KiB of headers. */
const MAX_FRAME_MIB = 25

/** AWS's binary event stream. Each event reaches the decoder as `{ [its type]: its payload }`. */
export const eventFrames =
  (Codec: typeof EventStreamCodec) =>
  (decoder: Decoder, reply: Reply): Framing => {
    const utf8 = new TextDecoder()
    const codec = new Codec(
      (bytes) => utf8.decode(bytes as Uint8Array),
      (text) => Buffer.from(text)
    )
    // Joined only once they hold what is needed, so that a long frame in small chunks is copied once.
    let chunks: Array<Uint8Array> = []
    let size = 0
    let needed = LENGTH_BYTES

    const read = (frame: Uint8Array): void => {
      const message = Either.try(() => codec.decode(frame))
      if (Either.isLeft(message)) return reply.invalid("an event frame with a bad length or checksum")
      const { headers, body } = message.right
      const header = (name: string): string => (headers[name]?.type === "string" ? headers[name].value : "")
      const payload = parseFrame(utf8.decode(body))
      if (header(":message-type") !== "event") {
        // A stream writes `throttlingException` where a header has `ThrottlingException`.
        const type = (header(":exception-type") || header(":error-code")).replace(/^./, (first) => first.toUpperCase())
        return reply.failed({ ...(isObject(payload) ? payload : { message: header(":error-message") }), type })
      }
      if (isObject(payload)) decoder.frame({ [header(":event-type")]: payload })
      else reply.invalid("an event that is not a JSON object")
    }

    const push = (bytes: Uint8Array): void => {
      chunks.push(bytes)
      size += bytes.length
      if (size < needed) return
      let rest = Buffer.concat(chunks, size)
      while (reply.failure === undefined && reply.progress !== "closed") {
        needed = rest.length < LENGTH_BYTES ? LENGTH_BYTES : rest.readUInt32BE()
        if (needed > MAX_FRAME_MIB * 2 ** 20) return reply.invalid(`an event frame of more than ${MAX_FRAME_MIB} MiB`)
        if (rest.length < needed) break
        read(rest.subarray(0, needed))
        rest = rest.subarray(needed)
      }
      chunks = [rest]
      size = rest.length
    }

    // Half a frame at the end is a cut stream, which the reply's progress tells.
    return { push, end: () => {} }
  }
