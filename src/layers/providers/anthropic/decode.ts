import { parseExact } from "../../../schema/internal/exactJson.js"
import { isList, isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { countOf, isPresent, objectOf, objectsOf, pickPresent, textOf } from "../../../schema/internal/wire.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import type { Decoder } from "../shared/protocol.js"
import type { Draft } from "../shared/reply/draft.js"
import type { Reply } from "../shared/reply/reply.js"
import type { Terms } from "../shared/terms.js"
import { readCitation } from "./citations.js"
import { outcomeOf, providerToolOf } from "./providerTools.js"
import { readUsage } from "./usage.js"

/** A stream reports running totals: each counter replaces the one before, and those left out keep their value. */
const updateCounters = (counters: JsonObject, update: JsonObject): JsonObject => ({
  ...counters,
  ...Object.fromEntries(Object.entries(update).filter(([, value]) => isPresent(value)))
})

const KINDS = new Map<Json | undefined, Draft["kind"]>([
  ["text", "text"],
  ["thinking", "thinking"],
  ["tool_use", "toolCall"]
])

const EXTRAS = ["stop_sequence", "stop_details", "container", "context_management", "diagnostics"]

interface Block {
  readonly draft: Draft
  /** The block as it was opened, and what its deltas have added. */
  fields: JsonObject
  readonly citations: Array<Json>
}

const appendFields = (fields: JsonObject, { type, ...delta }: JsonObject): JsonObject => ({
  ...fields,
  ...Object.fromEntries(
    Object.entries(delta).map(([name, value]) => [
      name,
      typeof value === "string" ? (textOf(fields[name]) ?? "") + value : value
    ])
  )
})

const providerDataOf = ({ draft, fields, citations }: Block): JsonObject | undefined => {
  switch (draft.kind) {
    case "text":
      return pickPresent({ citations }, ["citations"])
    case "thinking":
      // A block that was cut off has no signature, and would be refused.
      return textOf(fields.signature) === undefined ? undefined : { signature: fields.signature }
    case "toolCall":
      return pickPresent(
        fields,
        objectOf(fields.caller).type === "direct" ? ["toolset_name"] : ["caller", "toolset_name"]
      )
    default:
      // A tool that the provider runs streams its input as ours do.
      return draft.text === "" ? fields : { ...fields, input: parseExact(draft.text) ?? fields.input }
  }
}

export const decoder = (reply: Reply): Decoder => {
  const open = new Map<Json | undefined, Block>()
  const places = new Set<number>()
  let counters: JsonObject = {}
  let started = false
  let webSearch = 0
  // V8 puts a function that is written straight into a property in its old space, and the whole call would follow it.
  const shown = (): Terms => ({ providerToolCalls: { webSearch } })
  reply.shown = shown

  const openBlock = (index: number, fields: JsonObject): void => {
    // Some compatible servers give every block the index 0.
    const place = places.has(index) ? places.size : index
    places.add(place)
    // A search that failed holds an error in place of the list, and is free.
    if (fields.type === "web_search_tool_result" && isList(fields.content)) webSearch++
    const kind = KINDS.get(fields.type)
    const tool = kind ? undefined : providerToolOf(fields)
    const draft = reply.open(kind ?? tool?.kind ?? "opaque", place)
    open.set(index, { draft, fields, citations: [...objectsOf(fields.citations)] })
    if (draft.kind === "toolCall") reply.identifyCall(draft, textOf(fields.id), textOf(fields.name))
    else if (tool) Object.assign(draft, { name: tool.name, id: textOf(fields.tool_use_id ?? fields.id) ?? "" })
    else if (draft.kind === "opaque")
      draft.name = fields.type === "redacted_thinking" ? REDACTED_THINKING : (textOf(fields.type) ?? "unknown")
    else {
      if (draft.kind === "thinking") reply.start(draft)
      addText(draft, fields[draft.kind] ?? "")
    }
  }

  const addText = (draft: Draft, text: Json | undefined): void =>
    typeof text === "string" ? reply.append(draft, text) : reply.invalid("a content block whose text is not a string")

  /** A delta must match its block's kind, or reasoning and arguments could be shown as text. */
  const addTo = (draft: Draft, kind: Draft["kind"], text: Json | undefined): void =>
    draft.kind === kind ? addText(draft, text) : reply.invalid("a delta that does not fit its content block")

  const addDelta = (block: Block, delta: JsonObject): void => {
    const { draft } = block
    const opaque = draft.kind !== "text" && draft.kind !== "thinking" && draft.kind !== "toolCall"
    if (delta.type === "text_delta" && !opaque) addTo(draft, "text", delta.text)
    else if (delta.type === "thinking_delta" && !opaque) addTo(draft, "thinking", delta.thinking)
    else if (delta.type === "input_json_delta") addTo(draft, opaque ? draft.kind : "toolCall", delta.partial_json)
    else if (delta.type === "citations_delta") block.citations.push(delta.citation ?? null)
    else block.fields = appendFields(block.fields, delta)
  }

  const closeBlock = (index: Json | undefined): void => {
    const block = open.get(index)
    if (block === undefined) return
    const { draft, fields } = block
    const { input } = fields
    // `{}` is only a placeholder: it must not make a call that was cut before its first delta look whole.
    const hasInput = isPresent(input) && !(isObject(input) && Object.keys(input).length === 0)
    if (draft.kind === "toolCall" && draft.text === "" && hasInput) reply.appendJson(draft, input)
    draft.providerData = providerDataOf(block)
    if (draft.kind === "providerToolCall") draft.input = draft.providerData?.input
    else if (draft.kind === "providerToolResult") draft.outcome = outcomeOf(fields)
    else if (draft.kind === "text" && block.citations.length > 0)
      reply.cite(draft, (text) => objectsOf(block.citations).map((it) => readCitation(it, text, reply.drafts)))
    reply.end(draft)
    open.delete(index)
  }

  const readProgress = (fields: JsonObject, usage: Json | undefined): void => {
    const stopReason = textOf(fields.stop_reason)
    if (stopReason !== undefined) reply.stop(stopReason)
    reply.keep(pickPresent(fields, EXTRAS))
    counters = updateCounters(counters, objectOf(usage))
    reply.reported = readUsage(counters, reply)
  }

  const readMessage = (message: JsonObject): void => {
    if (reply.drafts.length > 0) return reply.invalid("a second message inside the first")
    started = true
    reply.id = textOf(message.id)
    reply.modelName = textOf(message.model)
    for (const [index, fields] of objectsOf(message.content).entries()) {
      openBlock(index, fields)
      closeBlock(index)
    }
    readProgress(message, message.usage)
  }

  return {
    body: (body) => {
      if (body.type === "error" || isPresent(body.error)) return reply.failed(body)
      if (!isList(body.content)) return reply.invalid("no content list")
      readMessage(body)
      reply.distrustLastCall()
      reply.progress = "closed"
    },

    frame: (frame) => {
      switch (frame.type) {
        case "content_block_delta": {
          const block = open.get(frame.index)
          return block && isObject(frame.delta)
            ? addDelta(block, frame.delta)
            : reply.invalid("a delta for no open content block")
        }
        case "content_block_start": {
          const index = countOf(frame.index)
          const isValid = index !== undefined && !open.has(index) && isObject(frame.content_block)
          return isValid ? openBlock(index, objectOf(frame.content_block)) : reply.invalid("a malformed content block")
        }
        case "content_block_stop":
          return closeBlock(frame.index)
        case "message_start":
          return readMessage(objectOf(frame.message))
        case "message_delta":
          return readProgress({ ...frame, ...objectOf(frame.delta) }, frame.usage)
        case "message_stop":
          if (!started && reply.drafts.length === 0) return reply.invalid("the end of a message that never began")
          reply.progress = "closed"
          return
        default:
          // Compatible servers send OpenAI's error shape, which has no type at the top.
          if (frame.type === "error" || (frame.type === undefined && isPresent(frame.error))) reply.failed(frame)
      }
    },

    finish: () => {
      for (const index of open.keys()) closeBlock(index)
      if (reply.finishReason !== "malformed") return
      for (const draft of reply.drafts) draft.invalidReason = "The provider could not hold this reply to its schema."
    }
  }
}
