import { readDataUrl } from "../../../schema/internal/dataUrl.js"
import { isList, isObject, type Json, type JsonObject, parseJson } from "../../../schema/internal/json.js"
import { isPresent, listOf, objectOf, objectsOf, pickPresent, textOf } from "../../../schema/internal/wire.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import { readAnnotation } from "../shared/openai/citations.js"
import { readUsage } from "../shared/openai/usage.js"
import type { Decoder } from "../shared/protocol.js"
import { CUT_OFF, type Draft, isPlaceholder } from "../shared/reply/draft.js"
import type { Reply } from "../shared/reply/reply.js"
import { finishReasonOf } from "../shared/reply/stopReasons.js"
import { type Terms, tierOf } from "../shared/terms.js"
import { numberedCitations } from "./citations.js"

const detailsText = (details: ReadonlyArray<JsonObject>): string =>
  details.map(({ text, summary }) => textOf(text) ?? textOf(summary) ?? "").join("")

const contentThinking = (delta: JsonObject): string =>
  objectsOf(delta.content)
    .filter(({ type }) => type === "thinking")
    .map(({ thinking }) => textOf(thinking) ?? detailsText(objectsOf(thinking)))
    .join("")

/** Streamed details come in fragments, and the provider wants each back whole, with its signature. */
const continuesDetail = (last: JsonObject, next: JsonObject): boolean =>
  last.type === next.type &&
  last.index === next.index &&
  next.type !== "reasoning.encrypted" &&
  textOf(last.signature) === undefined

const joinDetails = (last: JsonObject, next: JsonObject): JsonObject => {
  const field = next.type === "reasoning.summary" ? "summary" : "text"
  const stated = Object.fromEntries(Object.entries(next).filter(([, value]) => isPresent(value) && value !== ""))
  return { ...last, ...stated, [field]: (textOf(last[field]) ?? "") + (textOf(next[field]) ?? "") }
}

/** Vendors put reasoning in one of four places, and some in two at once. */
const makeReasoningReader = (reply: Reply) => {
  const details: Array<JsonObject> = []
  let first: Draft | undefined
  let current: Draft | undefined

  const appendThinking = (field: string, text: string | undefined): boolean => {
    if (!text) return false
    if (current === undefined) {
      current = reply.open("thinking")
      current.providerData = { field }
      first ??= current
    }
    reply.append(current, text)
    return true
  }

  return {
    read: (delta: JsonObject, whole: boolean): void => {
      const fragments = objectsOf(delta.reasoning_details)
      for (const fragment of fragments) {
        const last = details.at(-1)
        if (!whole && last !== undefined && continuesDetail(last, fragment))
          details[details.length - 1] = joinDetails(last, fragment)
        else details.push(fragment)
      }
      if (appendThinking("reasoning_content", textOf(delta.reasoning_content))) return
      if (appendThinking("reasoning", textOf(delta.reasoning))) return
      if (fragments.length > 0 && appendThinking("reasoning_details", detailsText(fragments))) return
      if (typeof delta.content === "object") appendThinking("content", contentThinking(delta))
    },
    /** Something else has begun. Later reasoning is a new part. */
    pause: () => {
      if (current !== undefined) reply.end(current)
      current = undefined
    },
    finish: () => {
      if (details.length === 0) return
      // Encrypted reasoning may come before or after the text. Putting it last makes a stream equal a plain reply.
      const holder = first ?? Object.assign(reply.open("opaque"), { name: REDACTED_THINKING })
      holder.providerData = { ...holder.providerData, reasoning_details: details }
    }
  }
}

interface OpenCall {
  readonly draft: Draft
  readonly id: string | undefined
  wireName: string | undefined
}

const hasWholeArguments = ({ draft }: OpenCall): boolean =>
  draft.text.trimEnd().endsWith("}") && parseJson(draft.text) !== undefined

/** A server that repeats the name on every delta must not be taken to start a call each time. */
const startsOver = (call: OpenCall, id: string | undefined, fragment: Json | undefined): boolean => {
  const opens = typeof fragment === "string" ? /^\s*\{/.test(fragment) : isPresent(fragment)
  const announces = id === undefined && call.id === undefined && !fragment
  const given = typeof fragment === "string" ? fragment : JSON.stringify(fragment ?? "")
  if (opens && isPlaceholder(call.draft.text) && !isPlaceholder(given)) return false
  return (opens || announces) && hasWholeArguments(call)
}

/**
 * Sorts tool call deltas into calls. Compatible servers leave out `index`, give every call the same one, or send an
 * empty `id`, so no one field can be trusted alone. A `whole` entry is a call of its own.
 */
const makeCallReader = (reply: Reply): ((delta: JsonObject, whole: boolean) => void) => {
  const byIndex = new Map<Json | undefined, OpenCall>()
  const byId = new Map<string, OpenCall>()
  let latest: OpenCall | undefined

  const findContinued = (
    delta: JsonObject,
    id: string | undefined,
    name: string | undefined,
    fragment: Json | undefined
  ): OpenCall | undefined => {
    const atIndex = isPresent(delta.index) ? byIndex.get(delta.index) : latest
    // A known id picks among calls that share an index. Under a new index it is a server that repeats its ids.
    const call = atIndex === undefined || id === undefined || atIndex.id === id ? atIndex : (byId.get(id) ?? atIndex)
    if (name === undefined) return call ?? (id === undefined ? latest : byId.get(id))
    if (call?.wireName === undefined) return call
    if (id !== undefined && id !== call.id) return undefined
    return name !== call.wireName || startsOver(call, id, fragment) ? undefined : call
  }

  return (delta, whole) => {
    const { name: givenName, arguments: fragment } = objectOf(delta.function)
    const id = textOf(delta.id)
    const name = textOf(givenName)
    if (id === undefined && name === undefined && !fragment) return

    let call = whole ? undefined : findContinued(delta, id, name, fragment)
    if (call === undefined) {
      call = { draft: reply.open("toolCall"), id, wireName: name }
      byIndex.set(delta.index, call)
      if (id !== undefined) byId.set(id, call)
    }
    latest = call
    call.wireName ??= name
    reply.identifyCall(call.draft, id, name)
    // Gemini's Chat endpoint signs its calls here.
    if (isObject(delta.extra_content)) call.draft.providerData = pickPresent(delta, ["extra_content"])
    if (typeof fragment === "string") reply.append(call.draft, fragment)
    else if (isPresent(fragment)) reply.appendJson(call.draft, fragment)
  }
}

/** OpenRouter's, vLLM's and DeepSeek's finish reasons for a reply that the server could not finish. */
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
  const logprobs: Array<Json> = []
  let text: Draft | undefined
  let tier: Json | undefined
  let refused = false
  let sawChoice = false
  const shown = (): Terms => ({ serviceTier: tierOf(tier, reply.asked.serviceTier) })
  reply.shown = shown

  const appendText = (piece: string | undefined): void => {
    if (piece === undefined) return
    reasoning.pause()
    reply.append((text ??= reply.open("text")), piece)
  }

  const readBlock = (block: JsonObject): void => {
    const url = textOf(objectOf(block.image_url).url)
    refused ||= block.type === "refusal"
    if (block.type === "text" || block.type === "refusal") return appendText(textOf(block[block.type]))
    if (block.type === "thinking") return
    const draft = reply.open(url === undefined ? "opaque" : "file")
    if (url === undefined) Object.assign(draft, { name: textOf(block.type) ?? "unknown", providerData: { block } })
    else Object.assign(draft, { text: url, name: readDataUrl(url)?.mediaType || "image/png" })
    reply.end(draft)
  }

  const readMessage = (message: JsonObject, whole: boolean): void => {
    const { content, tool_calls: calls } = message
    reasoning.read(message, whole)
    if (isList(content)) objectsOf(content).forEach(readBlock)
    else if (typeof content === "string") appendText(textOf(content))
    else if (isPresent(content)) return reply.invalid("content that is neither text nor a list")
    refused ||= textOf(message.refusal) !== undefined
    appendText(textOf(message.refusal))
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
    tier = chunk.service_tier ?? tier
    if (isPresent(usage)) reply.reported = readUsage(usage, "prompt", "completion", shown()) ?? reply.reported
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
    if (isObject(choice.logprobs)) for (const token of listOf(choice.logprobs.content)) logprobs.push(token)
    if (finishReason === undefined) return
    reply.stop(finishReason)
    reply.progress = "whole"
  }

  const close = (): void => {
    if (sawChoice) reply.progress = "closed"
    else reply.invalid("no message")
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
      reply.keep(pickPresent({ logprobs }, ["logprobs"]))
      if (refused) reply.finishReason = "contentFilter"
      if (text === undefined) return
      if (annotations.length > 0) {
        text.providerData = { annotations }
        reply.cite(text, (written) => objectsOf(annotations).flatMap((it) => readAnnotation(it, written)))
      }
      if (text.citations === undefined && isList(reply.extras?.citations))
        reply.cite(text, (written) => numberedCitations(reply.extras ?? {}, written))
    }
  }
}
