import * as ModelSettings from "../../../schema/ModelSettings.js"
import type { Protocol } from "../shared/protocol.js"
import { openAiResponses } from "./protocol.js"

const RESERVED = /^(authorization|proxy-authorization|originator|chatgpt-account-id|x-openai-fedramp|version)$/i

export const reservedHeader = (field: string, headers: object = {}): string | undefined => {
  const name = Object.keys(headers).find((name) => RESERVED.test(name))
  return name && `${field} may not set ${name} for Codex. It is sent from the token source and the layer's options.`
}

const NOT_STORED = { openAiResponses: { store: false }, extraBody: { store: false } }

/** Responses as the Codex endpoint takes it. */
export const codex: Protocol = {
  ...openAiResponses,
  defaultVendor: "codex",
  path: (base) => `${base.replace(/\/backend-api(\/codex)?$/, "")}/backend-api/codex/responses`,
  onlyStreams: true,
  takesLaterSystem: ({ profile }) => profile.supportsInlineSystem ?? true,
  missingSettings: [...openAiResponses.missingSettings, "maxTokens"],
  continuesStoredHistory: () => false,
  encode: (prompt, report) =>
    openAiResponses.encode({ ...prompt, settings: ModelSettings.merge(prompt.settings, NOT_STORED) }, report),
  finishBody: (body, prompt, report) => {
    const reserved = reservedHeader("request.settings.extraHeaders", prompt.settings.extraHeaders)
    if (reserved !== undefined) report.reject("invalidRequest", reserved)
    if (body.store === true || prompt.settings.openAiResponses?.store === true) {
      report.settingChanged("store", true, false, "Codex stores no responses")
    }
    // Without the metadata, which must not supply a cache key here.
    const finished = openAiResponses.finishBody(body, { ...prompt, metadata: undefined }, report)
    return { ...finished, instructions: body.instructions ?? "", store: false, stream: true }
  }
}
