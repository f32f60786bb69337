import type { Cost } from "../../../../schema/Cost.js"
import { toPlainJson } from "../../../../schema/exactJson.js"
import type { ModelResponse } from "../../../../schema/ModelResponse.js"
import * as Usage from "../../../../schema/Usage.js"
import { markPaused } from "../request/prefill.js"
import type { Prepared } from "../request/prepare.js"
import { toPart } from "./draft.js"
import type { Reply } from "./reply.js"
import { restoreParts } from "./restore.js"

export const toResponse = (reply: Reply, prepared: Prepared, cost: Cost | undefined): ModelResponse => {
  const { prompt, output, diagnostics } = prepared
  const { id, rawStopReason, metering, extras } = reply
  const drafts = reply.drafts.toSorted((a, b) => a.index - b.index)
  const parts = drafts.map((draft) => toPart(draft, prompt.profile.protocol, reply.cutOff && draft === drafts.at(-1)))
  // Responses, and Chat with a forced tool, call the end of a turn "stop" even when it asks for tools.
  const awaitsTools =
    (reply.finishReason === "stop" || rawStopReason === undefined) && drafts.some(({ kind }) => kind === "toolCall")
  const metadata = { ...(output && { outputMode: output.mode }), ...(extras && { provider: toPlainJson(extras) }) }
  const restored = restoreParts(parts, prepared)
  return {
    parts: reply.finishReason === "paused" ? markPaused(restored) : restored,
    finishReason: awaitsTools ? "toolCalls" : reply.finishReason,
    ...(rawStopReason !== undefined && { rawStopReason }),
    modelName: reply.modelName ?? prompt.modelName,
    providerName: prompt.providerName,
    ...(id !== undefined && { id }),
    usage: metering?.usage ?? Usage.make({}),
    usageReported: metering !== undefined,
    cacheUsageReported: metering?.cacheReported ?? false,
    ...(cost && { cost }),
    diagnostics,
    ...((output ?? extras) && { metadata })
  }
}
