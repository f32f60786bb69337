import { endpoints } from "../../../schema/catalog/endpoints.js"
import { addressOf, type Protocol } from "../shared/protocol.js"
import { decoder } from "./decode.js"
import { encode } from "./encode.js"
import { joinExtraBody } from "./extraBody.js"
import { fitThinking } from "./thinking.js"

/** Google's `generateContent`, at the Gemini API and at Vertex AI. */
export const gemini: Protocol = {
  name: "gemini",
  defaultVendor: "google",
  ...addressOf(endpoints.gemini),
  missingSettings: ["logitBias", "parallelToolCalls"],
  samplesWhileThinking: true,
  toolCallId: /^[\w.:-]{1,64}$/,
  toolNameStartsWithLetter: true,
  hasJsonObjectMode: true,
  refusesBlankText: false,
  replaysEmptyText: true,
  replaysFile: () => true,
  cacheRules: () => undefined,
  fitThinking,
  encode,
  settingGroups: ["generationConfig"],
  joinExtraBody,
  finishBody: (body) => body,
  decoder
}
