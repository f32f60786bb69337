import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { createServer, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { onTestFinished } from "vitest"
import { type ClientOptions, createClient, type HeddleError } from "../../../src/programs/promise/index.js"
import { anthropic, chat, KEY, responses, type Sent, sseText } from "../../support/provider.js"

export const CLAUDE = "anthropic/claude-sonnet-5-6"

export const open = (options: ClientOptions) => {
  const client = createClient(options)
  onTestFinished(client.close)
  return client
}

type Replies = NonNullable<ClientOptions["simulator"]>["replies"]

export const simulated = (replies?: Replies, options: Partial<ClientOptions> = {}) =>
  open({ model: CLAUDE, simulator: { replies }, maxRetries: 0, ...options })

export const rejection = (promise: Promise<unknown>) =>
  promise.then(
    () => Promise.reject(new Error("It did not reject.")),
    (error: HeddleError) => error
  )

export const collect = async <A>(events: AsyncIterable<A>) => {
  const all: Array<A> = []
  for await (const event of events) all.push(event)
  return all
}

export const scratch = () => {
  const folder = mkdtempSync(join(tmpdir(), "heddle-promise-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  return folder
}

export type Answer = (sent: Sent) => Response

/** A `fetch` that records each request and plays `script`. The last answer repeats. */
export const scriptedFetch = (...script: ReadonlyArray<Answer>) => {
  const sent: Array<Sent> = []
  const fetch: typeof globalThis.fetch = async (input, init) => {
    const request = new Request(input, init)
    const raw = await request.text()
    const one = {
      method: "POST",
      url: request.url,
      headers: Object.fromEntries(request.headers),
      raw,
      body: JSON.parse(raw)
    }
    return script[Math.min(sent.push(one), script.length) - 1]!(one)
  }
  return { sent, fetch }
}

/** It answers "ok" in the protocol of the URL, unless `statusOf` gives an error. */
export const recordingFetch = (statusOf: (call: number) => number = () => 200) => {
  let calls = 0
  return scriptedFetch(({ url }) => {
    const status = statusOf(++calls)
    if (status !== 200) return Response.json({ error: { message: "No." } }, { status })
    if (url.endsWith("/embeddings"))
      return Response.json({ data: [{ index: 0, embedding: [1, 0] }], usage: { prompt_tokens: 1 } })
    return Response.json((url.endsWith("/messages") ? anthropic : url.endsWith("/responses") ? responses : chat).body())
  })
}

/** A provider that sends the first word of a streamed reply, or nothing of a plain one, and then stalls. */
export const stallingProvider = async () => {
  const server = createServer().listen(0, "127.0.0.1")
  onTestFinished(() => server.close().closeAllConnections())
  await once(server, "listening")
  const asked = once(server, "request").then(([, response]) => response as ServerResponse)
  const closed = asked.then((response) => once(response, "close"))
  const begin = async (word = "First") =>
    (await asked)
      .writeHead(200, { "content-type": "text/event-stream" })
      .write(sseText([...anthropic.opening, anthropic.delta(word)]))
  const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return { options: { model: CLAUDE, baseUrl, apiKey: KEY }, asked, begin, closed }
}
