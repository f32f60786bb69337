// A SQLite file with a month of attempts in it.
import * as Effect from "effect/Effect"
import Connection from "libsql"
import assert from "node:assert/strict"
import { statfsSync } from "node:fs"
import { dirname } from "node:path"
import { openSqliteSpendStore } from "../build/layers/stores/spend/open.js"
import { DAY_MILLIS } from "../build/schema/internal/time.js"
import { NO_METER, withSpend } from "../build/schema/spend/meter.js"
import { partyOf, tallyOf } from "../build/schema/spend/totals.js"
import { attempt } from "./jobs/spend.js"

export const [DAYS, MANY] = [30, 10_000_000]

const NEEDED_BYTES = 10e9

export const START = (Math.floor(Date.now() / DAY_MILLIS) - DAYS) * DAY_MILLIS

export const dayOf = (time) => new Date(time).toISOString().slice(0, 10)

export const withStore = (file, use) =>
  Effect.runPromise(Effect.scoped(Effect.flatMap(openSqliteSpendStore(file), use)))

/** Records one day through the store, and copies it to the others. Gives the times of that day's attempts. */
export const fill = async (file, count, attemptAt = attempt) => {
  const { bavail, bsize } = statfsSync(dirname(file))
  assert(bavail * bsize > NEEDED_BYTES, `This needs ${NEEDED_BYTES / 1e9} GB free in ${dirname(file)}.`)
  const daily = Math.ceil(count / DAYS)
  const firstDay = Array.from({ length: daily }, (_, at) => START + Math.floor((at * DAY_MILLIS) / daily))
  await withStore(file, (store) =>
    Effect.forEach(firstDay, (time, at) => store.settle(attemptAt(at, time)), { concurrency: 250, discard: true })
  )
  const database = new Connection(file)
  for (let shift = DAY_MILLIS; shift < DAYS * DAY_MILLIS; shift += DAY_MILLIS) {
    const moved = (json) => `replace(${json}, '${dayOf(START)}', '${dayOf(START + shift)}')`
    const id = `'${shift.toString(16).padStart(8, "0")}' || substr(id, 9)`
    database.exec(`
      INSERT INTO heddle_attempts SELECT at + ${shift}, ${id}, ${moved(`replace(spend, id, ${id})`)}
        FROM heddle_attempts WHERE at < ${START + DAY_MILLIS};
      INSERT INTO heddle_totals SELECT span, start + ${shift}, key, ${moved("tally")}
        FROM heddle_totals WHERE start < ${START + DAY_MILLIS}`)
  }
  const meters = new Map()
  for (const { tally } of database.prepare("SELECT tally FROM heddle_totals WHERE span = ?").all(DAY_MILLIS)) {
    const { day, accounts, totalTokens, cost } = JSON.parse(tally)
    const spend = { at: day, usage: { totalTokens }, cost: { total: cost } }
    for (const account of accounts) meters.set(account, withSpend(meters.get(account) ?? NO_METER, spend))
  }
  for (const [account, meter] of meters)
    database.prepare("UPDATE heddle_meters SET meter = ? WHERE account = ?").run(JSON.stringify(meter), account)
  database.exec("PRAGMA wal_checkpoint(TRUNCATE)")
  database.close()
  return firstDay
}

/** As the log of recent requests has it. */
export const requestOf = (spend) => {
  const tally = tallyOf(spend)
  const { model, cost, inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens } = tally
  const attempts = [
    { route: model, outcome: "success", inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens, cost }
  ]
  const ended = { endpoint: "/v1/chat/completions", status: 200, millis: 900 }
  return { id: spend.id, at: spend.at, ...partyOf(tally), ...ended, cost, attempts }
}
