import type { Transport } from "@modelcontextprotocol/client"
import type * as McpStdio from "@modelcontextprotocol/client/stdio"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { spawnSync } from "node:child_process"
import { existsSync } from "node:fs"
import { basename } from "node:path"
import { reveal } from "../../schema/internal/headers.js"
import type { SetupError } from "../../schema/ModelError.js"
import type { Toolset } from "../agent/Toolset.js"
import type { StdioOptions } from "./options.js"
import { Problem } from "./problem.js"
import { type ProcessGroup, startGroup } from "./processGroup.js"
import { hiding } from "./secrets.js"
import type { Link, Sdk } from "./session.js"
import { makeToolset } from "./toolset.js"

type StdioSdk = Sdk & typeof McpStdio

const MAX_MESSAGE_MIB = 64
const maxBufferSize = MAX_MESSAGE_MIB * 2 ** 20

const KEPT_STDERR_CHARS = 8000
const SHOWN_STDERR_CHARS = 1000
const STACK_FRAME = /^ +at .*\n/gm

interface Launch {
  readonly command: string
  readonly args: Array<string>
  readonly env: Record<string, string>
  readonly cwd: string | undefined
}

const cannotStart = ({ command, cwd }: Launch, { code }: NodeJS.ErrnoException): Problem => {
  const hint = /\s/.test(command) ? "Give the program alone as command, and the rest as args" : "Check command and PATH"
  const why =
    cwd !== undefined && !existsSync(cwd)
      ? `the folder ${cwd} does not exist`
      : code === "ENOENT"
        ? `the program was not found. ${hint}`
        : `the system refused with ${code}`
  return new Problem({ what: `could not be started: ${why}.` })
}

/** The client's own transport signals only the process that it started, so a wrapper's server would live on. */
const linkTo = (sdk: Sdk, { child, ended, wasKilled, stop }: ProcessGroup, hide: (text: string) => string): Link => {
  const buffer = new sdk.ReadBuffer({ maxBufferSize })
  let overflowed = false
  let stderr = ""
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-KEPT_STDERR_CHARS)))

  const onData = (chunk: Buffer): void => {
    overflowed ||= Either.isLeft(Either.try(() => buffer.append(chunk)))
    if (overflowed) return void child.stdout.destroy()
    for (;;) {
      // A line that is no message, such as a stray log, is skipped.
      const message = Either.getOrUndefined(Either.try(() => buffer.readMessage()))
      if (message === null) return
      if (message !== undefined) transport.onmessage?.(message)
    }
  }

  const transport: Transport = {
    start: () => {
      child.stdout.on("data", onData)
      void ended.then(() => transport.onclose?.())
      return Promise.resolve()
    },
    send: (message) => Promise.resolve(void child.stdin.write(sdk.serializeMessage(message))),
    close: stop
  }

  return {
    transport,
    explain: () => {
      const { exitCode, signalCode } = child
      if (overflowed) return new Problem({ what: `sent a message of over ${MAX_MESSAGE_MIB} MiB, and was stopped.` })
      if (signalCode !== null && !wasKilled()) return new Problem({ what: `was ended by ${signalCode}.` })
      return exitCode === null ? undefined : new Problem({ what: `exited with code ${exitCode}.` })
    },
    log: () => {
      // Half a key would not be recognised, so a line that was cut goes, and keys are hidden before the next cut.
      const lines = stderr.length < KEPT_STDERR_CHARS ? stderr : stderr.replace(/.*/, "")
      return hide(lines.replace(STACK_FRAME, "")).slice(-SHOWN_STDERR_CHARS).trim()
    }
  }
}

const openGroup = (
  sdk: Sdk,
  launch: Launch,
  hide: (text: string) => string
): Effect.Effect<Link, Problem, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.tryPromise({
      try: () => startGroup(launch.command, launch.args, { env: launch.env, cwd: launch.cwd }),
      catch: (error) => cannotStart(launch, error as NodeJS.ErrnoException)
    }),
    ({ stop }) => Effect.promise(stop)
  ).pipe(Effect.map((group) => linkTo(sdk, group, hide)))

/** Windows has no process groups, and there the client's own transport knows how to start `npx.cmd`. */
const openOnWindows = (sdk: StdioSdk, { cwd, ...launch }: Launch): Effect.Effect<Link, Problem, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(
      () => new sdk.StdioClientTransport({ ...launch, ...(cwd && { cwd }), stderr: "ignore", maxBufferSize })
    ),
    (transport) =>
      Effect.promise(() => {
        if (transport.pid !== null) spawnSync("taskkill", ["/pid", String(transport.pid), "/t", "/f"])
        return transport.close()
      })
  ).pipe(Effect.map((transport) => ({ transport, explain: () => undefined })))

/** A whole command line given by mistake may hold a key. */
const programName = (command: string): string => (/[\s=]/.test(command) ? "" : basename(command))

export const stdioToolset = <R>(
  sdk: StdioSdk,
  options: StdioOptions<R>
): Effect.Effect<Toolset<R>, SetupError, Scope.Scope> => {
  const { command, args = [], env = {}, cwd } = options
  const launch = {
    command,
    args: args.map(reveal),
    env: { ...sdk.getDefaultEnvironment(), ...Record.map(env, reveal) },
    cwd
  }
  // A plain argument is most often a path, without which the server's errors would make no sense.
  const hide = hiding([...Object.values(env), ...args.filter(Redacted.isRedacted)])
  const open = process.platform === "win32" ? openOnWindows(sdk, launch) : openGroup(sdk, launch, hide)
  return makeToolset({ sdk, name: options.prefix ?? programName(command), hide, open }, options)
}
