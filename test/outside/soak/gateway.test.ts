// A request through the gateway costs several calls of a client, so this test makes a fifth of SOAK_REQUESTS.
import { expect, it } from "@effect/vitest"
import { Array as Arr, Context, Effect, Layer } from "effect"
import { Agent, request } from "node:http"
import { type Gateway, SpendStore, UndiciHttpClient } from "../../../src/index.js"
import { accountOf } from "../../../src/schema/spend/totals.js"
import { long } from "../../layers/wrappers/autopilot/kit.js"
import { as, configOf, keyFor, row, serveOver, user } from "../../programs/gateway/kit.js"
import { scratchFile } from "../../support/files.js"
import { anthropic, chat, responses } from "../../support/provider.js"
import { manualClock } from "./clock.js"
import { atRest, MEMORY_SLACK, readGauges, REQUESTS, untilTrue } from "./gauges.js"
import { LAST_PIECE, type Script, scriptsOf, serve, type Server } from "./server.js"

const CONCURRENCY = 16

/** In each round the config is reloaded, and after it the cache entries of its conversations are due. */
const ROUND = 200
const ROUNDS = Math.ceil(REQUESTS / 5 / ROUND)

const CONVERSATIONS = 6

/** Each loop of the background holds a timer, except at the moments when it works. */
const TIMER_SLACK = 5

const PROVIDERS = { claude: scriptsOf(anthropic), chat: scriptsOf(chat), responses: scriptsOf(responses) }
type Provider = keyof typeof PROVIDERS

const fromCache = scriptsOf(anthropic, (reply) =>
  reply.replace('"input_tokens":10', '$&,"cache_read_input_tokens":5000')
)

/** A prompt names its script and its id. One that does not is of a conversation, and is read from the cache. */
const provider = serve(({ url }, body) => {
  const [, script, id] = /"script (\w+) (\d+)"/.exec(body) ?? []
  if (script === undefined) return [id, body.includes('"stream":true') ? fromCache.stream : fromCache.plain]
  return [id, PROVIDERS[url!.split("/")[1] as Provider][script as Script]]
})

const BUDGET = { usd: 1e6, per: "month" } as const

const configFor = (origin: string, version: number): Gateway.Config => {
  const prices = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 }
  const rows = Object.keys(PROVIDERS).map((name) =>
    row(name as Provider, { model: `acme/${name}`, prices, promptCache: true })
  )
  const keys = [keyFor("a", { team: "t", budget: BUDGET, requestsPerMinute: 1e9 + version })]
  const rest = { database: undefined, cache: { keepWarm: true }, keys, teams: { t: { budget: BUDGET } } }
  return configOf(rows, rest, origin)
}

/** Messages and Responses pass through to a provider of their own protocol, and all else is translated. */
const APIS = [
  { path: "/v1/chat/completions", fieldsOf: (messages: unknown) => ({ messages }) },
  { path: "/v1/messages", fieldsOf: (messages: unknown) => ({ messages, max_tokens: 100 }) },
  { path: "/v1/responses", fieldsOf: (input: unknown) => ({ input }) }
]

interface Scenario {
  /** For each API and provider. */
  readonly share: number
  readonly script: Script
  readonly stream: boolean
  /** When its caller hangs up. */
  readonly leaves?: "in its upload" | "while it waits" | "at the first frame"
  /** The status, and whether the reply was whole. */
  readonly outcome: RegExp
}

const SCENARIOS: ReadonlyArray<Scenario> = [
  { share: 4, script: "plain", stream: false, outcome: /200 whole/ },
  { share: 4, script: "stream", stream: true, outcome: /200 whole/ },
  { share: 1, script: "linger", stream: true, outcome: /200 whole/ },
  { share: 1, script: "refuse", stream: false, outcome: /400 short/ },
  // Responses tells of this in a stream.
  { share: 1, script: "throttle", stream: true, outcome: /(429|200) short/ },
  { share: 1, script: "fail", stream: false, outcome: /50[03] short/ },
  // Whether the reply has begun depends on the chunks that it comes in.
  { share: 1, script: "cut", stream: true, outcome: /(200|503) short/ },
  { share: 1, script: "garble", stream: true, outcome: /(200|502) short/ },
  { share: 1, script: "plain", stream: false, leaves: "in its upload", outcome: /left/ },
  { share: 1, script: "silence", stream: false, leaves: "while it waits", outcome: /left/ },
  { share: 1, script: "silence", stream: true, leaves: "while it waits", outcome: /left/ },
  { share: 1, script: "stall", stream: true, leaves: "at the first frame", outcome: /left/ }
]

interface Call extends Pick<Scenario, "leaves" | "outcome"> {
  readonly path: string
  readonly body: object
}

const CASES = SCENARIOS.flatMap((scenario) =>
  APIS.flatMap((api) =>
    Object.keys(PROVIDERS).flatMap((name) => Arr.replicate({ ...scenario, ...api, name }, scenario.share))
  )
)

/** No two are alike, so that anything which remembers them grows. */
const shortCall = (id: number): Call => {
  // 37 shares no factor with their count, so this takes each in turn and mixes them.
  const { script, stream, name, fieldsOf, ...call } = CASES[(id * 37) % CASES.length]!
  return { ...call, body: { model: `acme/${name}`, stream, ...fieldsOf([user(`script ${script} ${id}`)]) } }
}

/**
 * A conversation has a turn in every second round, so each of its pauses needs a renewal. The autopilot and the doctor
 * remember long prompts up to a limit, so it starts again after a few turns.
 */
const turnCall = (conversation: number, round: number): Call => {
  const { path, fieldsOf } = APIS[conversation % APIS.length]!
  const steps = Arr.range(0, (round >> 1) % 3).flatMap((at) => [{ role: "assistant", content: "Done." }, user(`${at}`)])
  const fields = fieldsOf([user(long(`task ${conversation}`)), ...steps])
  return { path, body: { model: "acme/claude", stream: round % 4 < 2, ...fields }, outcome: /200 whole/ }
}

const callFor = (id: number): Call => {
  const [round, place] = [Math.floor(id / ROUND), id % ROUND]
  return place < CONVERSATIONS && (round + place) % 2 === 0 ? turnCall(place, round) : shortCall(id)
}

const play = (url: string, agent: Agent, server: Server, id: number) => {
  const { path, body, leaves, outcome } = callFor(id)
  const call = Effect.async<string, Error>((resume) => {
    const sent = request(url + path, { method: "POST", headers: as("a"), agent }, (reply) => {
      let text = ""
      const onEnd = () => resume(Effect.succeed(`${reply.statusCode} ${text.includes(LAST_PIECE) ? "whole" : "short"}`))
      reply.on("data", (chunk) => (leaves ? leave() : (text += chunk))).on("end", onEnd)
    })
    const leave = () => (resume(Effect.succeed("left")), sent.destroy())
    sent.on("error", (error) => resume(Effect.fail(error)))
    if (leaves === "in its upload") sent.write("{", leave)
    else sent.end(JSON.stringify(body))
    return Effect.sync(leave)
  })
  const played = leaves === "while it waits" ? Effect.raceFirst(Effect.as(server.arrival(`${id}`), "left"), call) : call
  return Effect.map(played, (got) => expect(got, `${path} ${JSON.stringify(body).slice(0, 200)}`).toMatch(outcome))
}

it.scopedLive(
  "a gateway with failures, aborts, renewals and reloads mixed in leaves memory, sockets, timers and reservations flat",
  () => {
    const time = manualClock()
    return Effect.gen(function* () {
      const server = yield* provider
      const stores = yield* Layer.build(SpendStore.layerSqlite(yield* scratchFile("heddle.db")))
      let version = 0
      const config = Effect.sync(() => configFor(server.origin, version++))
      const { url, logs, reload } = yield* Effect.provide(serveOver(config, UndiciHttpClient.layer), stores)
      const agent = new Agent({ keepAlive: true })
      const reservations = Effect.forEach([accountOf("key", "a"), accountOf("team", "t")], (id) =>
        Context.get(stores, SpendStore.SpendStore).standing({ id, limit: BUDGET, unpriced: "refuse" })
      ).pipe(Effect.map((all) => all.map(({ inFlight, reserved }) => `${inFlight} of $${reserved.usd}`).join(", ")))
      const before = yield* readGauges

      const count = { requests: 0, renewals: 0 }
      const round = Effect.gen(function* () {
        const ids = Arr.makeBy(ROUND, () => count.requests++)
        const step = (id: number) =>
          Effect.zipLeft(play(url, agent, server, id), id % ROUND === 50 ? reload : Effect.void)
        yield* Effect.forEach(ids, step, { concurrency: CONCURRENCY, discard: true })
        yield* untilTrue(() => server.unfinished() === 0)
        yield* time.advance("286 seconds")
        const lines = logs.splice(0)
        expect(lines.filter(({ defect, storeError }) => defect ?? storeError)).toEqual([])
        count.renewals += lines.filter(({ message, cost }) => message === "renewal" && cost).length
      })
      const checkpoint = (rounds: number) =>
        Effect.gen(function* () {
          while (count.requests < rounds * ROUND) yield* round
          agent.destroy()
          yield* atRest(before.sockets)
          const held = { unfinished: server.unfinished(), sleepers: time.sleepers(), reservations: yield* reservations }
          return { ...count, ...(yield* readGauges), ...held }
        })
      // Compiled code and the connection pools grow for a while.
      const early = yield* checkpoint(Math.max(ROUNDS / 5, Math.min(ROUNDS / 2, 10)))
      const last = yield* checkpoint(ROUNDS)
      console.table({ before, early, last })

      expect(last.renewals - early.renewals).toBeGreaterThan((last.requests - early.requests) / ROUND)
      expect(last).toMatchObject({ unfinished: 0, reservations: "0 of $0, 0 of $0" })
      expect(last.sleepers).toBeLessThanOrEqual(CONVERSATIONS)
      expect(last.sockets).toBeLessThanOrEqual(before.sockets)
      expect(last.timers).toBeLessThanOrEqual(early.timers + TIMER_SLACK)
      expect(last.heap - early.heap).toBeLessThan(MEMORY_SLACK)
      expect(last.buffers - early.buffers).toBeLessThan(MEMORY_SLACK)
    }).pipe(Effect.withClock(time.clock))
  },
  900_000
)
