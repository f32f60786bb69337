// Prints the figures of docs/reference/performance.md: npx tsx test/outside/services/durable/measure.ts
import { Effect, ManagedRuntime } from "effect"
import { loadavg } from "node:os"
import { setTimeout as sleep } from "node:timers/promises"
import { DurableAgent } from "../../../../src/index.js"
import { startPostgres } from "../../support/postgres.js"
import { shopAgent } from "./agent.js"
import { openShop } from "./shop.js"
import { spawnRunner } from "./spawn.js"

const [postgres, shop] = await Promise.all([startPostgres({ fsync: true }), openShop()])
const url = await postgres.newDatabase()
const client = ManagedRuntime.make(DurableAgent.layerClient({ url }))
let runs = 0
const run = () => client.runPromise(DurableAgent.run(shopAgent(shop.origin), "Ship it.", { key: `run-${++runs}` }))

const timed = async (wait: Promise<unknown>) => {
  const from = performance.now()
  await wait
  return performance.now() - from
}

const report = async (what: string, count: number, sample: () => Promise<number>) => {
  const samples: Array<number> = []
  while (samples.length < count) samples.push(Math.round(await sample()))
  samples.sort((a, b) => a - b)
  console.log(`${what}: median ${samples[count >> 1]} ms, ${samples[0]} to ${samples.at(-1)}, of ${count}`)
}

let runner = spawnRunner(url, shop.origin)

const newestRunner = () => postgres.query(url, "SELECT max(machine_id) FROM heddle_cluster_runners")

/** From the signal until a runner that stood by sends the run's next request. */
const takeover = (signal: NodeJS.Signals) => async () => {
  const stopping = runner
  const asked = shop.hold("model 2")
  const result = run()
  const answer = await asked
  const before = await newestRunner()
  runner = spawnRunner(url, shop.origin)
  while ((await newestRunner()) === before) await sleep(100)
  // The signal may come at any time between two heartbeats.
  await sleep(2000 + Math.random() * 5000)
  const resumed = shop.hold(signal === "SIGKILL" ? "model 2" : "ship c")
  stopping.child.kill(signal)
  if (signal === "SIGTERM") answer()
  const millis = await timed(resumed.then((answer) => answer()))
  await Promise.all([result, stopping.ended])
  return millis
}

try {
  await client.runPromise(Effect.void)
  await run()
  await report("A run of 7 steps, from start to result", 21, () => timed(run()))
  await report("From one model request to the next, with a tool call between", 21, async () => {
    const [asked, askedAgain, result] = [shop.hold("model 2"), shop.hold("model 3"), run()]
    await asked.then((answer) => answer())
    const millis = await timed(askedAgain.then((answer) => answer()))
    return result.then(() => millis)
  })
  await report("Takeover after kill -9", 5, takeover("SIGKILL"))
  await report("Handover after SIGTERM", 5, takeover("SIGTERM"))
  console.log(`Load average: ${loadavg()[1]}`)
} finally {
  runner.child.kill("SIGKILL")
  await client.dispose()
  shop.close()
  await postgres.remove()
}
