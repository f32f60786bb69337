import type * as HttpApp from "@effect/platform/HttpApp"
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import type { Scope } from "effect/Scope"
import type { SetupError } from "../../schema/ModelError.js"
import { checkListen } from "./access/checks.js"
import { decodeConfig, parseListen } from "./config/config.js"
import type { Wrapping } from "./config/route.js"
import { toHttpApp } from "./http/app.js"
import { makeHandler } from "./http/handle.js"
import { listen } from "./http/server.js"
import { start } from "./start.js"

interface OpenGateway {
  readonly app: HttpApp.Default
  readonly reload: Effect.Effect<string, SetupError>
  /** Opens the port that the config names, and gives its URL. */
  readonly listen: Effect.Effect<string, SetupError, Scope>
}

/** Starts a gateway, and gives both ways to serve it. */
export const openGateway = (
  source: Effect.Effect<unknown, SetupError>,
  wrapping: Wrapping
): Effect.Effect<OpenGateway, SetupError, HttpClient | Scope> =>
  Effect.gen(function* () {
    const state = yield* start(Effect.flatMap(source, decodeConfig), wrapping)
    const handler = makeHandler(state)
    return {
      app: toHttpApp(handler, yield* FiberSet.make()),
      reload: state.reload,
      listen: Effect.gen(function* () {
        const { config } = state.snapshot
        yield* checkListen(config, state.spend.keyring)
        return yield* listen(state, handler, parseListen(config.listen)!)
      })
    }
  })
