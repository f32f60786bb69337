// What the live doctor and the log of recent requests add to a gateway's work.
import * as Effect from "effect/Effect"
import assert from "node:assert/strict"
import { once } from "node:events"
import { createServer } from "node:http"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { REQUESTS_KEPT } from "../../build/schema/gateway/requests.js"
import { withGateway } from "../gateways/caller.js"
import { attempt } from "../jobs/spend.js"
import { median, row, steadily, times, withFolder } from "../measure.js"
import { requestOf, withStore } from "../stored.js"
import { KEY, TOOL } from "../workloads.js"

const MODEL = "claude-sonnet-5-6"
const TURNS = 20

const textOf = (name, length) => `${name} holds in every case. `.repeat(length / 20).slice(0, length)

const exchange = (name, length) => [
  { role: "assistant", content: [{ type: "tool_use", id: name, name: "save_0", input: { text: name } }] },
  { role: "user", content: [{ type: "tool_result", tool_use_id: name, content: textOf(name, length) }] }
]

/** Gives the bodies of one conversation after another. Each goes on from the one before, as the doctor expects. */
const conversations = ({ tools, system, exchanges, length }) => {
  const opening = {
    model: MODEL,
    max_tokens: 1000,
    cache_control: { type: "ephemeral" },
    system: textOf("The rule", system),
    tools: Array.from({ length: tools }, (_, at) => ({
      name: `save_${at}`,
      description: textOf("The tool", 1000),
      input_schema: TOOL.schema
    }))
  }
  let [count, messages] = [0, []]
  return () => {
    if (count++ % TURNS === 0) {
      const earlier = Array.from({ length: exchanges }, (_, at) => exchange(`call_${count}_${at}`, length))
      messages = [{ role: "user", content: `Task ${count}` }, ...earlier.flat()]
    }
    messages.push(...exchange(`call_${count}`, length))
    return JSON.stringify({ ...opening, messages })
  }
}

const SMALL = JSON.stringify({ model: MODEL, max_tokens: 1000, messages: [{ role: "user", content: "Hi" }] })

const WORKLOADS = {
  small: { title: "Small request", rate: 200 },
  chat: { title: "10 KB, 22 messages", rate: 50, shape: { tools: 1, system: 4000, exchanges: 0, length: 250 } },
  agent: { title: "400 KB, 200 messages", rate: 5, shape: { tools: 20, system: 12_000, exchanges: 90, length: 3450 } }
}

const bodiesOf = ({ shape }) => (shape ? conversations(shape) : () => SMALL)

/** It reports that all but the newest turn was read from the cache. */
const provider = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  const tokens = request.headers["content-length"] >> 2
  const usage =
    tokens < 512
      ? { input_tokens: tokens }
      : { input_tokens: 3, cache_creation_input_tokens: 200, cache_read_input_tokens: tokens - 200 }
  const message = { id: "msg_1", type: "message", role: "assistant", model: MODEL, stop_reason: "end_turn" }
  const reply = { ...message, content: [{ type: "text", text: "ok" }], usage: { ...usage, output_tokens: 1 } }
  request.resume().on("end", () => response.setHeader("content-type", "application/json").end(JSON.stringify(reply)))
})

const serve = (folder, config, use) => {
  const baseUrl = `http://127.0.0.1:${provider.address().port}`
  return withGateway(baseUrl, folder, { providers: { anthropic: { baseUrl, apiKey: KEY } }, ...config }, use)
}

const lossesOf = async ({ get }) => JSON.parse(await get("/api/v1/admin/losses")).data

/** Long enough for the doctor and the log to catch up. */
const SETTLE_MILLIS = 1200

const cpuPerRequest = async ({ post, usage }, next, rate) => {
  const before = await usage()
  const { length } = await steadily(() => post("/v1/messages", next()), rate, setTimeout(5000))
  await setTimeout(SETTLE_MILLIS)
  return ((await usage()).cpu - before.cpu) / length
}

/** Keeps the gateway busy until the doctor's allowance is used up, and counts what it examines from then on. */
const mostExamined = async (gateway, next) => {
  const flood = (millis) => {
    const until = performance.now() + millis
    const caller = async () => {
      while (performance.now() < until) await gateway.post("/v1/messages", next())
    }
    return Promise.all([caller(), caller()])
  }
  do await flood(5000)
  while ((await lossesOf(gateway)).skippedRequests === 0)
  await flood(5000)
  const [before, began] = [await lossesOf(gateway), performance.now()]
  await flood(20_000)
  return (1000 * ((await lossesOf(gateway)).examinedRequests - before.examinedRequests)) / (performance.now() - began)
}

const measureDoctor = (folder, workload) =>
  serve(folder, { doctor: false }, (off) =>
    serve(folder, {}, async (on) => {
      const { title, rate, shape } = workload
      const gateways = [off, on].map((gateway) => ({ gateway, next: bodiesOf(workload), samples: [] }))
      for (let round = -5; round < 5; round++)
        await Promise.all(
          gateways.map(async ({ gateway, next, samples }) => {
            const cpu = await cpuPerRequest(gateway, next, rate)
            if (round >= 0) samples.push(cpu)
          })
        )
      const { examinedRequests, skippedRequests } = await lossesOf(on)
      assert.deepEqual([examinedRequests > 0, skippedRequests], [shape !== undefined, 0])
      const [without, usual] = gateways.map(({ samples }) => median(samples))
      const most = shape ? (await mostExamined(on, gateways[1].next)).toFixed(0) : ""
      row(title, rate, without.toFixed(0), usual.toFixed(0), times(usual, without), most)
    })
  )

/** It cannot be turned off, so it is timed by itself: full, and written to as by a gateway under `rate`. */
const measureLog = (folder, rate = 200) =>
  withStore(join(folder, "log.db"), ({ records: { requests } }) =>
    Effect.gen(function* () {
      let time = Date.now()
      const next = (length) => Array.from({ length }, (_, at) => requestOf(attempt(at, time++)))
      yield* requests.add(next(REQUESTS_KEPT))
      const batches = Array.from({ length: 100 }, () => next(rate))
      const before = process.cpuUsage()
      for (const batch of batches) yield* requests.add(batch)
      const { user, system } = process.cpuUsage(before)
      console.log(`\nStoring a recent request takes ${((user + system) / batches.flat().length).toFixed(0)} µs.`)
    })
  )

export const run = (workload) =>
  withFolder(async (folder) => {
    await once(provider.listen(0, "127.0.0.1"), "listening")
    try {
      row("µs a request", "a second", "doctor: false", "default", "ratio", "most a second")
      for (const name of workload ? [workload] : Object.keys(WORKLOADS)) await measureDoctor(folder, WORKLOADS[name])
      await measureLog(folder)
    } finally {
      provider.close().closeAllConnections()
    }
  })
