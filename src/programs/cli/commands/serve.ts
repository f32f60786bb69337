import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as Runtime from "effect/Runtime"
import { existsSync } from "node:fs"
import { dirname, resolve } from "node:path"
import type { Writable } from "node:stream"
import { badConfig, defaultDatabase, formatAddress, isLoopback, parseListen } from "../../gateway/config/config.js"
import { vendorsWithKeys } from "../../gateway/config/providers.js"
import * as Gateway from "../../gateway/Gateway.js"
import { type Command, makeCommand } from "../command.js"
import { UsageError } from "../failure.js"
import { Host, print } from "../host.js"

const DEFAULT_FILE = "heddle.yaml"

/** Flat, unlike Effect's own JSON logger and cheaper. The gateway logs a text and an object of fields. */
const jsonLines = (output: Writable): Logger.Logger<unknown, unknown> =>
  Logger.make(({ date, logLevel, message: parts }) => {
    const [message, fields] = parts as [string, object?]
    output.write(
      `${JSON.stringify(Object.assign({ time: date.toISOString(), level: logLevel.label, message }, fields))}\n`
    )
  })

const simulator = Layer.unwrapEffect(
  Effect.promise(async () => (await import("../../../layers/testing/simulator/Simulator.js")).layer())
).pipe(
  Layer.tap(() =>
    Effect.logWarning(
      "No provider is configured and no vendor's key is set, so the simulator answers. Replies are made up, and their figures simulated."
    )
  )
)

/** Only on loopback: on a public address, a forgotten key variable would give real callers simulated replies. */
const wantsSimulator = ({ providers, listen }: Gateway.Config) =>
  Effect.map(
    vendorsWithKeys,
    (vendors) => !providers && vendors.length === 0 && isLoopback(parseListen(listen ?? undefined)!.host)
  )

const withPort = (config: Gateway.Config, port: number | undefined): Gateway.Config =>
  port === undefined
    ? config
    : { ...config, listen: formatAddress({ ...parseListen(config.listen ?? undefined)!, port }) }

const run = (file: string | undefined, port: number | undefined) =>
  Effect.gen(function* () {
    const host = yield* Host
    yield* Effect.locallyScoped(FiberRef.currentLoggers, HashSet.make(jsonLines(host.stderr)))

    const config = file === undefined ? Effect.succeed<Gateway.Config>({}) : Gateway.readConfig(file)
    const isSimulated = yield* wantsSimulator(yield* config)
    const database = resolve(dirname(file ?? DEFAULT_FILE), defaultDatabase(isSimulated))
    const source = config.pipe(
      Effect.map((given) => withPort({ ...given, database: given.database ?? database }, port)),
      Effect.filterOrFail(
        ({ providers }) => !(isSimulated && providers),
        () => badConfig("config.providers is new, and the simulator would answer for them. Restart the gateway.")
      )
    )
    let reload = (): void => {}
    const onHangUp = (): void => reload()
    // Until after the drain, as the signal would otherwise end the process.
    yield* Effect.acquireRelease(
      Effect.sync(() => host.process.on("SIGHUP", onHangUp)),
      () => Effect.sync(() => host.process.off("SIGHUP", onHangUp))
    )
    const services = yield* Layer.build(
      Layer.provide(Gateway.layerServer(source), isSimulated ? simulator : host.gatewayClient)
    )
    const { url } = Context.get(services, Gateway.Server)
    const fork = Runtime.runFork(yield* Effect.runtime())
    // A reload that fails is logged by the gateway.
    reload = () => void fork(Effect.ignore(Context.get(services, Gateway.Gateway).reload))
    yield* Effect.logInfo("listening", { url, config: file })
    // A signal is a server's normal way to stop, so it exits with 0.
    host.process.exitCode = 0
    yield* print(`${url}\n`)
    return yield* Effect.never
  }).pipe(
    Effect.scoped,
    // These errors name config keys, so they must not be reworded as command-line options.
    Effect.catchTag("SetupError", ({ message }) => new UsageError({ message }))
  )

export const serve: Command = makeCommand(
  {
    name: "serve",
    summary: "Run the gateway: routing, fallback and prompt caching for OpenAI, Anthropic and OpenRouter clients.",
    options: {
      config: {
        type: "string",
        placeholder: "FILE",
        description: `The config. By default ${DEFAULT_FILE}, if this folder has one.`
      },
      port: {
        type: "port",
        placeholder: "N",
        description: "Listen on this port and not the config's, which is 8080 by default. 0 picks a free one."
      }
    },
    examples: ["heddle serve", "heddle serve --config gateway.yaml --port 9000"]
  },
  ({ config, port }) => run(config ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined), port)
)
