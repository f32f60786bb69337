import * as HttpClient from "@effect/platform/HttpClient"
import { RequestError, ResponseError } from "@effect/platform/HttpClientError"
import type { HttpClientRequest } from "@effect/platform/HttpClientRequest"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import { Effect, Layer, Stream } from "effect"
import { Anthropic, type ModelAdapter, type ModelError, OpenAiChat, OpenAiResponses } from "../../src/index.js"

export const KEY = "sk-dummy-4f9a1c7e2b8d"

/** What the scripted client answers. A body that fails stands for a connection that breaks. */
export type Scripted =
  | {
      readonly status: number
      readonly headers: Record<string, string>
      readonly body: Stream.Stream<string | Uint8Array, unknown>
    }
  | { readonly noReply: Effect.Effect<never, unknown> }

/** A reply, or a function that picks one for the request. */
export type Step = Scripted | ((sent: Sent) => Scripted)

export interface Sent {
  readonly method: string
  readonly url: string
  readonly headers: Record<string, string>
  readonly raw: string
  // oxlint-disable-next-line typescript/no-explicit-any -- tests reach into bodies of every shape
  readonly body: any
}

const spell = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value))

/** A reply with any status. A string is sent as it is, anything else as JSON. */
export const status = (code: number, body: unknown = "", headers: Record<string, string> = {}): Scripted => ({
  status: code,
  headers: { "content-type": "application/json", ...headers },
  body: Stream.make(spell(body))
})

export const json = (body: unknown, headers?: Record<string, string>) => status(200, body, headers)

/** The text of some events. A string is a `data:` payload as it is. */
export const sseText = (frames: ReadonlyArray<unknown>) => frames.map((frame) => `data: ${spell(frame)}\n\n`).join("")

/** An event stream whose network chunks are the elements of `body`. It may sleep, stall or fail. */
export const sseBody = (body: Stream.Stream<string | Uint8Array, unknown>): Scripted => ({
  status: 200,
  headers: { "content-type": "text/event-stream" },
  body
})

/** `text` as network chunks of `size` bytes. */
export const inChunks = (text: string, size: number) => {
  const bytes = Buffer.from(text)
  const starts = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => at * size)
  return Stream.fromIterable(starts.map((start) => bytes.subarray(start, start + size))).pipe(Stream.rechunk(1))
}

/** An event stream with one frame to a chunk, or in chunks of `chunkBytes`. `then` follows the last frame. */
export const sse = (
  frames: ReadonlyArray<unknown>,
  { chunkBytes, then = Stream.empty }: { chunkBytes?: number; then?: Stream.Stream<string, unknown> } = {}
) => {
  const chunks: Stream.Stream<string | Uint8Array> =
    chunkBytes === undefined
      ? Stream.fromIterable(frames.map((frame) => sseText([frame]))).pipe(Stream.rechunk(1))
      : inChunks(sseText(frames), chunkBytes)
  return sseBody(Stream.concat(chunks, then))
}

/** Sends `frames` and then nothing more, for ever. */
export const stalls = (frames: ReadonlyArray<unknown> = []) => sse(frames, { then: Stream.never })

/** Not even the headers come. */
export const silence: Scripted = { noReply: Effect.never }

export const transportFailure = (cause: unknown = new Error("socket hang up")): Scripted => ({
  noReply: Effect.fail(cause)
})

const play = (request: HttpClientRequest, reply: Scripted) => {
  if ("noReply" in reply) {
    return Effect.mapError(reply.noReply, (cause) => new RequestError({ request, reason: "Transport", cause }))
  }
  const response = HttpClientResponse.fromWeb(
    request,
    new Response(null, { status: reply.status, headers: reply.headers })
  )
  // An Effect stream in place of a web one, so that TestClock decides when each chunk comes.
  const stream = Stream.mapBoth(reply.body, {
    onSuccess: (chunk) => (typeof chunk === "string" ? Buffer.from(chunk) : chunk),
    onFailure: (cause) => new ResponseError({ request, response, reason: "Decode", cause })
  })
  return Effect.succeed<HttpClientResponse.HttpClientResponse>(Object.create(response, { stream: { value: stream } }))
}

/** An `HttpClient` that records each request in `sent` and plays `script` in order. The last step repeats. */
export const scriptedClient = (...script: [Step, ...Array<Step>]) => {
  const sent: Array<Sent> = []
  const client = HttpClient.make((request, url) =>
    Effect.suspend(() => {
      const raw = request.body._tag === "Uint8Array" ? Buffer.from(request.body.body).toString() : "null"
      const one = { method: request.method, url: url.href, headers: { ...request.headers }, raw, body: JSON.parse(raw) }
      const step = script[Math.min(sent.length, script.length - 1)]!
      sent.push(one)
      return play(request, typeof step === "function" ? step(one) : step)
    })
  )
  return { sent, client, layer: Layer.succeed(HttpClient.HttpClient, client) }
}

/** The options of any of the three layers. */
export type Options = Partial<Anthropic.Options>

export interface ProtocolKit {
  readonly name: "anthropic" | "openai-chat" | "openai-responses"
  /** The real layer, with a dummy key and a model that the catalog knows. */
  readonly layer: (
    options?: Options
  ) => Layer.Layer<ModelAdapter.ModelAdapter, ModelError.SetupError, HttpClient.HttpClient>
  /** A whole reply that says `text`, with 10 input and 5 output tokens. */
  readonly body: (text?: string) => Record<string, unknown>
  /** The same reply as a stream: the frames before the text, one for each piece, and those after it. */
  readonly opening: ReadonlyArray<unknown>
  readonly delta: (text: string) => unknown
  readonly closing: (text: string) => ReadonlyArray<unknown>
}

const anthropicMessage = { id: "msg_1", type: "message", role: "assistant", model: "claude-sonnet-4-6" }

export const anthropic: ProtocolKit = {
  name: "anthropic",
  layer: (options) => Anthropic.layer({ model: "claude-sonnet-4-6", apiKey: KEY, ...options }),
  body: (text = "ok") => ({
    ...anthropicMessage,
    content: [{ type: "text", text }],
    stop_reason: "end_turn",
    usage: { input_tokens: 10, output_tokens: 5 }
  }),
  opening: [
    {
      type: "message_start",
      message: { ...anthropicMessage, content: [], usage: { input_tokens: 10, output_tokens: 1 } }
    },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } }
  ],
  delta: (text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } }),
  closing: () => [
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 5 } },
    { type: "message_stop" }
  ]
}

const completion = { id: "chatcmpl-1", model: "gpt-5.6-terra" }
const chatUsage = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 }

export const chat: ProtocolKit = {
  name: "openai-chat",
  layer: (options) => OpenAiChat.layer({ model: "gpt-5.6-terra", apiKey: KEY, ...options }),
  body: (text = "ok") => ({
    ...completion,
    choices: [{ index: 0, message: { role: "assistant", content: text }, finish_reason: "stop" }],
    usage: chatUsage
  }),
  opening: [{ ...completion, choices: [{ index: 0, delta: { role: "assistant", content: "" } }] }],
  delta: (content) => ({ ...completion, choices: [{ index: 0, delta: { content } }] }),
  closing: () => [
    { ...completion, choices: [{ index: 0, delta: {}, finish_reason: "stop" }] },
    { ...completion, choices: [], usage: chatUsage },
    "[DONE]"
  ]
}

const messageItem = (text: string) => ({
  type: "message",
  id: "msg_1",
  role: "assistant",
  content: [{ type: "output_text", text }]
})

export const responses: ProtocolKit = {
  name: "openai-responses",
  layer: (options) => OpenAiResponses.layer({ model: "gpt-5.6-terra", apiKey: KEY, ...options }),
  body: (text = "ok") => ({
    id: "resp_1",
    model: "gpt-5.6-terra",
    status: "completed",
    output: [messageItem(text)],
    usage: { input_tokens: 10, output_tokens: 5, total_tokens: 15 }
  }),
  opening: [
    { type: "response.created", response: { id: "resp_1", status: "in_progress", output: [] } },
    { type: "response.output_item.added", output_index: 0, item: { ...messageItem(""), content: [] } }
  ],
  delta: (delta) => ({ type: "response.output_text.delta", output_index: 0, item_id: "msg_1", delta }),
  closing: (text) => [
    { type: "response.output_item.done", output_index: 0, item: messageItem(text) },
    { type: "response.completed", response: responses.body(text) }
  ]
}

export const protocols = [anthropic, chat, responses]

/** A whole stream whose text comes in `pieces`. */
export const textFrames = (protocol: ProtocolKit, ...pieces: Array<string>) => [
  ...protocol.opening,
  ...pieces.map(protocol.delta),
  ...protocol.closing(pieces.join(""))
]

/** Answers `text`, as a stream if the request asks for one. */
export const answers =
  (protocol: ProtocolKit, text = "ok") =>
  (sent: Sent) =>
    sent.body.stream === true ? sse(textFrames(protocol, text)) : json(protocol.body(text))

/** A real provider layer over a scripted client. With no script it answers "ok". */
export const scriptedModel = (protocol: ProtocolKit, options: Options = {}, ...script: Array<Step>) => {
  const [first = answers(protocol), ...rest] = script
  const http = scriptedClient(first, ...rest)
  return { sent: http.sent, layer: Layer.provide(protocol.layer(options), http.layer) }
}
