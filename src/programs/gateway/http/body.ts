import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { IncomingMessage } from "node:http"
import { GatewayError } from "../error.js"
import { isOpen, type RequestContext, tenantOf } from "../pipeline/context.js"
import { type BodyMemory, UNCOUNTED_BYTES } from "./bodyMemory.js"

/** Each of these that arrives earns an upload one more second, up to `timeouts.upload` ahead. */
const BYTES_A_SECOND = 64 * 1024

/** How often an upload's pace is looked at. */
const TICK_MILLIS = 500

/** An upload that would need more ticks than this at its present pace makes way for those that wait. */
const SLOW_TICKS = 10

const BUSY_RETRY_MILLIS = 10_000

const EMPTY = Buffer.alloc(0)

const utf8 = new TextDecoder("utf-8", { fatal: true })

const refuse = (status: GatewayError["status"], message: string, retryAfterMillis?: number) =>
  Either.left(new GatewayError({ status, message, retryAfterMillis }))

const tooLarge = (limit: number) => refuse(413, `The body is larger than ${limit / 2 ** 20} MiB.`)

const busy = () => refuse(503, "The gateway has no room for another large body just now.", BUSY_RETRY_MILLIS)

const decode = (bytes: Buffer): Either.Either<string, GatewayError> =>
  Either.orElse(
    Either.try(() => utf8.decode(bytes)),
    () => refuse(400, "The body is not UTF-8 text.")
  )

/** `expected` is the most that can come. A large body keeps its room in `bodies` until that is released. */
const receive = (
  request: IncomingMessage,
  context: RequestContext,
  bodies: BodyMemory,
  expected: number
): Effect.Effect<string, GatewayError> =>
  Effect.async((resume) => {
    const { millis, bytes } = context.snapshot
    // Not a list of chunks: each would cost far more than its bytes, were they sent a few at a time.
    let buffer = EMPTY
    let [size, sizeAtTick] = [0, 0]
    let room: "none" | "awaited" | "reserved" = "none"
    // Time in the queue is not the caller's fault, and so has a limit of its own.
    let [uploadLeft, waitLeft] = [millis.upload, millis.reply]

    const stop = (): void => {
      clearTimeout(timer)
      request.off("data", onData).off("end", onEnd)
      buffer = EMPTY
    }
    const end = (outcome: Either.Either<string, GatewayError>): void => {
      stop()
      resume(outcome)
    }
    const onEnd = (): void => {
      const body = buffer.subarray(0, size)
      if (size <= UNCOUNTED_BYTES) return end(decode(body))
      stop()
      bodies.arrived(request, size, () => resume(decode(body)))
    }
    const onRoom = (): void => {
      room = "reserved"
      timer.refresh()
      request.on("end", onEnd).resume()
      if (request.readableEnded) queueMicrotask(onEnd)
    }
    const onData = (chunk: Buffer): void => {
      const at = size
      size += chunk.length
      if (size > bytes.body) return end(tooLarge(bytes.body))
      if (size > buffer.length) {
        const larger = Buffer.allocUnsafe(Math.min(2 * size, expected))
        buffer.copy(larger, 0, 0, at)
        buffer = larger
      }
      chunk.copy(buffer, at)
      if (size <= UNCOUNTED_BYTES || room !== "none") return
      room = "awaited"
      // A paused stream still ends if this chunk was its last.
      request.off("end", onEnd).pause()
      if (!bodies.reserve(request, tenantOf(context), bytes.allBodies, expected, onRoom)) end(busy())
    }
    const onTick = (): void => {
      timer.refresh()
      if (room === "awaited") return (waitLeft -= TICK_MILLIS) > 0 ? undefined : end(busy())
      const arrived = size - sizeAtTick
      sizeAtTick = size
      uploadLeft = Math.min(uploadLeft - TICK_MILLIS + (arrived / BYTES_A_SECOND) * 1000, millis.upload)
      if (uploadLeft <= 0) return end(refuse(408, "The body arrived too slowly."))
      if (arrived * SLOW_TICKS < expected - size && bodies.park(request, size)) room = "none"
    }
    const timer = setTimeout(onTick, TICK_MILLIS)
    request.on("data", onData).on("end", onEnd)
    return Effect.sync(stop)
  })

export const readBody = (
  request: IncomingMessage,
  context: RequestContext,
  bodies: BodyMemory
): Effect.Effect<string, GatewayError> => {
  const { bytes } = context.snapshot
  const {
    "content-type": type = "",
    "content-length": length = bytes.body,
    "content-encoding": encoding = "identity"
  } = request.headers
  // A page can send any other type without asking first.
  if (isOpen(context) && !/^application\/json\s*(;|$)/i.test(type))
    return refuse(415, "The body must be declared as JSON. Send the header Content-Type: application/json.")
  if (encoding !== "identity") return refuse(415, "The body must not be compressed.")
  return Number(length) > bytes.body ? tooLarge(bytes.body) : receive(request, context, bodies, Number(length))
}
