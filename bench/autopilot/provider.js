// Claude's cache for prompts whose blocks only state their size: "ID TOKENS", where TOKENS counts from the start.
// It shares no code with heddle's own cache model.
import { HttpClient, HttpClientResponse } from "@effect/platform"
import { Clock, Effect, Stream } from "effect"

const MILLIS = { "5m": 300_000, "1h": 3_600_000 }
const MIN_TOKENS = 512
const LOOK_BACK = 20

/**
 * With `atPointsOnly`, an entry can be read only up to a point that a request had there, as at Anthropic. Without it,
 * all that a prompt shares with a cached one is read. An entry that gets a longer lifetime is written again.
 */
export const makeProvider = ({ atPointsOnly, replyTo }) => {
  const entries = new Map()
  const serve = (body, now) => {
    const blocks = body.messages
      .filter(({ role }) => role === "user")
      .flatMap(({ content }) => content)
      .map(({ text, cache_control: mark }) => ({ text, tokens: Number(text.split(" ")[1]), ttl: mark?.ttl }))
    const points = blocks.flatMap(({ ttl, tokens }, at) => (ttl && tokens >= MIN_TOKENS ? at : []))
    const last = blocks[points.at(-1)]
    const hit = blocks.findLastIndex(({ text }, at) => {
      const entry = entries.get(text)
      // Each block follows a reply, which is a block too.
      const isReached = points.some((point) => at <= point && (!atPointsOnly || 2 * (point - at) < LOOK_BACK))
      return isReached && entry?.until > now && MILLIS[entry.ttl] >= MILLIS[last.ttl]
    })
    const read = blocks[hit]?.tokens ?? 0
    const written = { "5m": 0, "1h": 0 }
    let cached = read
    for (const { ttl, tokens } of points.filter((at) => at > hit).map((at) => blocks[at])) {
      written[ttl] += tokens - cached
      cached = tokens
    }
    blocks.forEach(({ text }, at) => {
      const point = points.find((point) => point >= at)
      if (point === undefined || (atPointsOnly && point !== at && at !== hit)) return
      const ttl = at <= hit && entries.get(text)?.until > now ? entries.get(text).ttl : blocks[point].ttl
      entries.set(text, { ttl, until: now + MILLIS[ttl] })
    })
    return {
      input_tokens: blocks.at(-1).tokens - cached,
      cache_read_input_tokens: read,
      cache_creation_input_tokens: cached - read,
      cache_creation: { ephemeral_5m_input_tokens: written["5m"], ephemeral_1h_input_tokens: written["1h"] },
      output_tokens: 0
    }
  }
  return HttpClient.make((request) =>
    Effect.map(Clock.currentTimeMillis, (now) => {
      const body = JSON.parse(Buffer.from(request.body.body))
      const reply = { type: "message", id: "msg", model: body.model, ...replyTo(body), usage: serve(body, now) }
      // Not a web Response, which takes longer to read than the rest of a call.
      const bytes = Buffer.from(JSON.stringify(reply))
      const response = HttpClientResponse.fromWeb(request, new Response(null, { headers: JSON_TYPE }))
      return Object.create(response, { stream: { value: Stream.succeed(bytes) } })
    })
  )
}

const JSON_TYPE = { "content-type": "application/json" }
