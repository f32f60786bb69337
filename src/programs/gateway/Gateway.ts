import * as NodeHttpServerRequest from "@effect/platform-node/NodeHttpServerRequest"
import type * as HttpApp from "@effect/platform/HttpApp"
import type { HttpClient } from "@effect/platform/HttpClient"
import { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import type { SetupError } from "../../schema/ModelError.js"
import { parseYaml } from "../spec/yaml.js"
import { readTextFile } from "../textFile.js"
import { badConfig, type Config as ConfigSchema, decodeConfig } from "./config/config.js"
import { isLoopback, parseListen } from "./config/listen.js"
import { start } from "./config/start.js"
import { handle } from "./http/handle.js"
import { listen } from "./http/server.js"
import type { State } from "./state.js"

/** What heddle.yaml holds. Every key is optional. */
export type Config = typeof ConfigSchema.Encoded

/** A config, or an Effect that gives one and is run again on each reload. */
export type Source = Config | Effect.Effect<Config, SetupError>

/** A running gateway. */
export class Gateway extends Context.Tag("heddle/Gateway")<
  Gateway,
  {
    /** Its routes, for `HttpRouter.mountApp` on a `NodeHttpServer`. */
    readonly app: HttpApp.Default
    /** Reads the config again and gives the new generation's id. If that fails, the old one stays. */
    readonly reload: Effect.Effect<string, SetupError>
  }
>() {}

/** The gateway's own server. */
export class Server extends Context.Tag("heddle/Gateway/Server")<Server, { readonly url: string }>() {}

/** Reads a YAML file. An unknown key or a wrong value fails, and the error names its path. */
export const readConfig = (path: string): Effect.Effect<Config, SetupError> =>
  Effect.flatMap(readTextFile(path), (text) =>
    Either.mapLeft(parseYaml(text), badConfig).pipe(
      Either.flatMap(decodeConfig),
      Either.mapLeft(({ message }) => badConfig(`${path}: ${message}`))
    )
  )

const checked = (source: Source) =>
  Effect.flatMap(Effect.isEffect(source) ? source : Effect.succeed(source), decodeConfig)

const toService = (state: State): Gateway["Type"] => ({
  reload: state.reload,
  app: Effect.flatMap(HttpServerRequest, (request) => {
    const response = NodeHttpServerRequest.toServerResponse(request)
    // The reply has been written by then. This one only tells the app's middleware its status.
    return Effect.map(handle(state, NodeHttpServerRequest.toIncomingMessage(request), response, request.url), () =>
      HttpServerResponse.empty({ status: response.statusCode })
    )
  })
})

/** A gateway to mount in a server of your own. It opens no port, and ignores `listen`. */
export const layer = (source: Source = {}): Layer.Layer<Gateway, SetupError, HttpClient> =>
  Layer.scoped(Gateway, Effect.map(start(checked(source)), toService))

/** A gateway that listens as its config says. When the layer closes, running requests get time to finish. */
export const layerServer = (source: Source = {}): Layer.Layer<Gateway | Server, SetupError, HttpClient> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      const state = yield* start(checked(source))
      const { config, keys } = state.generation
      const address = parseListen(config.listen)!
      if (keys.size === 0 && !isLoopback(address.host)) {
        return yield* badConfig(
          "config.listen is not on loopback, so anyone who can reach it could spend. Add config.keys: `heddle keys new` makes one."
        )
      }
      return Context.add(Context.make(Gateway, toService(state)), Server, { url: yield* listen(state, address) })
    })
  )
