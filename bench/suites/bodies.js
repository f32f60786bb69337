// The gateway's peak memory under many large bodies at once, and what they do to small requests meanwhile.
import { createHash } from "node:crypto"
import { mkdtempSync, rmSync } from "node:fs"
import { once } from "node:events"
import { createServer, request } from "node:http"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { median, row, startQuietly } from "../measure.js"
import { KEY, MODELS } from "../workloads.js"

/** The base64 of a PDF of 8 MB, and nearly the largest body. */
const [PDF_BYTES, LARGEST_BYTES] = [10_666_668, 30e6]

/** How long the provider thinks about a large request. */
const THINKING_MILLIS = 2000

/** How long a stream stays open after its first event, which is enough for the room to fill. */
const STREAMING_MILLIS = 10_000

const REPLY = JSON.stringify({ choices: [{ message: { role: "assistant", content: "ok" }, finish_reason: "stop" }] })

const frameOf = (choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`

const bodyOf = (content, stream) =>
  Buffer.from(JSON.stringify({ model: MODELS.chat, messages: [{ role: "user", content }], stream }))

const keyOf = (at) => `${KEY}-${at}`

const post = (url, body, key = keyOf(0), isChunked = false) =>
  new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${key}`, ...(isChunked && { "transfer-encoding": "chunked" }) }
    request(url, { method: "POST", headers }, (reply) => reply.resume().on("end", () => resolve(reply.statusCode)))
      .on("error", reject)
      .end(body)
  })

const measure = async (origin, folder, { count, keys = 1, bytes = LARGEST_BYTES, isChunked, stream }) => {
  const pdf = `data:application/pdf;base64,${"A".repeat(bytes)}`
  const [large, small] = [bodyOf([{ type: "file", file: { file_data: pdf } }], stream), bodyOf("Hi")]
  const entryOf = (_, at) => ({ id: `bench-${at}`, sha256: createHash("sha256").update(keyOf(at)).digest("hex") })
  const config = JSON.stringify({ keys: Array.from({ length: keys }, entryOf) })
  const gateway = startQuietly("gateways/host.js", "heddle", origin, folder, config)
  try {
    const url = `${await gateway.next()}/v1/chat/completions`
    await post(url, small)
    const start = performance.now()
    let statuses
    const all = Promise.all(
      Array.from({ length: count }, (_, at) => post(url, large, keyOf(at % keys), isChunked))
    ).then((given) => (statuses = given))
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
      `${count} × ${Math.round(bytes / 1e6)} MB${isChunked ? ", chunked" : ""}${stream ? ", streams" : ""}`,
      keys,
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
    if (request.headers.accept === "text/event-stream") {
      response.setHeader("content-type", "text/event-stream").write(frameOf({ delta: { content: "ok" } }))
      await setTimeout(STREAMING_MILLIS)
      return response.end(`${frameOf({ delta: {}, finish_reason: "stop" })}data: [DONE]\n\n`)
    }
    if (request.headers["content-length"] > PDF_BYTES) await setTimeout(THINKING_MILLIS)
    response.setHeader("content-type", "application/json").end(REPLY)
  })
  await once(provider.listen(0, "127.0.0.1"), "listening")
  try {
    const origin = `http://127.0.0.1:${provider.address().port}`
    row("", "keys", "answered", "peak MB", "seconds", "small, ms", "slowest, ms")
    for (const load of [
      { count: 20 },
      { count: 60 },
      { count: 60, isChunked: true },
      { count: 60, keys: 4 },
      { count: 26, keys: 2, bytes: PDF_BYTES, stream: true },
      { count: 78, keys: 4, bytes: PDF_BYTES, stream: true }
    ])
      await measure(origin, folder, load)
  } finally {
    provider.close().closeAllConnections()
    rmSync(folder, { recursive: true })
  }
}
