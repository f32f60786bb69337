// One reply in the words of each of the five protocols, plain and streamed.
import assert from "node:assert/strict"
import { Chunk, Effect, Layer, Stream } from "effect"
import { ModelAdapter, type ModelResponse } from "../../../../../src/index.js"
import { bedrock, bedrockBody, bedrockDelta, bedrockEnd, geminiChunk, gemini } from "../../../../support/clouds.js"
import { checkedResponse } from "../../../../support/outcomes.js"
import { json, type Scripted, scriptedClient, sse } from "../../../../support/provider.js"
import { layerOf, type Model } from "../../../../support/sending.js"

/** Text, or the arguments of a call to `tide`, in the pieces that a stream sends. */
export type Block = { readonly text: ReadonlyArray<string> } | { readonly args: ReadonlyArray<string> }

export interface Wire {
  readonly name: string
  readonly model: Model
  /** Its words for a reply that is finished, and for one that ran out of tokens. */
  readonly reasons: readonly [stop: string, length: string]
  readonly plain: (blocks: ReadonlyArray<Block>, reason: string) => Scripted
  readonly stream: (blocks: ReadonlyArray<Block>, reason: string) => Scripted
}

const piecesOf = (block: Block) => ("text" in block ? block.text : block.args)
const whole = (block: Block) => piecesOf(block).join("")
const vllm = (protocol: "openai-chat" | "openai-responses" | "anthropic") => ({ id: "vllm/Qwen/Qwen3-32B", protocol })

const chatCall = (at: number, args: string) => ({ id: `c${at}`, function: { name: "tide", arguments: args } })

export const chatWire: Wire = {
  name: "openai-chat",
  model: vllm("openai-chat"),
  reasons: ["stop", "length"],
  plain: (blocks, finish_reason) => {
    const content = blocks.map((block) => ("text" in block ? whole(block) : "")).join("")
    const tool_calls = blocks.flatMap((block, at) => ("args" in block ? [chatCall(at, whole(block))] : []))
    return json({ choices: [{ message: { content, tool_calls }, finish_reason }] })
  },
  stream: (blocks, finish_reason) => {
    const deltas = blocks.flatMap((block, index): ReadonlyArray<object> =>
      "text" in block
        ? block.text.map((content) => ({ content }))
        : block.args.map((args, at) => ({
            tool_calls: [{ index, ...(at === 0 ? chatCall(index, args) : { function: { arguments: args } }) }]
          }))
    )
    return sse([...deltas.map((delta) => ({ choices: [{ delta }] })), { choices: [{ finish_reason }] }, "[DONE]"])
  }
}

const item = (block: Block, at: number, text = whole(block)) =>
  "text" in block
    ? { type: "message", id: `msg_${at}`, content: [{ type: "output_text", text }] }
    : { type: "function_call", id: `fc_${at}`, call_id: `c${at}`, name: "tide", arguments: text }

const response = (blocks: ReadonlyArray<Block>, reason: string) => ({
  output: blocks.map((block, at) => item(block, at)),
  ...(/^(completed|cancelled|incomplete)$/.test(reason)
    ? { status: reason }
    : { status: "incomplete", incomplete_details: { reason } })
})

export const responsesWire: Wire = {
  name: "openai-responses",
  model: vllm("openai-responses"),
  reasons: ["completed", "max_output_tokens"],
  plain: (blocks, reason) => json(response(blocks, reason)),
  stream: (blocks, reason) =>
    sse([
      ...blocks.flatMap((block, output_index) => [
        { type: "response.output_item.added", output_index, item: item(block, output_index, "") },
        ...piecesOf(block).map((delta) => ({
          type: `response.${"text" in block ? "output_text" : "function_call_arguments"}.delta`,
          output_index,
          delta
        })),
        { type: "response.output_item.done", output_index, item: item(block, output_index) }
      ]),
      { type: "response.completed", response: response(blocks, reason) }
    ])
}

const toolUse = (at: number, input: unknown) => ({ type: "tool_use", id: `c${at}`, name: "tide", input })

export const anthropicWire: Wire = {
  name: "anthropic",
  model: vllm("anthropic"),
  reasons: ["end_turn", "max_tokens"],
  plain: (blocks, stop_reason) =>
    json({
      content: blocks.map((block, at) =>
        "text" in block ? { type: "text", text: whole(block) } : toolUse(at, JSON.parse(whole(block)))
      ),
      stop_reason
    }),
  stream: (blocks, stop_reason) =>
    sse([
      { type: "message_start", message: { content: [] } },
      ...blocks.flatMap((block, index) => [
        {
          type: "content_block_start",
          index,
          content_block: "text" in block ? { type: "text", text: "" } : toolUse(index, {})
        },
        ...piecesOf(block).map((text) => ({
          type: "content_block_delta",
          index,
          delta: "text" in block ? { type: "text_delta", text } : { type: "input_json_delta", partial_json: text }
        })),
        { type: "content_block_stop", index }
      ]),
      { type: "message_delta", delta: { stop_reason } },
      { type: "message_stop" }
    ])
}

const converseCall = (at: number) => ({ toolUseId: `c${at}`, name: "tide" })

export const bedrockWire: Wire = {
  name: "bedrock",
  model: { id: "bedrock/qwen.qwen3-32b-v1:0", baseUrl: "http://127.0.0.1:1" },
  reasons: ["end_turn", "max_tokens"],
  plain: (blocks, reason) => {
    const content = blocks.map((block, at) =>
      "text" in block ? { text: whole(block) } : { toolUse: { ...converseCall(at), input: JSON.parse(whole(block)) } }
    )
    return json(bedrockBody(content, reason))
  },
  stream: (blocks, reason) =>
    bedrock.stream([
      ...blocks.flatMap((block, contentBlockIndex) => [
        ...("text" in block
          ? block.text.map((text) => bedrockDelta(contentBlockIndex, { text }))
          : [
              { contentBlockStart: { contentBlockIndex, start: { toolUse: converseCall(contentBlockIndex) } } },
              ...block.args.map((input) => bedrockDelta(contentBlockIndex, { toolUse: { input } }))
            ]),
        { contentBlockStop: { contentBlockIndex } }
      ]),
      ...bedrockEnd(reason)
    ])
}

const geminiPart = (block: Block, at: number) =>
  "text" in block
    ? { text: whole(block) }
    : { functionCall: { id: `c${at}`, name: "tide", args: JSON.parse(whole(block)) } }

export const geminiWire: Wire = {
  name: "gemini",
  model: "google/gemma-4-31b-it",
  reasons: ["STOP", "MAX_TOKENS"],
  plain: (blocks, reason) => json(geminiChunk(blocks.map(geminiPart), reason)),
  stream: (blocks, reason) =>
    gemini.stream([
      ...blocks.flatMap((block, at) =>
        "text" in block ? block.text.map(gemini.delta) : [geminiChunk([geminiPart(block, at)])]
      ),
      geminiChunk([], reason)
    ])
}

export const wires = [chatWire, responsesWire, anthropicWire, bedrockWire, geminiWire]

export const answeredBy = (model: Model, reply: Scripted) =>
  Effect.provide(Layer.provide(layerOf(model), scriptedClient(reply).layer))

export const eventsOf = (model: Model, reply: Scripted) =>
  Stream.runCollect(ModelAdapter.stream("Hi")).pipe(Effect.map(Chunk.toReadonlyArray), answeredBy(model, reply))

/** The response that the plain reply and the stream must both give. */
export const bothWays = (
  { model, plain, stream, reasons }: Wire,
  blocks: ReadonlyArray<Block>,
  reason: string = reasons[0]
): Effect.Effect<ModelResponse.ModelResponse, unknown> =>
  Effect.gen(function* () {
    const response = yield* ModelAdapter.request("Hi").pipe(answeredBy(model, plain(blocks, reason)))
    assert.deepEqual(checkedResponse(yield* eventsOf(model, stream(blocks, reason))), response)
    return response
  })
