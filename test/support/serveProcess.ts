import { Effect } from "effect"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { dirname } from "node:path"
import { createInterface } from "node:readline"
import { callerOf, type Wire } from "../programs/gateway/kit.js"
import { scratchFile } from "./files.js"
import { compiled } from "./sources.js"

/** `heddle serve` on a free port, in a process and a folder of its own, with no environment. `program` is what Node runs. */
export const serveWith = (program: ReadonlyArray<string>, ...args: ReadonlyArray<string>) =>
  Effect.gen(function* () {
    const command = [...program, "serve", "--port", "0", ...args]
    const cwd = dirname(yield* scratchFile())
    const child = yield* Effect.acquireRelease(
      Effect.sync(() => spawn(process.execPath, command, { env: {}, cwd })),
      (child) => Effect.sync(() => child.kill("SIGKILL"))
    )
    const lines: Array<string> = []
    createInterface(child.stderr).on("line", (line) => lines.push(line))
    const closed = once(child, "close")
    const failed = closed.then(() => Promise.reject(new Error(lines.join("\n"))))
    const url = String(yield* Effect.tryPromise(() => Promise.race([once(child.stdout, "data"), failed]))).trim()
    const logs = (): Array<Wire> => lines.map((line) => JSON.parse(line))
    return { ...callerOf(url), child, cwd, logs, exitCode: Effect.promise(() => closed.then(([code]) => code)) }
  })

export const serveProcess = (...args: ReadonlyArray<string>) => serveWith([compiled("programs/cli/main.js")], ...args)
