import { spawn } from "node:child_process"
import { once } from "node:events"
import { setTimeout as sleep } from "node:timers/promises"
import { freePort } from "./processes.js"
import { sharedPath } from "./shared.js"

/** A real llama.cpp server on loopback, with a tiny model of random weights. It needs no key. */
export interface LlamaServer {
  /** Ends in `/v1`, and serves all three protocols. */
  readonly baseUrl: string
  readonly model: string
  readonly stop: () => Promise<void>
}

/** A first start installs the server. */
const START_LIMIT_MILLIS = 14 * 60_000

const isHealthy = (origin: string): Promise<boolean> =>
  fetch(`${origin}/health`, { signal: AbortSignal.timeout(2000) }).then(
    (response) => response.ok,
    () => false
  )

/** Resolves once the server answers. `flags` go to llama-server. */
export const startLlama = async (...flags: ReadonlyArray<string>): Promise<LlamaServer> => {
  const port = await freePort()
  const origin = `http://127.0.0.1:${port}`
  const child = spawn("bash", [sharedPath("tools/llama-server.sh"), String(port), ...flags], {
    stdio: ["ignore", "ignore", "pipe"]
  })
  let log = ""
  child.stderr.setEncoding("utf8").on("data", (text: string) => (log = (log + text).slice(-4000)))
  await once(child, "spawn")

  const exited = once(child, "exit")
  // The server has nothing to save, and this way a stuck one ends too.
  const kill = (): boolean => child.kill("SIGKILL")
  process.once("exit", kill)
  const stop = async (): Promise<void> => {
    process.off("exit", kill)
    kill()
    await exited
  }

  const deadline = Date.now() + START_LIMIT_MILLIS
  while (!(await isHealthy(origin))) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      await stop()
      throw new Error(`llama-server did not come up. Its last output:\n${log}`)
    }
    await sleep(100)
  }
  return { baseUrl: `${origin}/v1`, model: "tiny", stop }
}
