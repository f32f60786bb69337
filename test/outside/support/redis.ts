import { Effect } from "effect"
import { type ChildProcess, spawn } from "node:child_process"
import { once } from "node:events"
import { createInterface } from "node:readline"
import { createClient } from "redis"
import { freePort } from "./processes.js"

export const PASSWORD = "dummy-redis-password"

/** A Redis of the test's own on loopback, which keeps nothing on disk. `REDIS_SERVER_BIN` may name Valkey's. */
export const redisServer = Effect.gen(function* () {
  const port = yield* Effect.promise(freePort)
  const url = `redis://:${PASSWORD}@127.0.0.1:${port}`
  const flags = ["--bind", "127.0.0.1", "--port", String(port), "--save", "", "--requirepass", PASSWORD]
  let child: ChildProcess
  const start = Effect.promise(async () => {
    child = spawn(process.env.REDIS_SERVER_BIN ?? "redis-server", flags, { stdio: ["ignore", "pipe", "inherit"] })
    await once(child, "spawn")
    for await (const line of createInterface(child.stdout!))
      if (/Ready to accept/.test(line)) return void child.stdout!.resume()
    throw new Error("Redis did not start.")
  })
  const kill = Effect.promise(async () => void (child.kill("SIGKILL") && (await once(child, "exit"))))
  yield* Effect.acquireRelease(start, () => kill)

  const command = <A>(...words: Array<string>) =>
    Effect.promise(async () => {
      const client = await createClient({ url }).connect()
      return (await client.sendCommand(words).finally(() => client.destroy())) as A
    })
  return { url, start, kill, command, signal: (name: NodeJS.Signals) => child.kill(name) }
})
