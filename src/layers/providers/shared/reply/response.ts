import { toPlainJson } from "../../../../schema/internal/exactJson.js"
import type { FinishReason, ModelResponse } from "../../../../schema/ModelResponse.js"
import type { Part } from "../../../../schema/Part.js"
import { writtenArguments } from "../../../../schema/request/toolText.js"
import { chargedUsage, type Spend } from "../../../../schema/spend/spend.js"
import type { Usage } from "../../../../schema/Usage.js"
import { DEFAULT_MAX_TOKENS } from "../claude/thinking.js"
import type { Prompt } from "../protocol.js"
import { markPaused } from "../request/prefill.js"
import type { Prepared } from "../request/prepare.js"
import { toPart } from "./draft.js"
import type { Reply } from "./reply.js"
import { restoreParts } from "./restore.js"

/** The most that the model may write: the limit that it was sent, or else its own. */
const outputLimitOf = ({ settings, profile }: Prompt): number =>
  Math.min(
    settings.maxTokens ?? (profile.protocol === "anthropic" ? DEFAULT_MAX_TOKENS : Infinity),
    profile.maxOutputTokens ?? Infinity
  )

/** Some servers never say why a reply ended, and some say `tool_calls` of any reply in which a call began. */
const isCutByLimit = ({ rawStopReason }: Reply, last: Part | undefined, prompt: Prompt, usage: Usage): boolean => {
  if (usage.outputTokens < outputLimitOf(prompt) && usage.totalTokens < (prompt.profile.contextWindow ?? Infinity))
    return false
  // A call that was cut before its arguments began is read as one that has none.
  return (
    !rawStopReason || last?.type === "invalidToolCall" || (last?.type === "toolCall" && writtenArguments(last) === "{}")
  )
}

const finishReasonOf = ({ finishReason, rawStopReason, drafts, endsInThinkTag }: Reply): FinishReason => {
  if (finishReason !== "stop" && rawStopReason !== undefined) return finishReason
  // Responses, and Chat with a forced tool, call the end of a turn "stop" even when it asks for tools.
  if (drafts.some(({ kind }) => kind === "toolCall")) return "toolCalls"
  return endsInThinkTag && finishReason === "stop" ? "malformed" : finishReason
}

/** The parts so far, as the provider wrote them. */
export const partsOf = ({ drafts, cutOff }: Reply, { prompt }: Prepared): ModelResponse["parts"] =>
  drafts
    .toSorted((a, b) => a.index - b.index)
    .map((draft, at) => toPart(draft, prompt.profile.protocol, cutOff && at === drafts.length - 1))

export const toResponse = (reply: Reply, prepared: Prepared, spend: Spend): ModelResponse => {
  const { prompt, output, diagnostics } = prepared
  const { id, rawStopReason, reported, extras } = reply
  const metadata = { ...(output && { outputMode: output.mode }), ...(extras && { provider: toPlainJson(extras) }) }
  const restored = restoreParts(partsOf(reply, prepared), prepared)
  const stated = finishReasonOf(reply)
  const mayHideCut = stated === "toolCalls" || (stated === "unknown" && !rawStopReason)
  // A response says only what the provider did, so a cost that rests on an estimate is in the `Spend` alone.
  const cost = spend.cost?.estimatedRequests === undefined ? spend.cost : undefined
  return {
    parts: reply.finishReason === "paused" ? markPaused(restored) : restored,
    finishReason: mayHideCut && isCutByLimit(reply, restored.at(-1), prompt, chargedUsage(spend)) ? "length" : stated,
    ...(rawStopReason !== undefined && { rawStopReason }),
    modelName: reply.modelName ?? prompt.modelName,
    providerName: prompt.providerName,
    ...(id !== undefined && { id }),
    usage: spend.usage,
    usageReported: reported !== undefined,
    cacheUsageReported: reported?.cacheReported ?? false,
    ...(cost && { cost }),
    diagnostics,
    ...((output ?? extras) && { metadata })
  }
}
