import { isList, isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { isPresent, objectOf, objectsOf, pickPresent, textOf } from "../../../schema/internal/wire.js"
import type { Decoder } from "../shared/protocol.js"
import type { Reply } from "../shared/reply/reply.js"
import { type Block, deltasOf, openBlock } from "./replyBlocks.js"
import { readUsage } from "./usage.js"

const EXTRAS = ["additionalModelResponseFields", "trace"]

export const decoder = (reply: Reply): Decoder => {
  const open = new Map<Json | undefined, Block>()

  const readEnd = (fields: JsonObject): void => {
    const stopReason = textOf(fields.stopReason)
    if (stopReason !== undefined) reply.stop(stopReason)
    reply.metering = readUsage(objectOf(fields.usage)) ?? reply.metering
    reply.keep(pickPresent(fields, EXTRAS))
  }

  // Text and reasoning have no start event.
  const blockAt = (index: Json | undefined, first: JsonObject): Block => {
    if (!open.has(index)) open.set(index, openBlock(reply, first))
    return open.get(index)!
  }

  return {
    body: (body) => {
      const { content } = objectOf(objectOf(body.output).message)
      if (!isList(content)) {
        return isPresent(body.message ?? body.Message ?? body.error) ? reply.failed(body) : reply.garbled("no message")
      }
      for (const whole of objectsOf(content)) {
        const block = openBlock(reply, whole)
        deltasOf(whole).forEach(block.add)
        block.close()
      }
      readEnd(body)
      reply.distrustLastCall()
      reply.progress = "closed"
    },

    frame: ({ contentBlockDelta, contentBlockStart, contentBlockStop, messageStop, metadata }) => {
      if (isObject(contentBlockDelta)) {
        const delta = objectOf(contentBlockDelta.delta)
        blockAt(contentBlockDelta.contentBlockIndex, delta).add(delta)
      } else if (isObject(contentBlockStart)) {
        const start = objectOf(contentBlockStart.start)
        if (Object.keys(start).length > 0) blockAt(contentBlockStart.contentBlockIndex, start)
      } else if (isObject(contentBlockStop)) {
        open.get(contentBlockStop.contentBlockIndex)?.close()
        open.delete(contentBlockStop.contentBlockIndex)
      } else if (isObject(messageStop)) {
        readEnd(messageStop)
        reply.progress = "whole"
      } else if (isObject(metadata)) {
        readEnd(metadata)
        if (reply.progress === "whole") reply.progress = "closed"
      }
    },

    finish: () => {
      for (const block of open.values()) block.close()
      if (reply.finishReason !== "malformed") return
      for (const draft of reply.drafts) draft.invalidReason = "The provider says that the model's output was malformed."
    }
  }
}
