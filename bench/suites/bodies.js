// The gateway's peak memory under many large bodies at once, and what they do to small requests meanwhile.
import { mkdtempSync, rmSync } from "node:fs"
import { once } from "node:events"
import { createServer, request } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { median, row, startQuietly } from "../measure.js"
import { KEY, MODELS } from "../workloads.js"

const BODY_BYTES = 30e6

/** How long the provider thinks about a large request. */
const THINKING_MILLIS = 2000

const REPLY = JSON.stringify({ choices: [{ message: { role: "assistant", content: "ok" }, finish_reason: "stop" }] })

const bodyOf = (content) => Buffer.from(JSON.stringify({ model: MODELS.chat, messages: [{ role: "user", content }] }))

const post = (url, body, isChunked) =>
  new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${KEY}`, ...(isChunked && { "transfer-encoding": "chunked" }) }
    request(url, { method: "POST", headers }, (reply) => resolve(reply.resume().statusCode))
      .on("error", reject)
      .end(body)
  })

const measure = async (origin, folder, count, isChunked) => {
  const pdf = `data:application/pdf;base64,${"A".repeat(BODY_BYTES)}`
  const [large, small] = [bodyOf([{ type: "file", file: { file_data: pdf } }]), bodyOf("Hi")]
  const gateway = startQuietly("gateways/host.js", "heddle", origin, folder, '{"maxBodyMiB":32}')
  try {
    const url = `${await gateway.next()}/v1/chat/completions`
    await post(url, small)
    const start = performance.now()
    let statuses
    const all = Promise.all(Array.from({ length: count }, () => post(url, large, isChunked))).then(
      (given) => (statuses = given)
    )
    const waits = []
    while (statuses === undefined) {
      const asked = performance.now()
      await post(url, small)
      waits.push(performance.now() - asked)
      await Promise.race([all, setTimeout(50)])
    }
    const seconds = (performance.now() - start) / 1000
    gateway.send("usage")
    const { peakMb } = await gateway.next()
    row(
      `${count} bodies${isChunked ? ", chunked" : ""}`,
      statuses.filter((status) => status === 200).length,
      ...[peakMb, seconds, median(waits), Math.max(...waits)].map((figure) => figure.toFixed(0))
    )
  } finally {
    gateway.stop()
  }
}

export const run = async () => {
  const folder = mkdtempSync(join(tmpdir(), "heddle-bench-"))
  const provider = createServer(async (request, response) => {
    await once(request.resume(), "end")
    if (request.headers["content-length"] > BODY_BYTES) await setTimeout(THINKING_MILLIS)
    response.setHeader("content-type", "application/json").end(REPLY)
  })
  await once(provider.listen(0, "127.0.0.1"), "listening")
  try {
    const origin = `http://127.0.0.1:${provider.address().port}`
    row("", "answered", "peak MB", "seconds", "small, ms", "slowest, ms")
    await measure(origin, folder, 20, false)
    await measure(origin, folder, 60, false)
    await measure(origin, folder, 60, true)
  } finally {
    provider.close().closeAllConnections()
    rmSync(folder, { recursive: true })
  }
}
