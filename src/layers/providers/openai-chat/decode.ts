import { isList, isObject, type Json, type JsonObject, parseJson } from "../../../schema/internal/json.js"
import { isPresent, objectOf, objectsOf, pickPresent, textOf } from "../../../schema/internal/wire.js"
import { readUsage } from "../shared/openai/usage.js"
import type { Decoder } from "../shared/protocol.js"
import { CUT_OFF, type Draft } from "../shared/reply/draft.js"
import type { Reply } from "../shared/reply/reply.js"
import { finishReasonOf } from "../shared/reply/stopReasons.js"
import { makeReasoningReader } from "./reasoning.js"
import { makeCallReader } from "./toolCalls.js"

/** OpenRouter's, vLLM's and DeepSeek's words for a reply that the server could not finish. */
const FAILURES = new Set<string | undefined>(["error", "abort", "insufficient_system_resource"])

/** OpenRouter says `stop` or `error` where it has no word for the maker's reason, which it then gives beside its own. */
const stopReasonOf = (choice: JsonObject): string | undefined => {
  const own = textOf(choice.finish_reason)
  const native = own === "stop" || own === "error" ? textOf(choice.native_finish_reason) : undefined
  return native === undefined || ["stop", "toolCalls", "unknown"].includes(finishReasonOf(native)) ? own : native
}

export const decoder = (reply: Reply): Decoder => {
  const reasoning = makeReasoningReader(reply)
  const readCall = makeCallReader(reply)
  const annotations: Array<Json> = []
  let text: Draft | undefined
  let refused = false
  let sawChoice = false

  const say = (piece: string | undefined): void => {
    if (piece === undefined) return
    reasoning.pause()
    reply.append((text ??= reply.open("text")), piece)
  }

  const readBlock = (block: JsonObject): void => {
    const url = textOf(objectOf(block.image_url).url)
    refused ||= block.type === "refusal"
    if (block.type === "text" || block.type === "refusal") return say(textOf(block[block.type]))
    if (block.type === "thinking") return
    const draft = reply.open(url === undefined ? "opaque" : "file")
    if (url === undefined) Object.assign(draft, { name: textOf(block.type) ?? "unknown", providerData: { block } })
    else Object.assign(draft, { text: url, name: /^data:([^;,]+)/.exec(url)?.[1] ?? "image/png" })
    reply.end(draft)
  }

  const readMessage = (message: JsonObject, whole: boolean): void => {
    const { content, tool_calls: calls } = message
    reasoning.read(message, whole)
    if (isList(content)) objectsOf(content).forEach(readBlock)
    else if (typeof content === "string") say(textOf(content))
    else if (isPresent(content)) return reply.garbled("content that is neither text nor a list")
    refused ||= textOf(message.refusal) !== undefined
    say(textOf(message.refusal))
    if (isList(message.images)) objectsOf(message.images).forEach(readBlock)
    if (isList(message.annotations)) for (const annotation of message.annotations) annotations.push(annotation)
    if (isList(calls) && calls.length > 0) {
      reasoning.pause()
      for (const call of calls) readCall(objectOf(call), whole)
    } else if (isObject(message.function_call)) readCall({ function: message.function_call }, whole)
  }

  const read = (chunk: JsonObject, whole: boolean): void => {
    reply.id ??= textOf(chunk.id)
    reply.modelName ??= textOf(chunk.model)
    if (isPresent(chunk.citations)) reply.extras = pickPresent(chunk, ["citations", "search_results"])
    // Further choices come only when `n` is set through `extraBody`.
    const choice = isList(chunk.choices) ? chunk.choices.find((one) => (objectOf(one).index ?? 0) === 0) : undefined
    const usage = chunk.usage ?? objectOf(choice).usage ?? objectOf(chunk.x_groq).usage
    if (isPresent(usage)) reply.metering = readUsage(usage, "prompt", "completion") ?? reply.metering
    const finishReason = stopReasonOf(objectOf(choice))
    // An error beside a malformed call only says the same, and the model can be asked again.
    const isMalformed = finishReason !== undefined && finishReasonOf(finishReason) === "malformed"
    if (!isMalformed && (chunk.error || chunk.object === "error")) return reply.failed(chunk)
    if (!isObject(choice)) return
    if (!isMalformed && (choice.error || FAILURES.has(finishReason))) {
      return reply.failed({ error: choice.error ?? { message: `The provider gave up the reply: ${finishReason}.` } })
    }
    const message = whole ? choice.message : choice.delta
    sawChoice ||= isObject(message) || !whole
    readMessage(objectOf(message), whole)
    if (finishReason === undefined) return
    reply.stop(finishReason)
    reply.progress = "whole"
  }

  const close = (): void => {
    if (sawChoice) reply.progress = "closed"
    else reply.garbled("no message")
  }

  return {
    body: (body) => {
      read(body, true)
      close()
    },
    frame: (chunk) => read(chunk, false),
    done: close,
    finish: () => {
      // Encrypted reasoning is about to become the last part, though it was not the one that was cut.
      const last = reply.drafts.at(-1)
      if (reply.cutOff && last?.kind === "toolCall" && parseJson(last.text) === undefined)
        last.invalidReason ??= CUT_OFF
      reasoning.finish()
      if (refused) reply.finishReason = "contentFilter"
      if (text !== undefined && annotations.length > 0) text.providerData = { annotations }
    }
  }
}
