import { setTimeout } from "node:timers/promises"
import { TURNS } from "../gateways/conversation.js"
import { callerOf, load, open } from "../gateways/load.js"
import { median, row, steadily, times, withFolder, withProvider } from "../measure.js"
import { WORKLOADS } from "../workloads.js"

const ROUNDS = 9

/** A gateway is still being compiled until it has had about 20,000 small requests. */
export const SMALL = { workload: "small", calls: 1000, concurrency: 8, warmUp: { small: 20_000 } }

/** One at a time, so that no event waits for another request's work and then shares a chunk with the next. */
const TURN = { workload: "turn", calls: TURNS, concurrency: 1, warmUp: { burst: 3000, turn: 24 * TURNS } }

const WARM_UP_CONCURRENCY = 8

const CALLS_A_SECOND = 200
const STEADY_MILLIS = 1500

const warmUp = async (gateways, job) => {
  for (const gateway of gateways) {
    if (gateway.warmedFor === job) continue
    for (const [workload, calls] of Object.entries(job.warmUp))
      await load(gateway, { ...job, workload, calls, concurrency: WARM_UP_CONCURRENCY })
    gateway.warmedFor = job
  }
}

/** A round's time is counted until the gateway's next round, so it includes the work that is left to the background. */
export const compare = async (gateways, job, title = WORKLOADS[job.workload].title) => {
  await warmUp(gateways, job)
  const readings = gateways.map(() => [])
  for (let round = -2; round <= ROUNDS; round++) {
    for (const [at, gateway] of gateways.entries()) {
      if (round >= 0) readings[at].push((await gateway.usage()).cpu)
      await load(gateway, job)
    }
  }
  console.log(`\n${title}, ${job.concurrency} at a time`)
  row("", "µs/request", `${gateways.at(-1).name} to it`)
  const cpus = readings.map((own) => median(own.slice(1).map((cpu, at) => cpu - own[at])) / job.calls)
  for (const [at, { name }] of gateways.entries()) row(name, cpus[at].toFixed(0), times(cpus.at(-1), cpus[at]))
}

const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)]

const compareLatency = async (gateways, origin) => {
  await warmUp(gateways, SMALL)
  const all = [{ name: "the provider alone", caller: callerOf(`${origin}/by-prompt`) }, ...gateways]
  const samples = all.map(() => [])
  for (let round = -1; round < ROUNDS; round++) {
    for (const [at, { caller }] of all.entries()) {
      const millis = await steadily(caller(SMALL.workload), CALLS_A_SECOND, setTimeout(STEADY_MILLIS))
      if (round >= 0) samples[at].push(...millis)
    }
  }
  console.log(`\n${WORKLOADS.small.title}, ${CALLS_A_SECOND} a second, in ms`)
  row("", "median", "99th", "added median", "added 99th")
  const figures = samples.map((own) => [percentile(own, 0.5), percentile(own, 0.99)])
  for (const [at, { name }] of all.entries()) {
    const added = at === 0 ? [] : figures[at].map((millis, column) => millis - figures[0][column])
    row(name, ...[...figures[at], ...added].map((millis) => millis.toFixed(2)))
  }
}

const compareMemory = async (gateways) => {
  const { title, calls } = WORKLOADS.open
  console.log(`\n${title}, in a fresh process`)
  for (const gateway of gateways) {
    await load(gateway, { workload: "open", calls, concurrency: calls })
    row(gateway.name, `${(await gateway.usage()).peakMb.toFixed(0)} MB`)
  }
}

const compareTurns = (gateways, protocol, how) =>
  compare(gateways, { ...TURN, protocol }, `${WORKLOADS.turn.title}, ${how}`)

// Portkey's streams fail on Node 20.
const PAIR = ["proxy", "heddle"]

/** Each group has processes of its own. */
const GROUPS = [
  [PAIR, { turn: (gateways) => compareTurns(gateways, "anthropic", "passed through") }],
  [PAIR, { translated: (gateways) => compareTurns(gateways, "chat", "translated from Chat") }],
  [
    ["portkey", ...PAIR],
    {
      small: (gateways) => compare(gateways, SMALL),
      latency: compareLatency,
      burst: ([, ...pair]) => compare(pair, { workload: "burst", calls: 200, concurrency: 8, warmUp: { burst: 2000 } }),
      paced: ([, ...pair]) => compare(pair, { workload: "paced", calls: 32, concurrency: 8, warmUp: { paced: 320 } })
    }
  ],
  [PAIR, { open: compareMemory }]
]

export const run = async (only) => {
  const known = GROUPS.flatMap(([, workloads]) => Object.keys(workloads))
  if (only && !known.includes(only)) throw new Error(`There is no workload ${only}. Choose from: ${known.join(", ")}.`)
  for (const [names, workloads] of GROUPS) {
    const chosen = Object.entries(workloads).filter(([name]) => name === (only ?? name))
    if (chosen.length === 0) continue
    await withProvider((origin) =>
      withFolder(async (folder) => {
        const gateways = []
        try {
          for (const name of names) gateways.push(await open(name, origin, folder))
          for (const [, measure] of chosen) await measure(gateways, origin)
        } finally {
          for (const { stop } of gateways) stop()
        }
      })
    )
  }
}
