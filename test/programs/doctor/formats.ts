// One conversation with Claude, as each kind of log would record it.
import { Chunk, Effect, Stream } from "effect"
import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { Readable } from "node:stream"
import { readLogs } from "../../../src/programs/doctor/logs/readLogs.js"
import { findSources } from "../../../src/programs/doctor/logs/sources.js"
import { scratchFile } from "../../support/files.js"
import { KEY } from "../../support/provider.js"
import { claude, MANUAL, minute, said } from "./logs.js"

export interface Turn {
  readonly turn: number
  readonly minutes: number
  readonly read: number
  readonly written: number
}

/** The third turn comes after the cache has expired. */
export const TURNS: ReadonlyArray<Turn> = [
  { turn: 1, minutes: 0, read: 0, written: 2000 },
  { turn: 2, minutes: 1, read: 2000, written: 20 },
  { turn: 3, minutes: 20, read: 0, written: 2040 }
]

export const MODEL = "claude-sonnet-5-6"
const [FRESH, OUTPUT] = [3, 50]

export const millisOf = ({ minutes }: Turn) => Date.parse(minute(minutes).at)
const inputOf = ({ read, written }: Turn) => FRESH + read + written
const usageOf = ({ read, written }: Turn) => ({
  input_tokens: FRESH,
  cache_read_input_tokens: read,
  cache_creation_input_tokens: written,
  output_tokens: OUTPUT
})
const rolesOf = ({ turn }: Turn) => said(turn).map((content, at) => ({ role: at % 2 ? "assistant" : "user", content }))

const replyOf = (turn: Turn) => ({
  id: `msg_${turn.turn}`,
  type: "message",
  role: "assistant",
  model: MODEL,
  content: [{ type: "text", text: "Done." }],
  stop_reason: "end_turn",
  usage: usageOf(turn)
})

export const requestLine = (turn: Turn) =>
  claude(said(turn.turn), {}, { ...minute(turn.minutes), usage: usageOf(turn) })

export const harEntry = (turn: Turn, request: object = {}, content: object = {}, status = 200) => ({
  startedDateTime: minute(turn.minutes).at,
  time: 900,
  request: {
    method: "POST",
    url: `https://api.anthropic.com/v1/messages?key=${KEY}`,
    headers: [{ name: "x-api-key", value: KEY }],
    postData: { mimeType: "application/json", text: JSON.stringify(requestLine(turn).body) },
    ...request
  },
  response: { status, content: { mimeType: "application/json", text: JSON.stringify(replyOf(turn)), ...content } }
})

export const har = (entries: ReadonlyArray<object>) => ({ log: { version: "1.2", creator: { name: "test" }, entries } })

const liteLlmFields = (turn: Turn) => ({
  call_type: "acompletion",
  status: "success",
  model: `anthropic/${MODEL}`,
  custom_llm_provider: "anthropic",
  prompt_tokens: inputOf(turn),
  completion_tokens: OUTPUT
})

export const liteLlmPayload = (turn: Turn) => ({
  ...liteLlmFields(turn),
  id: `chatcmpl-${turn.turn}`,
  trace_id: `trace-${turn.turn}`,
  startTime: millisOf(turn) / 1000,
  cache_hit: null,
  messages: [{ role: "system", content: MANUAL }, ...rolesOf(turn)],
  model_parameters: { max_tokens: 100 },
  response: { choices: [{ message: { content: "Done." } }] },
  metadata: {
    user_api_key_hash: KEY,
    user_api_key_alias: "search",
    usage_object: { prompt_tokens_details: { cached_tokens: turn.read }, cache_creation_input_tokens: turn.written }
  }
})

export const spendLog = (turn: Turn) => ({
  ...liteLlmFields(turn),
  request_id: `chatcmpl-${turn.turn}`,
  api_key: KEY,
  session_id: "session",
  startTime: minute(turn.minutes).at.replace("T", " ").replace("Z", ""),
  cache_hit: "False",
  messages: "{}",
  response: "{}",
  metadata: JSON.stringify({
    user_api_key_alias: "search",
    additional_usage_values: { cache_read_input_tokens: turn.read, cache_creation_input_tokens: turn.written }
  })
})

const anyValue = (value: unknown): object => {
  if (typeof value === "string") return { stringValue: value }
  if (typeof value === "number") return { intValue: String(value) }
  return Array.isArray(value)
    ? { arrayValue: { values: value.map(anyValue) } }
    : { kvlistValue: { values: pairs(value as object) } }
}

const pairs = (fields: object) =>
  Object.entries(fields).flatMap(([key, value]) => (value === undefined ? [] : [{ key, value: anyValue(value) }]))

export const spanWith = (spanId: string, startMillis: number, attributes: object) => ({
  traceId: "0af7651916cd43dd8448eb211c80319c",
  spanId,
  startTimeUnixNano: `${startMillis}000000`,
  attributes: pairs(attributes)
})

export const span = (turn: Turn, attributes: object = {}) =>
  spanWith(String(turn.turn).padStart(16, "0"), millisOf(turn), {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "anthropic",
    "gen_ai.request.model": MODEL,
    "gen_ai.conversation.id": "session",
    "gen_ai.usage.input_tokens": inputOf(turn),
    "gen_ai.usage.output_tokens": OUTPUT,
    "gen_ai.usage.cache_read.input_tokens": turn.read,
    "gen_ai.usage.cache_creation.input_tokens": turn.written,
    ...attributes
  })

export const captured = (turn: Turn, system = MANUAL) => ({
  "gen_ai.system_instructions": JSON.stringify([{ type: "text", content: system }]),
  "gen_ai.input.messages": rolesOf(turn).map(({ role, content }) => ({ role, parts: [{ type: "text", content }] }))
})

export const otlp = (...spans: ReadonlyArray<object>) => ({
  resourceSpans: [{ resource: { attributes: pairs({ "service.name": "shop" }) }, scopeSpans: [{ spans }] }]
})

/** A question, and a reply of two blocks that ends half a minute later. */
export const transcript = (turn: Turn, fields: object = {}) => {
  const common = { sessionId: "session", isSidechain: false, ...fields }
  const [asked, first, last] = ["asked", "first", "last"].map((name) => `${name}-${turn.turn}`)
  const reply = {
    ...common,
    type: "assistant",
    requestId: `req_${turn.turn}`,
    timestamp: new Date(millisOf(turn) + 30_000).toISOString()
  }
  const early = { ...replyOf(turn), stop_reason: null, usage: { ...usageOf(turn), output_tokens: 1 } }
  return [
    {
      ...common,
      type: "user",
      uuid: asked,
      parentUuid: turn.turn > 1 ? `last-${turn.turn - 1}` : null,
      timestamp: minute(turn.minutes).at
    },
    { ...reply, uuid: first, parentUuid: asked, message: early },
    { ...reply, uuid: last, parentUuid: first, message: replyOf(turn) }
  ]
}

/** The values of each kind of log. */
export const FORMATS: Readonly<Record<string, (turns: ReadonlyArray<Turn>) => ReadonlyArray<object>>> = {
  "request lines": (turns) => turns.map(requestLine),
  HAR: (turns) => [har(turns.map((turn) => harEntry(turn)))],
  "LiteLLM payloads": (turns) => turns.map(liteLlmPayload),
  "LiteLLM spend logs": (turns) => [{ data: turns.toReversed().map(spendLog), total: turns.length }],
  spans: (turns) => turns.map((turn) => otlp(span(turn))),
  "spans with messages": (turns) => [otlp(...turns.map((turn) => span(turn, captured(turn))))],
  "Claude Code": (turns) => [{ type: "summary", leafUuid: "last-0" }, ...turns.flatMap((turn) => transcript(turn))]
}

export const jsonLines = (values: ReadonlyArray<unknown>) =>
  values.map((value) => `${JSON.stringify(value)}\n`).join("")

/** A scratch folder with these files. */
export const folderWith = (files: Readonly<Record<string, string | Buffer>>) =>
  Effect.map(scratchFile("logs"), (folder) => {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true })
      writeFileSync(join(folder, name), content)
    }
    return folder
  })

export const fileWith = (content: string | Buffer) =>
  Effect.map(folderWith({ log: content }), (folder) => join(folder, "log"))

/** What the analyzer is given. */
export const itemsIn = (...paths: ReadonlyArray<string>) =>
  findSources(paths, () => Readable.from([])).pipe(
    Effect.flatMap((sources) => Stream.runCollect(readLogs(paths, sources))),
    Effect.map(Chunk.separate),
    Effect.map(([skips, entries]) => ({ skips: [...skips], entries: [...entries] }))
  )

export const itemsOf = (...values: ReadonlyArray<unknown>) => Effect.flatMap(fileWith(jsonLines(values)), itemsIn)
