// What one request asks of Redis, and what that costs the server. It needs redis-server on the PATH.
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { once } from "node:events"
import { createServer } from "node:net"
import { createClient } from "redis"
import { row, startQuietly, withProvider } from "../measure.js"
import { KEY, MODELS } from "../workloads.js"

const CALLS = 4000
const CONCURRENCY = 8

const freePort = async () => {
  const probe = createServer().listen(0, "127.0.0.1")
  await once(probe, "listening")
  const { port } = probe.address()
  await once(probe.close(), "close")
  return port
}

const readCounters = async (client) => {
  const info = await client.info()
  const field = (name) => Number(new RegExp(`^${name}:([\\d.]+)`, "m").exec(info)[1])
  return { commands: field("total_commands_processed"), cpu: field("used_cpu_sys") + field("used_cpu_user") }
}

export const run = () =>
  withProvider(async (origin) => {
    const folder = mkdtempSync(join(tmpdir(), "heddle-bench-"))
    const port = await freePort()
    const store = `redis://127.0.0.1:${port}`
    const server = spawn("redis-server", ["--bind", "127.0.0.1", "--port", String(port), "--save", ""], {
      stdio: "ignore"
    })
    const client = createClient({ url: store }).on("error", () => {})
    let gateway
    try {
      await client.connect()
      gateway = startQuietly(
        "gateways/host.js",
        "heddle",
        `${origin}/small`,
        folder,
        JSON.stringify({ store, responseCache: {} })
      )
      const url = `${await gateway.next()}/api/v1/chat/completions`
      row("", "commands", "µs in Redis", "a second")
      for (const verdict of ["MISS", "HIT"]) {
        let asked = 0
        const caller = async () => {
          while (asked < CALLS) {
            const messages = [{ role: "user", content: `Question ${asked++}` }]
            const body = JSON.stringify({ model: MODELS.chat, user: "ada", messages })
            const reply = await fetch(url, { method: "POST", headers: { authorization: `Bearer ${KEY}` }, body })
            await reply.text()
            assert.deepEqual([reply.status, reply.headers.get("x-cache")], [200, verdict])
          }
        }
        const before = await readCounters(client)
        await Promise.all(Array.from({ length: CONCURRENCY }, caller))
        const after = await readCounters(client)
        const seconds = (after.cpu - before.cpu) / CALLS
        const commands = (after.commands - before.commands) / CALLS
        row(`A ${verdict.toLowerCase()}`, commands.toFixed(1), (seconds * 1e6).toFixed(0), (1 / seconds).toFixed(0))
      }
    } finally {
      gateway?.stop()
      if (client.isOpen) client.destroy()
      server.kill()
      rmSync(folder, { recursive: true })
    }
  })
