// A gateway in memory, in front of the simulator, with the past of a made-up company.
import * as Clock from "effect/Clock"
import * as ConfigProvider from "effect/ConfigProvider"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import * as Simulator from "../../layers/testing/simulator/Simulator.js"
import type { SetupError } from "../../schema/ModelError.js"
import * as Catalog from "../../services/Catalog.js"
import { addKey } from "../gateway/access/manage.js"
import { type Config, parseListen } from "../gateway/config/config.js"
import { makeHandler } from "../gateway/http/handle.js"
import { listen } from "../gateway/http/server.js"
import type { GatewayState } from "../gateway/pipeline/context.js"
import { start } from "../gateway/start.js"
import { keyBudget, teamBudget } from "./budgets.js"
import { CLIENTS, TEAM_NAMES } from "./company.js"
import { type History, historyUntil } from "./history.js"
import { firstDayOf } from "./traffic.js"
import { type Caller, trickle } from "./trickle.js"

const REQUESTS_SHOWN = 1000

const configFor = ({ spends }: History, now: number): Config => ({
  database: "memory",
  teams: Object.fromEntries(TEAM_NAMES.map((team) => [team, { budget: teamBudget(team, spends, now) }]))
})

const stoppedAt = (time: number): Clock.Clock =>
  Object.assign(Clock.make(), { currentTimeMillis: Effect.succeed(time) })

const addKeys = ({ spend: { keyring }, snapshot: roster }: GatewayState, { spends }: History, now: number) =>
  Effect.forEach(CLIENTS, (client) => {
    const { id, team, fault } = client
    // The autopilot would place the points that this client lacks.
    const cache = fault === "noCachePoints" ? { auto: false } : undefined
    const key = { id, team, cache, budget: keyBudget(id, spends) }
    return addKey({ keyring, roster, by: "demo" }, key).pipe(
      Effect.withClock(stoppedAt(firstDayOf(client, now))),
      Effect.map(({ secret }): Caller => ({ client, secret }))
    )
  })

const store = ({ spend: { database, records } }: GatewayState, { spends, requests, losses }: History) =>
  Effect.all([
    Effect.forEach(spends, database!.settle, { discard: true }),
    records!.requests.add(requests.slice(-REQUESTS_SHOWN)),
    records!.losses.add(losses)
  ])

/** Listens on loopback until the scope closes, and gives its URL once the history is there. */
export const serveDemo = (port: number | undefined): Effect.Effect<string, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    const now = yield* Clock.currentTimeMillis
    const history = historyUntil(now, yield* Catalog.current)
    const simulator = yield* Layer.build(Simulator.layer({ latency: "400 millis" }))
    const state = yield* Effect.provide(start(Effect.succeed(configFor(history, now)), { isDemo: true }), simulator)
    const callers = yield* Effect.orDie(Effect.zipLeft(addKeys(state, history, now), store(state, history)))
    const url = yield* listen(state, makeHandler(state), parseListen(port)!)
    yield* Effect.forkScoped(trickle(url, callers))
    return url
  }).pipe(
    // It sees no variable, and so no vendor's key or URL.
    Effect.withConfigProvider(ConfigProvider.fromMap(new Map()))
  )
