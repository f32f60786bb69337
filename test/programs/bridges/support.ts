import type { ClientOptions } from "../../../src/programs/promise/options.js"
import { anthropic, KEY, responses, sseText } from "../../support/provider.js"
import { type Answer, open, scriptedFetch, stallingProvider } from "../promise/harness.js"

export const CLAUDE = "anthropic/claude-sonnet-4-6"
export const GPT = "openai/gpt-5.6-terra"

/** Nothing listens here: every request goes to an injected `fetch`. */
export const BASE = "http://127.0.0.1:9/v1"

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

export { type Answer, scriptedFetch }

type Block = Record<string, unknown>

export const events = (frames: ReadonlyArray<unknown>) =>
  new Response(sseText(frames), { headers: { "content-type": "text/event-stream" } })

export const failure =
  (status: number, type: string, headers: Record<string, string> = {}): Answer =>
  () =>
    Response.json({ type: "error", error: { type, message: "No." } }, { status, headers })

const blockFrames = (block: Block, index: number) => {
  const { text, thinking, signature, input, citations = [] } = block
  const [start, ...deltas] =
    block.type === "text"
      ? [
          { type: "text", text: "" },
          ...(citations as Array<Block>).map((citation) => ({ type: "citations_delta", citation })),
          ...String(text)
            .split(/(?<= )/)
            .map((text) => ({ type: "text_delta", text }))
        ]
      : block.type === "thinking"
        ? [
            { type: "thinking", thinking: "" },
            { type: "thinking_delta", thinking },
            { type: "signature_delta", signature }
          ]
        : input === undefined
          ? [block]
          : [
              { ...block, input: {} },
              { type: "input_json_delta", partial_json: typeof input === "string" ? input : JSON.stringify(input) }
            ]
  return [
    { type: "content_block_start", index, content_block: start },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index }
  ]
}

const usage = { input_tokens: 10, cache_read_input_tokens: 100, cache_creation_input_tokens: 20, output_tokens: 5 }

/** Claude's reply of these blocks, streamed if that is asked for. */
export const claude =
  (content: ReadonlyArray<Block>, stop?: string): Answer =>
  ({ body }) => {
    const stop_reason = stop ?? (content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn")
    const message = { ...anthropic.body(), content, stop_reason, usage }
    if (!body.stream) return Response.json(message)
    return events([
      { type: "message_start", message: { ...message, content: [], stop_reason: null } },
      ...content.flatMap(blockFrames),
      { type: "message_delta", delta: { stop_reason }, usage },
      { type: "message_stop" }
    ])
  }

export const says = (text: string) => claude([{ type: "text", text }])

/** GPT's reply of these items. */
export const gpt =
  (output: ReadonlyArray<Block>): Answer =>
  ({ body }) => {
    const response = { ...responses.body(), created_at: 1, output }
    if (!body.stream) return Response.json(response)
    return events([
      responses.opening[0],
      ...output.flatMap((item, output_index) => [
        { type: "response.output_item.added", output_index, item },
        { type: "response.output_item.done", output_index, item }
      ]),
      { type: "response.completed", response }
    ])
  }

export const gptText = (text: string) => ({
  type: "message",
  id: "msg_1",
  role: "assistant",
  content: [{ type: "output_text", text, annotations: [] }]
})

/** Gemini's reply, one part to a frame. */
export const gemini =
  (parts: ReadonlyArray<Block>): Answer =>
  ({ url }) => {
    const frame = (parts: ReadonlyArray<Block>, finishReason?: string) => ({
      responseId: "r1",
      candidates: [{ content: { role: "model", parts }, finishReason }],
      usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 5 }
    })
    if (!url.includes("streamGenerateContent")) return Response.json(frame(parts, "STOP"))
    return events(parts.map((part, at) => frame([part], at === parts.length - 1 ? "STOP" : undefined)))
  }

/** A turn whose order and signatures Claude checks. */
export const signedTurn = [
  { type: "thinking", thinking: "Look it up.", signature: "c2lnbmVk" },
  { type: "redacted_thinking", data: "aGlkZGVu" },
  { type: "tool_use", id: "toolu_01AAAAAAAAAAAAAAAAAAAAAA", name: "tide", input: { port: "Brest" } },
  { type: "thinking", thinking: "", signature: "YWdhaW4=" },
  { type: "text", text: "One moment." }
]

/** A client that is closed with the test. */
export const clientOf = (options: ClientOptions) =>
  open({ apiKey: KEY, baseUrl: BASE, maxRetries: 0, cache: { auto: false }, ...options })

export const scripted = (options: string | ClientOptions, ...script: ReadonlyArray<Answer>) => {
  const { sent, fetch } = scriptedFetch(...script)
  return { sent, client: clientOf({ fetch, ...(typeof options === "string" ? { model: options } : options) }) }
}

/** A loopback server that streams one word of Claude's and stalls. It never answers a plain call. */
export const stallingServer = async () => {
  const { options, asked, begin, closed } = await stallingProvider()
  void asked.then(({ req }) => req.headers.accept?.includes("event-stream") && begin("Hello"))
  return { baseUrl: `${options.baseUrl}/v1`, asked, hungUp: closed }
}
