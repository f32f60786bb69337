import { endpoints } from "../../../schema/endpoints.js"
import { isPresent } from "../../../schema/wire.js"
import { addressOf } from "../client/address.js"
import type { CacheRules, Protocol } from "../client/protocol.js"
import { breakpointLayout, checkBreakpoint, finishCacheFields } from "../openai/cache.js"
import { dropFromThinking, fitReasoning } from "../openai/effort.js"
import { decoder } from "./decode.js"
import { encode } from "./encode.js"
import { ownData } from "./input.js"

const fitThinking: Protocol["fitThinking"] = (requested, target, report) => {
  const { modelName, providerName, profile, quirks } = target
  let settings = fitReasoning(requested, target, report)
  if (profile.thinkingModes?.includes(settings.thinking?.mode ?? "") === false) {
    settings = dropFromThinking(settings, "mode", `${modelName} does not have that mode`, report)
  }
  return quirks.noReasoningSummary
    ? dropFromThinking(settings, "summary", `${providerName} refuses it`, report)
    : settings
}

const continuesStoredHistory: NonNullable<Protocol["continuesStoredHistory"]> = ({ extraBody }) =>
  isPresent(extraBody?.previous_response_id ?? extraBody?.conversation)

const breakpoints: CacheRules = {
  check: checkBreakpoint,
  // What the model wrote has no field for a breakpoint.
  holds: (_part, role) => role !== "assistant",
  // A point moves the instructions into the input, where a stored history would gain a copy on every turn.
  layout: (prompt) =>
    breakpointLayout(
      prompt,
      prompt.settings.openAiResponses,
      continuesStoredHistory(prompt.settings) ? false : undefined
    )
}

/** OpenAI's Responses API. */
export const openAiResponses: Protocol = {
  name: "openai-responses",
  defaultVendor: "openai",
  ...addressOf(endpoints["openai-responses"]),
  missingSettings: ["topK", "seed", "presencePenalty", "frequencyPenalty", "logitBias", "stopSequences"],
  toolCallId: /^[\w-]{1,64}$/,
  hasJsonObjectMode: true,
  refusesBlankText: false,
  continuesStoredHistory,
  replaysFile: (file) => ownData(file)?.id !== undefined,
  cacheRules: ({ cacheBreakpoints }) => (cacheBreakpoints === true ? breakpoints : undefined),
  fitThinking,
  encode,
  finishBody: finishCacheFields,
  decoder
}
