import * as Effect from "effect/Effect"
import { GatewayStore, type TtlCache } from "../../../services/gatewayStore.js"
import type { RedisConnection } from "../redisConnection.js"

export const makeRedisGatewayStore = ({ run, keyOf }: RedisConnection): GatewayStore["Type"] => {
  const cache = (kind: string): TtlCache => ({
    get: (key) => run(async (redis) => (await redis.get(keyOf(kind, key))) ?? undefined),
    set: (key, text, value) =>
      Effect.asVoid(run((redis) => redis.set(keyOf(kind, key), text, { expiration: { type: "PX", value } })))
  })
  return GatewayStore.of({
    replies: cache("reply"),
    stickyProviders: cache("sticky"),
    count: (name, value) =>
      run(async (redis) => {
        const key = keyOf("rate", name)
        const opened = redis.multi().set(key, 0, { condition: "NX", expiration: { type: "PX", value } })
        const [, count, leftMillis] = await opened.incr(key).pTTL(key).execTyped()
        return { count, leftMillis }
      })
  })
}
