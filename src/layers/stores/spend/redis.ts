// A meter is a hash in which each process keeps its own running total. Redis cannot add decimals exactly, and a total
// can be written again after a timeout or a crash without counting anything twice.
import * as Effect from "effect/Effect"
import { randomUUID } from "node:crypto"
import { type Account, addAmounts, type Amount, amountOf, NO_AMOUNT, periodAt } from "../../../schema/spend/limit.js"
import { SpendStore } from "../../../services/spendStore.js"
import type { RedisConnection } from "../redisConnection.js"

/** A meter outlasts its period by this much, for replicas whose clocks are behind. */
const SPARE_MILLIS = 3_600_000

/** This process's part of a meter. */
interface Share {
  readonly used: Amount
  readonly until: number
  isWritten: boolean
}

const parseAmount = (text: string): Amount => {
  const [, usd, tokens] = /^(\d+(?:\.\d+)?) (\d+)$/.exec(text) ?? []
  return usd === undefined ? NO_AMOUNT : { usd, tokens: Number(tokens) }
}

/** For accounts whose limit has a period. */
export const makeRedisSpendStore = ({ run, keyOf, maintain }: RedisConnection): Effect.Effect<SpendStore["Type"]> =>
  Effect.map(Effect.clock, (clock) => {
    const now = (): number => clock.unsafeCurrentTimeMillis()
    const self = randomUUID()
    const shares = new Map<string, Share>()

    /** A gateway key's meter is stored under the key's id alone, which holds no colon. */
    const meterOf = ({ id, limit }: Account) => {
      const { name, end } = periodAt(now(), limit?.per)
      const key = keyOf("meter", `${id.replace(/^key:/, "")}:${name}`)
      return { key, own: shares.get(key)?.used ?? NO_AMOUNT, until: end + SPARE_MILLIS }
    }

    const write = (key: string): Effect.Effect<void> =>
      Effect.ignore(
        run(async (redis) => {
          // Read as it is sent, so that an older total never follows a newer one.
          const share = shares.get(key)
          if (share === undefined) return
          await redis
            .multi()
            .hSet(key, self, `${share.used.usd} ${share.used.tokens}`)
            .pExpire(key, Math.ceil(share.until - now()))
            .exec()
          share.isWritten = true
        })
      )

    maintain((isNewConnection) => {
      for (const [key, share] of shares) {
        if (share.until <= now()) shares.delete(key)
        // A server that has restarted may have lost what it was given.
        else if (isNewConnection) share.isWritten = false
      }
      const unwritten = [...shares].filter(([, { isWritten }]) => !isWritten)
      return Effect.forEach(unwritten, ([key]) => write(key), { concurrency: 100, discard: true })
    })

    return SpendStore.of({
      used: (account) =>
        run(async (redis) => {
          const { [self]: _, ...others } = await redis.hGetAll(meterOf(account).key)
          return Object.values(others).map(parseAmount).reduce(addAmounts, meterOf(account).own)
        }),
      settle: (account, spend) =>
        Effect.suspend(() => {
          const { key, own, until } = meterOf(account)
          shares.set(key, { used: addAmounts(own, amountOf(spend)), until, isWritten: false })
          return write(key)
        })
    })
  })
