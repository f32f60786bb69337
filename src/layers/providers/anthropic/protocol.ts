import { endpoints } from "../../../schema/catalog/endpoints.js"
import { canForceTool, fitThinking } from "../shared/claude/thinking.js"
import { addressOf, type Protocol } from "../shared/protocol.js"
import { cacheRules, checkCacheLayout } from "./cacheMarks.js"
import { decoder } from "./decode.js"
import { encode } from "./encode.js"
import { joinExtraBody } from "./extraBody.js"

/** Anthropic's Messages API. */
export const anthropic: Protocol = {
  name: "anthropic",
  defaultVendor: "anthropic",
  ...addressOf(endpoints.anthropic),
  headers: ({ anthropicBetas = [] }) => ({
    ...endpoints.anthropic.headers,
    ...(anthropicBetas.length > 0 && { "anthropic-beta": anthropicBetas.join(",") })
  }),
  missingSettings: ["seed", "presencePenalty", "frequencyPenalty", "logitBias"],
  toolCallId: /^[\w-]{1,64}$/,
  hasJsonObjectMode: false,
  refusesBlankText: true,
  canForceTool,
  cacheRules: () => cacheRules,
  fitThinking,
  encode,
  settingGroups: ["output_config", "metadata"],
  joinExtraBody,
  finishBody: checkCacheLayout,
  decoder
}
