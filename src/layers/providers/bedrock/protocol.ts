import * as Effect from "effect/Effect"
import { familyOf } from "../../../schema/catalog/bedrock.js"
import { endpoints } from "../../../schema/catalog/endpoints.js"
import { canForceTool } from "../shared/claude/thinking.js"
import { addressOf, type Protocol } from "../shared/protocol.js"
import { cacheRules, checkCacheLayout } from "./cache.js"
import { decoder } from "./decode.js"
import { encode } from "./encode.js"
import { joinExtraBody } from "./extraBody.js"
import { eventFrames } from "./frames.js"
import { fitThinking, nestClaudeFields } from "./modelFields.js"

/** Amazon Bedrock's Converse API. Reading its streams takes a library, which `streamingBedrock` loads. */
export const bedrock: Protocol = {
  name: "bedrock",
  defaultVendor: "bedrock",
  ...addressOf(endpoints.bedrock),
  missingSettings: ["seed", "presencePenalty", "frequencyPenalty", "logitBias", "parallelToolCalls"],
  toolCallId: /^[\w-]{1,64}$/,
  hasJsonObjectMode: false,
  refusesBlankText: true,
  refusesBlankStops: true,
  // One provider name covers many makers, and each refuses the signatures of the others.
  readsDataOf: (author, { modelName, profile }) =>
    author === modelName || (familyOf(author) ?? profile.bedrockFamily) === (profile.bedrockFamily ?? familyOf(author)),
  canForceTool,
  cacheRules,
  fitThinking,
  encode,
  settingGroups: ["inferenceConfig", "outputConfig"],
  joinExtraBody,
  finishBody: (body, prompt, report) => checkCacheLayout(nestClaudeFields(body, prompt), report),
  decoder
}

export const streamingBedrock: Effect.Effect<Protocol> = Effect.map(
  Effect.promise(() => import("@smithy/eventstream-codec")),
  ({ EventStreamCodec }) => ({
    ...bedrock,
    streamFraming: { mediaType: "application/vnd.amazon.eventstream", make: eventFrames(EventStreamCodec) }
  })
)
