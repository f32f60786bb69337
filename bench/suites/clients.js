import { inTurns, row, times, withProvider } from "../measure.js"
import { unitsOf, WORKLOADS } from "../workloads.js"

const SDKS = { anthropic: "@anthropic-ai/sdk", chat: "openai" }

const SCHEDULES = {
  bulk: { warmUp: 6, rounds: 7 },
  drip: { warmUp: 8, rounds: 7 },
  small: { warmUp: 12, rounds: 7 },
  long: { warmUp: 2, rounds: 7 },
  tool: { warmUp: 2, rounds: 5, patience: 6000 },
  open: { warmUp: 0, rounds: 1 }
}

const peersFor = (protocol) => [
  [SDKS[protocol], { client: `peers/${protocol}` }],
  ["ai", { client: "peers/vercel" }],
  ["pi-ai", { client: "peers/pi" }],
  // Its OpenAI package speaks Responses alone.
  ...(protocol === "anthropic" ? [["@effect/ai", { client: "peers/effectAi" }]] : [])
]

/** Raw events give text and no assembled reply, so they are shown and are not the peer to beat. */
const othersFor = (protocol, { unit, turns }) => [
  ...(unit === "event" ? [["the SDK's raw events", { client: `peers/${protocol}`, raw: true }]] : []),
  ["floor", { client: "peers/floor" }],
  ["heddle", { client: "clients/heddle" }],
  ...(turns ? [["  with new Message objects", { client: "clients/heddle", isFresh: true }]] : []),
  ["  on layerUndici", { client: "clients/heddle", platform: true }]
]

export const run = (only) =>
  withProvider(async (origin) => {
    for (const [workload, schedule] of Object.entries(SCHEDULES).filter(([name]) => name === (only ?? name))) {
      const details = WORKLOADS[workload]
      for (const protocol of Object.keys(SDKS)) {
        const peers = peersFor(protocol)
        const clients = [...peers, ...othersFor(protocol, details)]
        const jobs = clients.map(([, options]) => ["calls", { ...options, protocol, workload, origin }])
        const figures = (await inTurns(jobs, schedule)).map((result) =>
          result === undefined ? Infinity : details.unit ? result.cpu / unitsOf(details) : result.peakMb
        )
        const best = Math.min(...figures.slice(0, peers.length))
        console.log(`\n${details.title}, ${protocol}`)
        row("", details.unit ? `µs/${details.unit}` : "peak MB", "to best peer")
        for (const [at, figure] of figures.entries()) {
          if (figure === Infinity) row(clients[at][0], `over ${schedule.patience / 1000} s`)
          else row(clients[at][0], figure.toFixed(figure < 100 ? 1 : 0), times(figure, best))
        }
      }
    }
  })
