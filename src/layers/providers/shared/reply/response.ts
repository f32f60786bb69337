import type { Cost } from "../../../../schema/Cost.js"
import { toPlainJson } from "../../../../schema/internal/exactJson.js"
import type { FinishReason, ModelResponse } from "../../../../schema/ModelResponse.js"
import * as Usage from "../../../../schema/Usage.js"
import { markPaused } from "../request/prefill.js"
import type { Prepared } from "../request/prepare.js"
import { toPart } from "./draft.js"
import type { Reply } from "./reply.js"
import { restoreParts } from "./restore.js"

const finishReasonOf = ({ finishReason, rawStopReason, drafts, endsInThinkTag }: Reply): FinishReason => {
  if (finishReason !== "stop" && rawStopReason !== undefined) return finishReason
  // Responses, and Chat with a forced tool, call the end of a turn "stop" even when it asks for tools.
  if (drafts.some(({ kind }) => kind === "toolCall")) return "toolCalls"
  return endsInThinkTag && finishReason === "stop" ? "malformed" : finishReason
}

export const toResponse = (reply: Reply, prepared: Prepared, cost: Cost | undefined): ModelResponse => {
  const { prompt, output, diagnostics } = prepared
  const { id, rawStopReason, metering, extras } = reply
  const drafts = reply.drafts.toSorted((a, b) => a.index - b.index)
  const parts = drafts.map((draft) => toPart(draft, prompt.profile.protocol, reply.cutOff && draft === drafts.at(-1)))
  const metadata = { ...(output && { outputMode: output.mode }), ...(extras && { provider: toPlainJson(extras) }) }
  const restored = restoreParts(parts, prepared)
  return {
    parts: reply.finishReason === "paused" ? markPaused(restored) : restored,
    finishReason: finishReasonOf(reply),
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
