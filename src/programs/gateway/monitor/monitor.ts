// What a gateway does in the background, apart from any request.
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { DAY_MILLIS } from "../../../schema/internal/time.js"
import { REFRESH_MILLIS } from "../access/keyring.js"
import { type Alerts, startAlerts } from "./alerts.js"
import { type LiveDoctor, startDoctor } from "./doctor.js"
import { type RecentRequests, startRecentRequests } from "./recentRequests.js"
import { repeatEvery } from "./repeat.js"
import type { Watched } from "./watched.js"

export interface Monitor {
  readonly alerts: Alerts
  readonly doctor: LiveDoctor
  readonly requests: RecentRequests
}

const RETENTION_CHECK_MILLIS = 1000

const dropOldAttempts = (gateway: Watched) => {
  let droppedDay: number | undefined
  return Effect.gen(function* () {
    const { snapshot, spend } = gateway
    const { retention } = snapshot.config
    if (retention === undefined || spend.records === undefined) return
    const day = Math.floor(((yield* Clock.currentTimeMillis) - Duration.toMillis(retention)) / DAY_MILLIS)
    if (day === droppedDay) return
    yield* spend.records.dropBefore(day * DAY_MILLIS)
    droppedDay = day
  })
}

export const startMonitor = (gateway: Watched): Effect.Effect<Monitor, never, HttpClient | Scope.Scope> =>
  Effect.gen(function* () {
    const readKeys = Effect.suspend(() => gateway.spend.keyring.refresh)
    yield* repeatEvery(REFRESH_MILLIS, "Reading the keys", readKeys)
    yield* repeatEvery(RETENTION_CHECK_MILLIS, "Dropping old attempts", dropOldAttempts(gateway))
    return yield* Effect.all({
      alerts: startAlerts(gateway),
      doctor: startDoctor(gateway),
      requests: startRecentRequests(gateway)
    })
  }).pipe(Effect.withTracerEnabled(false))
