import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import * as HashSet from "effect/HashSet"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as LogLevel from "effect/LogLevel"
import * as Runtime from "effect/Runtime"
import type { Writable } from "node:stream"
import { reveal } from "../../../../schema/internal/headers.js"
import { badConfig, type Config, formatAddress, isDatabaseFile, parseListen } from "../../../gateway/config/config.js"
import * as Gateway from "../../../gateway/Gateway.js"
import { formatCount } from "../../../shared/format.js"
import { type Command, makeCommand } from "../../command.js"
import { UsageError } from "../../failure.js"
import { Host, note, print } from "../../host.js"
import { asCommand, CONFIG_OPTION, configFile, defaultPlace, loadConfig, wantsSimulator } from "./setup.js"

/** Flat, unlike Effect's own JSON logger and cheaper. The gateway logs a text and an object of fields. */
const jsonLines = (output: Writable): Logger.Logger<unknown, unknown> =>
  Logger.make(({ date, logLevel, message: parts }) => {
    const [message, fields] = parts as [string, object?]
    output.write(
      `${JSON.stringify(Object.assign({ time: date.toISOString(), level: logLevel.label, message }, fields))}\n`
    )
  })

const logAsJson = Effect.flatMap(Host, ({ stderr }) =>
  Effect.locallyScoped(FiberRef.currentLoggers, HashSet.make(jsonLines(stderr)))
)

const simulator = Layer.unwrapEffect(
  Effect.promise(async () => (await import("../../../../layers/testing/simulator/Simulator.js")).layer())
).pipe(
  Layer.tap(() =>
    Effect.logWarning(
      "No provider is configured and no vendor's key is set, so the simulator answers. Replies are made up, and their figures simulated."
    )
  )
)

const withPort = (config: Config, port: number | undefined): Config =>
  port === undefined ? config : { ...config, listen: formatAddress({ ...parseListen(config.listen)!, port }) }

/** The config as the gateway is to get it, and what it calls providers with. */
const prepare = (file: string | undefined, port: number | undefined) =>
  Effect.gen(function* () {
    const host = yield* Host
    yield* logAsJson
    const isSimulated = yield* wantsSimulator(yield* loadConfig(file))
    const database = defaultPlace(file, isSimulated)
    const source = loadConfig(file).pipe(
      Effect.map((given) => withPort((given.database ?? given.databaseEnv) ? given : { ...given, database }, port)),
      Effect.filterOrFail(
        ({ providers }) => !(isSimulated && providers),
        () => badConfig("config.providers is new, and the simulator would answer for them. Restart the gateway.")
      )
    )
    return { source, client: isSimulated ? simulator : host.gatewayClient }
  })

const check = (file: string | undefined, port: number | undefined) =>
  Effect.gen(function* () {
    const { source, client } = yield* prepare(file, port)
    const { checkSetup } = yield* Effect.promise(() => import("../../../gateway/check.js"))
    const { snapshot, keyring } = yield* Effect.provide(Effect.flatMap(source, checkSetup), client)
    const { config, providers, models, teams, simulated } = snapshot
    const database = reveal(config.database)!
    const lines = [
      `${file ?? "The default config"} is fit to serve on ${formatAddress(parseListen(config.listen)!)}.`,
      `Providers: ${providers.join(", ")}${simulated ? " (simulated)" : ""}, with ${formatCount(models.size, "model")}`,
      `Database: ${isDatabaseFile(database) || database === "memory" ? database : "PostgreSQL"}${config.store ? ", and Redis" : ""}`,
      `Access: ${formatCount(keyring.list(snapshot).length, "key")}, ${formatCount(teams.size, "team")}`,
      `Alerts: ${config.alerts ? "on" : "off"}`
    ]
    yield* print(`${lines.join("\n")}\n`)
  })

/** A signal is a server's normal way to stop, so it exits with 0. */
const serveUntilSignal = (url: string, ...notes: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const host = yield* Host
    host.process.exitCode = 0
    yield* print(`${url}\n`)
    yield* Effect.forEach(notes, note)
    return yield* Effect.never
  })

const run = (file: string | undefined, port: number | undefined) =>
  Effect.gen(function* () {
    const host = yield* Host
    const { source, client } = yield* prepare(file, port)
    let reload = (): void => {}
    const onHangUp = (): void => reload()
    // Until after the drain, as the signal would otherwise end the process.
    yield* Effect.acquireRelease(
      Effect.sync(() => host.process.on("SIGHUP", onHangUp)),
      () => Effect.sync(() => host.process.off("SIGHUP", onHangUp))
    )
    // Now, as it would hold up model calls when the dashboard is first opened.
    yield* Effect.promise(() => import("../../../gateway/admin/app.js"))
    const services = yield* Layer.build(Layer.provide(Gateway.layerServer(source), client))
    const { url } = Context.get(services, Gateway.Server)
    const fork = Runtime.runFork(yield* Effect.runtime())
    // A reload that fails is logged by the gateway.
    reload = () => void fork(Effect.ignore(Context.get(services, Gateway.Gateway).reload))
    yield* Effect.logInfo("listening", { url, dashboard: `${url}/dashboard`, config: file })
    return yield* serveUntilSignal(url)
  })

const demo = (port: number | undefined) =>
  Effect.gen(function* () {
    yield* logAsJson
    const { serveDemo } = yield* Effect.promise(() => import("../../../demo/demo.js"))
    // A line for each request would bury the notes.
    const url = yield* Logger.withMinimumLogLevel(serveDemo(port), LogLevel.Warning)
    return yield* serveUntilSignal(
      url,
      `Open ${url}/dashboard in a browser.`,
      "Everything in it is simulated: the company, its traffic and its spend. No provider is called, and no file is written.",
      `Your own requests to ${url}/v1 need no key, and show up there too. Ctrl-C stops it.`
    )
  })

export const serve: Command = makeCommand(
  {
    name: "serve",
    summary: "Run the gateway: routing, fallback and prompt caching for OpenAI, Anthropic and OpenRouter clients.",
    options: {
      config: CONFIG_OPTION,
      port: {
        type: "port",
        placeholder: "N",
        description: "Listen on this port and not the config's, which is 8080 by default. 0 picks a free one."
      },
      check: {
        type: "boolean",
        description: "Check the config, its variables, the database and Redis, and exit. It changes nothing."
      },
      demo: {
        type: "boolean",
        description:
          "Fill the dashboard with simulated traffic. It reads no config, calls no provider and writes no file."
      }
    },
    examples: [
      "heddle serve",
      "heddle serve --demo",
      "heddle serve --config gateway.yaml --port 9000",
      "heddle serve --check"
    ]
  },
  (given) => {
    if (!given.demo) return asCommand((given.check ? check : run)(configFile(given.config), given.port))
    return given.check || given.config !== undefined
      ? new UsageError({ message: `--demo reads no config, so leave out ${given.check ? "--check" : "--config"}.` })
      : asCommand(demo(given.port))
  }
)
