import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { Refusal } from "../refusal.js"
import type { Exchange } from "./exchange.js"

const DEFAULT_MAX_MIB = 10

/** Each of these that arrives earns an upload one more second. */
const BYTES_A_SECOND = 64 * 1024

const utf8 = new TextDecoder("utf-8", { fatal: true })

const refuse = (status: Refusal["status"], message: string) => Either.left(new Refusal({ status, message }))

const decode = (chunks: ReadonlyArray<Buffer>): Either.Either<string, Refusal> =>
  Either.orElse(
    Either.try(() => utf8.decode(Buffer.concat(chunks))),
    () => refuse(400, "The body is not UTF-8 text.")
  )

export const readBody = ({ request, generation }: Exchange): Effect.Effect<string, Refusal> => {
  const { config, keys, millis } = generation
  const {
    "content-type": type = "",
    "content-length": length,
    "content-encoding": encoding = "identity"
  } = request.headers
  const limit = config.maxBodyMiB ?? DEFAULT_MAX_MIB
  const tooLarge = () => refuse(413, `The body is larger than ${limit} MiB.`)
  // A page can send any other type without asking first.
  if (keys.size === 0 && !/^application\/json\s*(;|$)/i.test(type))
    return refuse(415, "The body must be declared as JSON. Send the header Content-Type: application/json.")
  if (encoding !== "identity") return refuse(415, "The body must not be compressed.")
  if (Number(length) > limit * 2 ** 20) return tooLarge()

  return Effect.async((resume) => {
    const chunks: Array<Buffer> = []
    let size = 0
    let credited = 0
    const stop = (): void => {
      clearTimeout(timer)
      request.off("data", onData).off("end", onEnd)
    }
    const end = (outcome: Either.Either<string, Refusal>): void => {
      stop()
      resume(outcome)
    }
    const onEnd = (): void => end(decode(chunks))
    const onData = (chunk: Buffer): void => {
      size += chunk.length
      if (size > limit * 2 ** 20) end(tooLarge())
      else chunks.push(chunk)
    }
    const onTime = (): void => {
      const earned = ((size - credited) / BYTES_A_SECOND) * 1000
      credited = size
      if (earned >= 1000) timer = setTimeout(onTime, earned)
      else end(refuse(408, "The body arrived too slowly."))
    }
    let timer = setTimeout(onTime, millis.upload)
    request.on("data", onData).on("end", onEnd)
    return Effect.sync(stop)
  })
}
