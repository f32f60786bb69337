// A meter is a hash in which each process keeps its own running total. Redis cannot add decimals exactly, and a total
// can be written again after a timeout or a crash without counting anything twice.
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { randomUUID } from "node:crypto"
import type { SetupError } from "../../../schema/ModelError.js"
import { addUse, type Amount, GatewayStore, NO_USE, type TtlCache } from "../../../services/gatewayStore.js"
import { type Link, openLink } from "./redisLink.js"

/** Raising it starts every budget again. Cached replies have a version of their own in their keys. */
const VERSION = "v1"

interface Share {
  readonly use: Amount
  readonly until: number
  isWritten: boolean
}

const spell = ({ usd, tokens }: Amount): string => `${usd} ${tokens}`

const readUse = (text: string): Amount => {
  const [, usd, tokens] = /^(\d+(?:\.\d+)?) (\d+)$/.exec(text) ?? []
  return usd === undefined ? NO_USE : { usd, tokens: Number(tokens) }
}

export const redisStore = (url: string, prefix: string): Layer.Layer<GatewayStore, SetupError> =>
  Layer.scoped(
    GatewayStore,
    Effect.gen(function* () {
      const clock = yield* Effect.clock
      const now = (): number => clock.unsafeCurrentTimeMillis()
      const keyOf = (kind: string, name: string): string => `${prefix}:${VERSION}:${kind}:${name}`
      const self = randomUUID()
      const shares = new Map<string, Share>()

      const write = (link: Link, meter: string): Effect.Effect<void> =>
        Effect.ignore(
          link(async (redis) => {
            // Read as it is sent, so that an older total never follows a newer one.
            const share = shares.get(meter)
            if (share === undefined) return
            const key = keyOf("meter", meter)
            await redis
              .multi()
              .hSet(key, self, spell(share.use))
              .pExpire(key, Math.ceil(share.until - now()))
              .exec()
            share.isWritten = true
          })
        )

      const link = yield* openLink(url, (link, isNew) =>
        Effect.suspend(() => {
          for (const [meter, share] of shares) {
            if (share.until <= now()) shares.delete(meter)
            // A server that has restarted may have lost what it was given.
            else if (isNew) share.isWritten = false
          }
          const unwritten = [...shares].filter(([, { isWritten }]) => !isWritten)
          return Effect.forEach(unwritten, ([meter]) => write(link, meter), { concurrency: 100, discard: true })
        })
      )

      const shelf = (kind: string): TtlCache => ({
        get: (key) => link(async (redis) => (await redis.get(keyOf(kind, key))) ?? undefined),
        set: (key, text, value) =>
          Effect.asVoid(link((redis) => redis.set(keyOf(kind, key), text, { expiration: { type: "PX", value } })))
      })

      return GatewayStore.of({
        replies: shelf("reply"),
        stickyProviders: shelf("sticky"),
        count: (name, value) =>
          link(async (redis) => {
            const key = keyOf("rate", name)
            const opened = redis.multi().set(key, 0, { condition: "NX", expiration: { type: "PX", value } })
            const [, count, leftMillis] = await opened.incr(key).pTTL(key).execTyped()
            return { count, leftMillis }
          }),
        used: (meter) =>
          link(async (redis) => {
            const { [self]: _, ...others } = await redis.hGetAll(keyOf("meter", meter))
            const own = shares.get(meter)
            return Object.values(others)
              .map(readUse)
              .reduce(addUse, own !== undefined && own.until > now() ? own.use : NO_USE)
          }),
        charge: (meter, use, life) =>
          Effect.suspend(() => {
            shares.set(meter, {
              use: addUse(shares.get(meter)?.use ?? NO_USE, use),
              until: now() + life,
              isWritten: false
            })
            return write(link, meter)
          })
      })
    })
  )
