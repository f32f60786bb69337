import type * as HttpApp from "@effect/platform/HttpApp"
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Offering } from "../../schema/catalog/offering.js"
import type { SetupError } from "../../schema/ModelError.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import type { Config as ConfigSchema } from "./config/config.js"
import type { Wrapping } from "./config/route.js"

/** What heddle.yaml holds. Every key is optional. */
export type Config = typeof ConfigSchema.Encoded

/** A config, or an Effect that gives one and is run again on each reload. */
export type Source = Config | Effect.Effect<Config, SetupError>

/** One provider's offering of a model. */
export interface Route {
  /** `provider/the provider's name for the model`. */
  readonly id: string
  readonly offering: Offering
  /** Where the provider has `accounts`, each is wrapped by itself. This is its `apiKeyEnv`, or else a hash of its key. */
  readonly account?: string | undefined
}

/** What a program can give a gateway, and a config file cannot. */
export interface Options<R = never> {
  /**
   * Gives the model that a route's calls go to. The layer is provided with the route's own model, which it may wrap or
   * ignore. It is built on the route's first use, and again after each reload.
   */
  readonly wrap?: ((route: Route) => Layer.Layer<ModelAdapter, unknown, R>) | undefined
  /**
   * Whether a provider of the caller's own protocol gets the request as it came. It is off by default if there is a
   * `wrap`, since what a wrapper changes in a request or a reply would then have no effect.
   */
  readonly passThrough?: boolean | undefined
  /** Whether embedding models are served. It is off by default if there is a `wrap`, as no wrapper sees their calls. */
  readonly embeddings?: boolean | undefined
}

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
  Effect.flatMap(
    Effect.promise(() => import("./config/file.js")),
    ({ readConfigFile }) => readConfigFile(path)
  )

/** The gateway loads on use, so that a program that only calls models does not wait for it. */
const open = (source: Source, options: Options<unknown>) =>
  Effect.flatMap(
    Effect.promise(() => import("./open.js")),
    // The layer asks for what `wrap` needs beside the model, and builds each route among those services.
    ({ openGateway }) => openGateway(Effect.isEffect(source) ? source : Effect.succeed(source), options as Wrapping)
  )

/** A gateway to mount in a server of your own. It opens no port, and ignores `listen`. */
export const layer = <R = never>(
  source: Source = {},
  options: Options<R> = {}
): Layer.Layer<Gateway, SetupError, HttpClient | Exclude<R, ModelAdapter>> =>
  Layer.scoped(
    Gateway,
    Effect.map(open(source, options), ({ app, reload }) => ({ app, reload }))
  )

/** A gateway that listens as its config says. When the layer closes, running requests get time to finish. */
export const layerServer = <R = never>(
  source: Source = {},
  options: Options<R> = {}
): Layer.Layer<Gateway | Server, SetupError, HttpClient | Exclude<R, ModelAdapter>> =>
  Layer.scopedContext(
    Effect.gen(function* () {
      const { app, reload, listen } = yield* open(source, options)
      return Context.add(Context.make(Gateway, { app, reload }), Server, { url: yield* listen })
    })
  )
