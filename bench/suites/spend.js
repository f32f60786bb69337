// What SQLite adds to a gateway's request, and how it does with many attempts stored.
import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { statSync } from "node:fs"
import { join } from "node:path"
import { monitorEventLoopDelay } from "node:perf_hooks"
import { SpendStore, totals } from "../../build/layers/stores/SpendStore.js"
import { DAY_MILLIS } from "../../build/schema/internal/time.js"
import { open } from "../gateways/load.js"
import { CHECKS, KEYS, MODELS } from "../jobs/spend.js"
import { inTurns, median, row, times, withFolder, withProvider } from "../measure.js"
import { DAYS, fill, MANY, START, withStore } from "../stored.js"
import { compare, SMALL } from "./gateway.js"

const FEW = 10_000

const SETUPS = {
  "no budget": { database: "memory", budget: null },
  memory: { database: "memory" },
  SQLite: {}
}

const measureTotals = (file, firstDay) =>
  withStore(file, (store) =>
    Effect.gen(function* () {
      console.log(`\nTotals of ${DAYS} days by key and model`)
      row("", "wall ms", "longest stall")
      // In the worst case, all but a moment of an hour at each end is read from the attempts.
      for (const [name, margin] of Object.entries({
        "Whole days": 0,
        "From noon": DAY_MILLIS / 2,
        "From 1 ms past midnight": 1
      })) {
        const query = { by: ["account", "model"], since: START + margin, until: START + DAYS * DAY_MILLIS - margin }
        const leftOut =
          firstDay.filter((time) => time < START + margin).length +
          firstDay.filter((time) => time >= START + DAY_MILLIS - margin).length
        const [samples, stalls] = [[], monitorEventLoopDelay({ resolution: 1 })]
        stalls.enable()
        for (let round = 0; round < 5; round++) {
          const before = performance.now()
          const rows = yield* Effect.provideService(totals(query), SpendStore, store)
          samples.push(performance.now() - before)
          assert.equal(rows.length, KEYS * MODELS)
          assert.equal(
            rows.reduce((sum, { requests }) => sum + requests, 0),
            firstDay.length * DAYS - leftOut
          )
        }
        stalls.disable()
        row(name, median(samples).toFixed(0), (stalls.max / 1e6).toFixed(0))
      }
    })
  )

const WORKLOADS = {
  gateway: (folder) =>
    withProvider(async (origin) => {
      const gateways = []
      try {
        for (const [name, config] of Object.entries(SETUPS))
          gateways.push({ ...(await open("heddle", origin, folder, config)), name })
        await compare(gateways, SMALL)
        await compare(gateways, { ...SMALL, calls: 500, concurrency: 1, warmUp: {} })
      } finally {
        for (const { stop } of gateways) stop()
      }
    }),
  stored: async (folder) => {
    const files = [FEW, MANY].map((count) => join(folder, `${count}.db`))
    await fill(files[0], FEW)
    await measureTotals(files[1], await fill(files[1], MANY))
    console.log("\nstanding, reserve and settle, 8 at a time")
    row("Attempts stored", "µs/attempt", "to the first", "file, MB")
    const sizes = files.map((file) => statSync(file).size / 1e6)
    const results = await inTurns(files.map((file) => ["spend", { file }]))
    for (const [at, { cpu }] of results.entries())
      row(
        [FEW, MANY][at].toLocaleString("en"),
        (cpu / CHECKS).toFixed(0),
        times(cpu, results[0].cpu),
        sizes[at].toFixed(0)
      )
  }
}

export const run = async (workload) => {
  for (const name of workload ? [workload] : Object.keys(WORKLOADS)) await withFolder(WORKLOADS[name])
}
