import assert from "node:assert/strict"
import { mkdtempSync, rmSync } from "node:fs"
import { Agent, request } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { median, row, startQuietly, times, withProvider } from "../measure.js"
import { deltasOf, KEY, MODELS, PROMPT, WORKLOADS } from "../workloads.js"

const CONCURRENCY = 8

const textOf = (body, stream) =>
  stream
    ? [...body.matchAll(/^data: (\{.*)/gm)].map(([, json]) => JSON.parse(json).choices[0]?.delta.content ?? "").join("")
    : JSON.parse(body).choices[0].message.content

const open = async (name, upstream, workload, folder) => {
  const host = startQuietly("gateways/host.js", name, upstream, folder)
  const url = `${await host.next()}/v1/chat/completions`
  const stream = workload.method === "stream"
  const expected = deltasOf(workload).join("")
  const body = JSON.stringify({ model: MODELS.chat, messages: [{ role: "user", content: PROMPT }], stream })
  const headers = {
    "content-type": "application/json",
    authorization: `Bearer ${KEY}`,
    ...(name === "portkey" && { "x-portkey-provider": "openai", "x-portkey-custom-host": upstream })
  }
  const options = { method: "POST", headers, agent: new Agent({ keepAlive: true, timeout: 4000 }) }
  const call = async () => {
    const reply = await new Promise((resolve, reject) => request(url, options, resolve).on("error", reject).end(body))
    assert.equal(textOf(await text(reply), stream), expected)
  }
  return {
    stop: host.stop,
    usage: () => (host.send("usage"), host.next()),
    load: (calls, concurrency) =>
      Promise.all(
        Array.from({ length: concurrency }, async () => {
          for (let done = 0; done < calls / concurrency; done++) await call()
        })
      )
  }
}

const compare = async (title, gateways, calls) => {
  const samples = gateways.map(() => [])
  for (let round = -10; round < 9; round++) {
    for (const [at, [, gateway]] of gateways.entries()) {
      const before = await gateway.usage()
      await gateway.load(calls, CONCURRENCY)
      if (round >= 0) samples[at].push(((await gateway.usage()).cpu - before.cpu) / calls)
    }
  }
  console.log(`\n${title}`)
  row("", "µs/request", "heddle to it")
  const cpus = samples.map(median)
  for (const [at, [name]] of gateways.entries()) row(name, cpus[at].toFixed(0), times(cpus.at(-1), cpus[at]))
}

const holdOpen = async (title, gateways, calls) => {
  console.log(`\n${title}`)
  for (const [name, gateway] of gateways) {
    await gateway.load(calls, calls)
    row(name, `${(await gateway.usage()).peakMb.toFixed(0)} MB`)
  }
}

// Portkey's streams fail on Node 20.
const PLAN = [
  ["small", 400, compare, "portkey"],
  ["paced", 32, compare],
  ["burst", 160, compare],
  ["open", 1000, holdOpen]
]

export const run = (only) =>
  withProvider(async (origin) => {
    const folder = mkdtempSync(join(tmpdir(), "heddle-bench-"))
    const gateways = []
    try {
      for (const [name, calls, measure, ...peers] of PLAN.filter(([name]) => name === (only ?? name))) {
        for (const which of [...peers, "proxy", "heddle"])
          gateways.push([which, await open(which, `${origin}/${name}`, WORKLOADS[name], folder)])
        await measure(WORKLOADS[name].title, gateways, calls)
        for (const [, gateway] of gateways.splice(0)) gateway.stop()
      }
    } finally {
      for (const [, gateway] of gateways) gateway.stop()
      rmSync(folder, { recursive: true })
    }
  })
