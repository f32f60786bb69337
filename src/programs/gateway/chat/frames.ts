import * as Effect from "effect/Effect"
import type { JsonObject } from "../../../schema/internal/json.js"
import { type Exchange, send } from "../http/exchange.js"
import { errorBody, type GatewayError } from "../refusal.js"
import type { Completion } from "./completion.js"
import type { Chat } from "./request.js"

type Source = Pick<Completion, "model" | "provider">

/** The fields that open a reply or a frame, as JSON text that more fields are to follow. */
const headOf = ({ record, now }: Exchange, object: string, { model, provider }: Source): string => {
  const head = { id: `chatcmpl-${record.requestId}`, object, created: Math.floor(now() / 1000), model, provider }
  return `${JSON.stringify(head).slice(0, -1)},`
}

export const sendPlain = (exchange: Exchange, completion: Completion): void => {
  const { message, finish_reason, native_finish_reason, usage, diagnostics } = completion
  const rest = {
    choices: [{ index: 0, message, finish_reason, native_finish_reason }],
    usage,
    system_fingerprint: null,
    diagnostics
  }
  send(
    exchange,
    200,
    "application/json",
    headOf(exchange, "chat.completion", completion) + JSON.stringify(rest).slice(1)
  )
}

const sendStreamHead = ({ response }: Exchange): void => {
  if (response.headersSent) return
  response.writeHead(200, {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-cache",
    "X-Accel-Buffering": "no"
  })
}

/** Most load balancers drop a connection that is silent for a minute, and Node's `fetch` one that is for five. */
const KEEP_ALIVE_MILLIS = 45_000

/**
 * Sends comments, which clients skip, while a model reasons in silence. The caller has been waiting since `arrival`,
 * perhaps for room for its body. It gives what stops them.
 */
export const keepAlive = (exchange: Exchange, arrival: number): (() => void) => {
  const comment = (): void => {
    clearInterval(timer)
    if (exchange.response.writableEnded) return
    timer = setInterval(comment, KEEP_ALIVE_MILLIS)
    sendStreamHead(exchange)
    exchange.response.write(": keep-alive\n\n")
  }
  let timer = setInterval(comment, Math.max(1, arrival + KEEP_ALIVE_MILLIS - exchange.now()))
  return () => clearInterval(timer)
}

/** A streamed reply. Making one sends the headers. */
export class Frames {
  /** All of a frame up to its choices, spelt once. */
  readonly #start: string
  #pending = ""

  constructor(
    private readonly exchange: Exchange,
    source: Source
  ) {
    this.#start = `data: ${headOf(exchange, "chat.completion.chunk", source)}`
    sendStreamHead(exchange)
    this.delta({ role: "assistant", content: "" })
  }

  #frame(fields: object): void {
    this.#pending += `${this.#start}${JSON.stringify(fields).slice(1)}\n\n`
  }

  #spelt(delta: string): void {
    this.#pending += `${this.#start}"choices":[{"index":0,"delta":${delta},"finish_reason":null}]}\n\n`
  }

  delta(delta: JsonObject): void {
    this.#spelt(JSON.stringify(delta))
  }

  text(content: string): void {
    this.#spelt(`{"content":${JSON.stringify(content)}}`)
  }

  /** Sends the frames so far as one write. If the reader is behind, it gives what to wait for. */
  flush(): Effect.Effect<void> | undefined {
    const { response, generation } = this.exchange
    const text = this.#pending
    this.#pending = ""
    if (text === "" || response.write(text)) return undefined
    return Effect.async<void>((resume) => {
      if (!response.writableNeedDrain) return resume(Effect.void)
      response.once("drain", () => resume(Effect.void))
    }).pipe(
      // A reader that has stopped for good would otherwise hold the provider's stream for ever.
      Effect.timeout(generation.millis.idle),
      Effect.catchAll(() => Effect.sync(() => void response.destroy()))
    )
  }

  finish({ finish_reason, native_finish_reason, usage, diagnostics }: Completion, { body }: Chat): void {
    const choices = [{ index: 0, delta: {}, finish_reason, native_finish_reason }]
    // OpenAI's clients meet a frame with no choice only if they have asked for usage.
    const isApart = this.exchange.dialect === "openrouter" || body.stream_options?.include_usage === true
    if (isApart) this.#frame({ choices })
    this.#frame({ choices: isApart ? [] : choices, usage, diagnostics })
    this.exchange.response.end(`${this.#pending}data: [DONE]\n\n`)
  }

  /** It ends without `[DONE]`, so that no client takes the reply for whole. */
  fail(refusal: GatewayError): void {
    const { response, dialect, record } = this.exchange
    record.brokeOff = true
    const error = errorBody(refusal, dialect)
    this.#frame({ choices: [{ index: 0, delta: {}, finish_reason: "error" }], error })
    response.end(this.#pending)
  }
}

/** A stored reply as a stream. */
export const sendAsStream = (exchange: Exchange, completion: Completion, chat: Chat): void => {
  const { content, reasoning, reasoning_details, tool_calls: calls, images } = completion.message
  const frames = new Frames(exchange, completion)
  if (reasoning ?? reasoning_details) frames.delta({ reasoning, reasoning_details })
  if (content) frames.text(content)
  if (calls) frames.delta({ tool_calls: calls.map((call, index) => ({ index, ...call })) })
  if (images) frames.delta({ images })
  frames.finish(completion, chat)
}
