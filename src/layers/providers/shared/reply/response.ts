import type { MissingRate } from "../../../../schema/catalog/estimate.js"
import { parseExact, stringifyExact, toPlainJson } from "../../../../schema/internal/exactJson.js"
import type { Translation } from "../../../../schema/jsonSchema/dialect/translate.js"
import type { Diagnostic, FinishReason, ModelResponse } from "../../../../schema/ModelResponse.js"
import type { Part } from "../../../../schema/Part.js"
import { withText } from "../../../../schema/request/citations.js"
import { closingTexts } from "../../../../schema/request/providerParts.js"
import { exactArguments, withArguments, writtenArguments } from "../../../../schema/request/toolText.js"
import type { Spend } from "../../../../schema/spend/spend.js"
import type { Usage } from "../../../../schema/Usage.js"
import { containerMark } from "../claude/container.js"
import { DEFAULT_MAX_TOKENS } from "../claude/thinking.js"
import type { Prompt } from "../protocol.js"
import { markLast } from "../request/prefill.js"
import type { Prepared } from "../request/prepare.js"
import { type Draft, toPart } from "./draft.js"
import type { Reply } from "./reply.js"
import { cutResponse } from "./stopSequences.js"

type Parts = ModelResponse["parts"]

/** A model that is offered the output as a tool may write the same JSON as text. */
const textRestorerOf = ({ output, translations }: Prepared): Translation["restore"] =>
  output?.restore ?? (output?.tool && translations.get(output.tool.name)?.restore)

/** Whether a part's deltas are in the provider's schema dialect. A call that has no name yet may be any tool's. */
export const provisionalIn =
  (prepared: Prepared) =>
  ({ kind, name }: Draft): boolean => {
    if (kind === "text") return textRestorerOf(prepared) !== undefined
    const { translations } = prepared
    const possible = name === "" ? [...translations.values()] : [translations.get(name)]
    return kind === "toolCall" && possible.some((translation) => translation?.restore !== undefined)
  }

/** Undoes the schema dialects. Text that is not JSON, or that needs no change, keeps its bytes. */
const restoreParts = (parts: Parts, prepared: Prepared): Parts => {
  const restoreOutput = textRestorerOf(prepared)
  const restoreText = (text: string): string => {
    const value = restoreOutput && parseExact(text)
    const restored = value === undefined ? value : restoreOutput?.(value)
    return restored === value || restored === undefined ? text : stringifyExact(restored)
  }

  // One value may be split over several parts, as when a signature ends a part. The first then gets all of it.
  const split = (restoreOutput ? [parts.filter((part) => part.type === "text"), closingTexts(parts)] : [])
    .filter((texts) => texts.length > 1)
    .map((texts) => {
      const joined = texts.map(({ text }) => text).join("")
      return { texts, joined, whole: restoreText(joined) }
    })
    .find(({ joined, whole }) => whole !== joined)

  return parts.map((part) => {
    if (part.type === "text" && restoreOutput) {
      if (!split?.texts.includes(part)) return withText(part, restoreText(part.text))
      return withText(part, part === split.texts[0] ? split.whole : "")
    }
    if (part.type !== "toolCall") return part
    const restore = prepared.translations.get(part.name)?.restore
    return restore === undefined ? part : withArguments(part, restore(exactArguments(part)))
  })
}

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
export const partsOf = ({ drafts, cutOff }: Reply, { prompt }: Prepared): Parts =>
  drafts
    .toSorted((a, b) => a.index - b.index)
    .map((draft, at) => toPart(draft, prompt.profile.protocol, cutOff && at === drafts.length - 1))

const rateMissing = ({ modelName, rate }: MissingRate, { providerName }: Prompt): Diagnostic => ({
  kind: "rateMissing",
  message: `The reply has no cost, because ${providerName}/${modelName} lacks ${rate === "prices" ? rate : `the rate ${rate}`}. Give it prices that are complete, in Pricing.layer or in its offering.`,
  data: { providerName, modelName, rate }
})

/** Claude has to be given a limit, and a caller who set none does not expect the reply to be cut. */
const withTruncation = (
  { rawStopReason }: Reply,
  { prompt, hasDefaultLimit, diagnostics }: Prepared
): ReadonlyArray<Diagnostic> => {
  if (rawStopReason !== "max_tokens" || !hasDefaultLimit) return diagnostics
  const maxTokens = outputLimitOf(prompt)
  if (maxTokens >= (prompt.profile.maxOutputTokens ?? Infinity)) return diagnostics
  const message = `The reply was cut off at ${maxTokens} tokens, which is heddle's default limit. Set maxTokens to allow more.`
  return [...diagnostics, { kind: "replyTruncated", message, data: { maxTokens } }]
}

export const toResponse = (reply: Reply, prepared: Prepared, spend: Spend): ModelResponse => {
  const { prompt, output } = prepared
  const diagnostics = withTruncation(reply, prepared)
  const { id, rawStopReason, reported, extras, missingRate } = reply
  const metadata = { ...(output && { outputMode: output.mode }), ...(extras && { provider: toPlainJson(extras) }) }
  const restored = restoreParts(partsOf(reply, prepared), prepared)
  const stated = finishReasonOf(reply)
  const counts = spend.estimate ?? spend.usage
  const mayHideCut = stated === "toolCalls" || (stated === "unknown" && !rawStopReason)
  // A response says only what the provider did, so a cost that rests on an estimate is in the `Spend` alone.
  const cost = spend.cost?.estimatedRequests === undefined ? spend.cost : undefined
  const container = containerMark(prompt, extras?.container)
  const response: ModelResponse = {
    parts: markLast(restored, {
      ...(reply.finishReason === "paused" && { paused: true }),
      ...(container && { container })
    }),
    finishReason: mayHideCut && isCutByLimit(reply, restored.at(-1), prompt, counts) ? "length" : stated,
    ...(rawStopReason !== undefined && { rawStopReason }),
    modelName: reply.modelName ?? prompt.modelName,
    providerName: prompt.providerName,
    ...(id !== undefined && { id }),
    usage: spend.usage,
    usageReported: reported !== undefined,
    cacheUsageReported: reported?.cacheReported ?? false,
    ...(cost && { cost }),
    diagnostics: missingRate && !spend.cost ? [...diagnostics, rateMissing(missingRate, prompt)] : diagnostics,
    ...((output ?? extras) && { metadata }),
    ...(reply.relay && { native: { body: reply.relay.rest } })
  }
  return prepared.stops.length === 0 ? response : cutResponse(response, prepared.stops)
}
