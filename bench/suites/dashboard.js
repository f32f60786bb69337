// The dashboard's first view on ten million attempts, and what it and `retention` do to model calls meanwhile.
import * as Effect from "effect/Effect"
import Connection from "libsql"
import assert from "node:assert/strict"
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { FIXES } from "../../build/programs/doctor/diagnosis.js"
import { openKeyring } from "../../build/programs/gateway/access/keyring.js"
import { addKey } from "../../build/programs/gateway/access/manage.js"
import { REQUESTS_KEPT } from "../../build/schema/gateway/requests.js"
import { DAY_MILLIS } from "../../build/schema/internal/time.js"
import { times } from "../../build/schema/spend/decimal.js"
import { partyOf, tallyOf } from "../../build/schema/spend/totals.js"
import { withGateway } from "../gateways/caller.js"
import { attempt, KEYS, MODELS } from "../jobs/spend.js"
import { median, row, steadily, withFolder, withProvider } from "../measure.js"
import { dayOf, DAYS, fill, MANY, requestOf, START, withStore } from "../stored.js"
import * as workloads from "../workloads.js"

const SIZES = { few: KEYS, many: 1000 }
const TEAMS = 8
const ATTEMPTS = Math.ceil(MANY / DAYS) * DAYS
const END = START + DAYS * DAY_MILLIS
const CALLS_A_SECOND = 200

const range = (length) => Array.from({ length }, (_, at) => at)
const budget = { usd: 1e6, per: "month" }
const teams = Object.fromEntries(range(TEAMS).map((at) => [`team-${at}`, { budget }]))

/** Each key uses each model on each day, which gives the most rows to add up. */
const attemptAmong = (keys) => (number, time) => ({
  ...attempt(number, time),
  modelName: `model-${Math.floor(number / keys) % MODELS}`,
  accounts: [`key:developer-${number % keys}`, `team:team-${(number % keys) % TEAMS}`]
})

const ROOT = { cause: "expired", summary: "Pauses outlast the cache's lifetime of 5m.", fix: FIXES.expired }
const LOSSES = {
  examined: 60,
  skipped: 0,
  keepWarmSaving: "0.0123456",
  roots: { "expired 5m": { ...ROOT, requests: 3, lostTokens: 30_000, lostCost: "0.0345" } },
  costsOfFixes: {}
}

const prepare = async (file, keys) => {
  const attemptAt = attemptAmong(keys)
  await fill(file, MANY, attemptAt)
  const parties = range(keys * MODELS).map((number) => partyOf(tallyOf(attemptAt(number, START))))
  await withStore(file, ({ records }) =>
    Effect.gen(function* () {
      const roster = { keys: new Map(), teams: new Map(Object.entries(teams)) }
      const editor = { keyring: yield* openKeyring(records.keyChanges), roster, by: "bench" }
      for (const { key: id, team } of parties.slice(0, keys)) yield* addKey(editor, { id, team, budget })
      yield* records.requests.add(range(REQUESTS_KEPT).map((at) => requestOf(attemptAt(at, END - 1 - 250 * at))))
      for (const day of range(DAYS).map((at) => dayOf(START + at * DAY_MILLIS)))
        yield* records.losses.add(parties.map((party) => ({ ...LOSSES, day, ...party })))
    })
  )
}

const FILES = readdirSync(new URL("../../src/programs/gateway/dashboard/public", import.meta.url), { recursive: true })
  .filter((name) => /\.(js|css|svg)$/.test(name))
  .map((name) => `/dashboard/${name}`)

const SELECTION = `since=${dayOf(START)}&until=${dayOf(END)}`
const REPORTS = [`overview?${SELECTION}`, "budgets", `requests?${SELECTION}&limit=200`, `losses?${SELECTION}`]

/** What the page asks for, in its order. It parses nothing, which would hold up the calls that this process times. */
const view = async ({ get }) => {
  const began = performance.now()
  await get("/dashboard/")
  await Promise.all(FILES.map(get))
  await get("/api/v1/admin/status")
  const bodies = await Promise.all(REPORTS.map((path) => get(`/api/v1/admin/${path}`)))
  return { millis: performance.now() - began, bodies }
}

const checkView = ({ bodies }, keys) => {
  const [overview, budgets, requests, losses] = bodies.map((body) => JSON.parse(body).data)
  assert.equal(overview.total.requests, ATTEMPTS)
  assert.equal(overview.total.cost, times(attempt(0, START).cost.total, `${ATTEMPTS}`))
  for (const [table, count] of Object.entries({ days: DAYS, teams: TEAMS, keys, models: MODELS })) {
    const sum = overview[table].reduce((sum, { requests }) => sum + requests, 0)
    assert.deepEqual([overview[table].length, sum], [count, ATTEMPTS])
  }
  assert.deepEqual([budgets.length, requests.length, losses.keys.length], [keys + TEAMS + 1, 200, keys])
  assert.equal(losses.lostCost, times(LOSSES.roots["expired 5m"].lostCost, `${keys * MODELS * DAYS}`))
}

const SMALL = JSON.stringify({ model: workloads.MODELS.chat, messages: [{ role: "user", content: "small" }] })

const callsDuring = ({ post }, work) => steadily(() => post("/v1/chat/completions", SMALL), CALLS_A_SECOND, work)

const warmUp = async ({ post }) => {
  for (let round = 0; round < 500; round++) await Promise.all(range(8).map(() => post("/v1/chat/completions", SMALL)))
}

const latencies = (label, waits) => {
  const sorted = waits.toSorted((a, b) => a - b)
  const figures = [median(sorted), sorted[Math.floor(0.99 * sorted.length)], sorted.at(-1)]
  row(label, waits.length, ...figures.map((millis) => millis.toFixed(1)))
}

const viewFor = async (gateway, millis) => {
  for (const until = performance.now() + millis; performance.now() < until;) await view(gateway)
}

const measureViews = async (serve, keys) => {
  const [first, later] = [[], []]
  for (let round = 0; round < 5; round++)
    await serve({}, async (gateway) => {
      for (const samples of [first, later]) {
        const seen = await view(gateway)
        checkView(seen, keys)
        samples.push(seen.millis)
      }
    })
  row("Wall ms", "median", "worst")
  for (const [label, samples] of Object.entries({ "A process's first view": first, "Its second": later }))
    row(label, median(samples).toFixed(0), Math.max(...samples).toFixed(0))
}

const measureCalls = (serve) =>
  serve({}, async (gateway) => {
    await warmUp(gateway)
    const [duringFirst, alone, beside] = [await callsDuring(gateway, view(gateway)), [], []]
    for (let round = 0; round < 5; round++) {
      alone.push(...(await callsDuring(gateway, setTimeout(3000))))
      beside.push(...(await callsDuring(gateway, viewFor(gateway, 3000))))
    }
    row(`${CALLS_A_SECOND} calls a second, wall ms`, "calls", "median", "99th", "worst")
    latencies("No view", alone)
    latencies("The process's first view", duringFirst)
    latencies("One view after another", beside)
  })

/** The gateway begins as soon as it has started, so the warm-up falls within the time too. */
const measureRetention = (serve, file) =>
  serve({ retention: `${DAYS - 2} days` }, async (gateway) => {
    const [database, began] = [new Connection(file), performance.now()]
    const oldest = database.prepare("SELECT min(at) FROM heddle_attempts").raw()
    const dropped = async () => {
      while (oldest.get()[0] < START + 2 * DAY_MILLIS) await setTimeout(100)
    }
    await warmUp(gateway)
    latencies("Dropping two days", await callsDuring(gateway, dropped()))
    const count = ((2 * ATTEMPTS) / DAYS).toLocaleString("en")
    console.log(`  ${count} attempts were dropped in ${((performance.now() - began) / 1000).toFixed(0)} s.`)
    database.close()
    checkView(await view(gateway), KEYS)
  })

const serving = (origin, folder, database) => (config, use) =>
  withGateway(`${origin}/by-prompt`, folder, { database, teams, ...config }, use)

export const run = (workload) =>
  withProvider(async (origin) => {
    for (const keys of workload ? [SIZES[workload]] : Object.values(SIZES))
      await withFolder(async (folder) => {
        const file = join(folder, "heddle.db")
        const serve = serving(origin, folder, file)
        await prepare(file, keys)
        console.log(`\n${ATTEMPTS.toLocaleString("en")} attempts by ${keys} keys`)
        await measureViews(serve, keys)
        await measureCalls(serve)
        if (keys === KEYS) await measureRetention(serve, file)
      })
  })
