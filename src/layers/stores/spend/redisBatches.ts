// A batch belongs to no process, so it is kept in the fields that all have in common. Each change is worked out from what
// was read, and is made only if that still stands.
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { markItems } from "../../../schema/batch/marks.js"
import type { Account, Standing } from "../../../schema/spend/limit.js"
import { type BatchClaim, type Meter, NO_METER, withSpend } from "../../../schema/spend/meter.js"
import type { Spend } from "../../../schema/spend/spend.js"
import { addSums, keyOfTally, type Tally, tallyOf } from "../../../schema/spend/totals.js"
import type { BatchReservation, BatchStore, StoreUnavailable } from "../../../services/spendStore.js"
import type { Command, RedisConnection } from "../redisConnection.js"
import { BATCH_KEPT_MILLIS, claimOf, decide, guardBatches, isAbandoned, type OpenBatch, recordOf } from "./batches.js"
import {
  type Addition,
  type Attempt,
  endOfMeter,
  keepMeter,
  type Keys,
  keysOf,
  meterAddition,
  parseAll,
  parsing,
  tallyAddition
} from "./redisFormat.js"

/** Runs a command for each key. The first ARGV[1] are reads, and it stops at one that does not give what is expected. */
const WRITE_IF = `
local at = 2
for step, key in ipairs(KEYS) do
  local last = at + 1 + ARGV[at]
  local reply = redis.call(ARGV[at + 1], key, unpack(ARGV, at + 2, last))
  at = last + 1
  if step <= tonumber(ARGV[1]) then
    if (reply or "") ~= ARGV[at] then return 0 end
    at = at + 1
  end
end
return 1`

/** A read, and what it gave. An empty text stands for nothing. */
type Check = readonly [read: Command, text: string]

const wordsOf = ([name, , ...rest]: Command): Command => [String(rest.length), name!, ...rest]

const writeIfCommand = (checks: ReadonlyArray<Check>, writes: ReadonlyArray<Command>): Command => {
  const keys = [...checks.map(([read]) => read), ...writes].map(([, key]) => key!)
  const steps = [...checks.flatMap(([read, text]) => [...wordsOf(read), text]), ...writes.flatMap(wordsOf)]
  return ["EVAL", WRITE_IF, String(keys.length), ...keys, String(checks.length), ...steps]
}

/** It has its claim, so that it can be put back. */
interface StoredBatch extends OpenBatch {
  readonly claim: BatchClaim
}

/** Each is a `StoredBatch` as JSON, or empty. */
const replace = (keys: Keys, before: string, after: string): ReadonlyArray<Command> => [
  ...parseAll<StoredBatch>(before ? [before] : []).flatMap(({ spend, claim }) => [
    ["HDEL", keys.batches, claim.id],
    ...(spend.accounts ?? []).map((account) => ["HDEL", keys.claims(account), `batch:${claim.id}`])
  ]),
  ...parseAll<StoredBatch>(after ? [after] : []).flatMap(({ spend, claim }) => [
    ["HSET", keys.batches, claim.id, after],
    ...(spend.accounts ?? []).map((account) => [
      "HSET",
      keys.claims(account),
      `batch:${claim.id}`,
      JSON.stringify(claim)
    ])
  ])
]

const sumOf = (tallies: ReadonlyArray<Tally>): Tally => tallies.reduce((sum, tally) => addSums(sum, tally))

/** What records some attempts: the sums to add, and the commands to run after them. */
const chargesOf = (keys: Keys, spends: ReadonlyArray<Spend>, now: number) => {
  const [additions, commands] = [[] as Array<Addition>, [] as Array<Command>]
  const meters = new Map<string, Meter>()
  for (const spend of spends)
    for (const account of spend.accounts ?? []) meters.set(account, withSpend(meters.get(account) ?? NO_METER, spend))
  for (const [account, { periods }] of meters)
    for (const [period, { used, unpriced }] of Object.entries(periods)) {
      const [key, end] = [keys.meter(account, period), endOfMeter(period)]
      if (end <= now) continue
      additions.push(meterAddition(keys, account, period, used))
      if (unpriced) commands.push(["HSET", key, "unpriced", JSON.stringify(unpriced)])
      commands.push(...keepMeter(keys, key, end))
    }
  const attempts = spends.map((spend) => ({ id: spend.id, at: spend.at, tally: tallyOf(spend) }))
  for (const ofDay of Object.values(Arr.groupBy(attempts, ({ tally }) => keyOfTally(tally)))) {
    // Items that were sent together make one entry, or one batch would push out all other recent attempts.
    const entries = Object.values(Arr.groupBy(ofDay, ({ at }) => at)).map(
      (same) => ({ ...same[0], tally: sumOf(same.map(({ tally }) => tally)) }) satisfies Attempt
    )
    const sum = sumOf(entries.map(({ tally }) => tally))
    additions.push(tallyAddition(keys, sum))
    commands.push(["SADD", keys.days, sum.day])
    for (const entry of entries)
      commands.push(["ZADD", keys.attempts, String(Date.parse(entry.at)), JSON.stringify(entry)])
  }
  return { additions, commands }
}

export const makeRedisBatches = (
  connection: RedisConnection,
  now: () => number,
  standingsWithout: (
    accounts: ReadonlyArray<Account>,
    batchId: string
  ) => Effect.Effect<ReadonlyArray<Standing>, StoreUnavailable>
): BatchStore => {
  const keys = keysOf(connection)

  const read = (commands: ReadonlyArray<Command>) =>
    Effect.map(
      connection.transact<string | null>(() => commands),
      (texts) => commands.map((command, at): Check => [command, texts[at] ?? ""])
    )
  const readOne = (...command: Command) => Effect.map(read([command]), ([check]) => check!)

  /** Gives whether it was written. If not, another process has made progress, so trying again comes to an end. */
  const writeIf = (checks: ReadonlyArray<Check>, writes: () => ReadonlyArray<Command>) =>
    Effect.flatMap(parsing(writes), (commands) =>
      Effect.map(
        connection.transact<number>(() => [writeIfCommand(checks, commands)]),
        ([reply]) => reply === 1
      )
    )

  const recordIf = (check: Check, spends: ReadonlyArray<Spend>, others: ReadonlyArray<Command>) =>
    Effect.gen(function* () {
      const { additions, commands } = chargesOf(keys, spends, now())
      const sums = yield* read(additions.map(({ key, common }) => ["HGET", key, common]))
      return yield* writeIf([check, ...sums], () => [
        ...additions.map(({ key, common, addTo }, at) => ["HSET", key, common, addTo(sums[at]![1])]),
        ...commands,
        ...others
      ])
    })

  const recordAbandoned = Effect.gen(function* () {
    const [texts = []] = yield* connection.transact<ReadonlyArray<string>>(() => [["HVALS", keys.batches]])
    for (const [at, batch] of (yield* parsing(() => parseAll<StoredBatch>(texts))).entries())
      if (isAbandoned(batch, now()))
        yield* recordIf(
          [["HGET", keys.batches, batch.claim.id], texts[at]!],
          [recordOf(batch)],
          replace(keys, texts[at]!, "")
        )
  })

  const reserve = (reservation: BatchReservation) =>
    Effect.gen(function* () {
      yield* recordAbandoned
      const [{ spend, until, accounts }, claim] = [reservation, claimOf(reservation)]
      const text = JSON.stringify({ spend, until, claim } satisfies StoredBatch)
      const judge = Effect.map(standingsWithout(accounts, claim.id), (standings) => decide(reservation, standings))
      while (true) {
        const count = yield* readOne("GET", keys.batchCount)
        const [stored, before] = yield* readOne("HGET", keys.batches, claim.id)
        const decision = yield* judge
        if (!decision.isGranted) return decision
        const writes = () => [...replace(keys, before, text), ["INCR", keys.batchCount]]
        if (!(yield* writeIf([count, [stored, before]], writes))) continue
        // Attempts are too many to wait for a pause in them. Each that this second look misses has seen the batch.
        if ((yield* judge).isGranted) return decision
        yield* writeIf([[stored, text]], () => replace(keys, text, before))
      }
    })

  return guardBatches({
    reserve,
    release: (id) =>
      Effect.gen(function* () {
        while (true) {
          const [stored, text] = yield* readOne("HGET", keys.batches, id)
          if (text === "" || (yield* writeIf([[stored, text]], () => replace(keys, text, "")))) return
        }
      }),
    settle: (batchId, spends) =>
      Effect.gen(function* () {
        const key = keys.marks(batchId)
        while (true) {
          const check = yield* readOne("GET", key)
          const { fresh, marks } = markItems(check[1], spends)
          const mark = ["SET", key, marks, "PX", String(BATCH_KEPT_MILLIS)]
          if (fresh.length === 0 || (yield* recordIf(check, fresh, [mark]))) return fresh
        }
      })
  })
}
