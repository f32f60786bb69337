import { inTurns, row, times, withProvider } from "../measure.js"
import { unitsOf, WORKLOADS } from "../workloads.js"

const SDKS = { anthropic: "@anthropic-ai/sdk", chat: "openai" }

/** The first is the one that the others are held against. Raw events give text, and no assembled reply. */
const clientsFor = (protocol, { method }) => [
  [SDKS[protocol], { client: `peers/${protocol}` }],
  ...(method === "stream" ? [["  its raw events", { client: `peers/${protocol}`, raw: true }]] : []),
  ["ai", { client: "peers/vercel" }],
  ["floor", { client: "peers/floor" }],
  ["heddle", { client: "clients/heddle" }],
  ["  on layerUndici", { client: "clients/heddle", platform: true }]
]

export const run = () =>
  withProvider(async (origin) => {
    for (const [workload, details] of Object.entries(WORKLOADS).filter(([, { unit }]) => unit)) {
      for (const protocol of Object.keys(SDKS)) {
        const clients = clientsFor(protocol, details)
        const jobs = clients.map(([, options]) => ["calls", { ...options, protocol, workload, origin }])
        const results = await inTurns(jobs, { warmUp: 12, rounds: 11 })
        console.log(`\n${details.title}, ${protocol}`)
        row("", `µs/${details.unit}`, "ratio")
        for (const [at, { cpu }] of results.entries()) {
          row(clients[at][0], (cpu / unitsOf(details)).toFixed(1), times(cpu, results[0].cpu))
        }
      }
    }
  })
