import type { JsonObject } from "../../../schema/internal/json.js"
import type { Prompt } from "../shared/protocol.js"
import { unlessEmpty } from "../shared/request/content.js"
import type { Report } from "../shared/request/report.js"
import { encodeContents } from "./contents.js"
import { encodeThinking } from "./thinking.js"

const encodeSystem = ({ system, turns }: Prompt, report: Report): JsonObject | undefined => {
  const later = turns.filter((turn) => turn.role === "system")
  if (later.length > 0)
    report.historyRepaired("systemMoved", "messages", "a later system message joined the system prompt")
  const parts = [...system, ...later].flatMap(({ parts }) => parts.map(({ text }) => ({ text })))
  return parts.length === 0 ? undefined : { role: "user", parts }
}

const encodeTools = ({ tools }: Prompt): ReadonlyArray<JsonObject> | undefined => {
  const functionDeclarations = tools.map(({ name, description, parameters }) => ({
    name,
    description,
    parametersJsonSchema: parameters
  }))
  return tools.length === 0 ? undefined : [{ functionDeclarations }]
}

const MODES = { auto: "AUTO", none: "NONE", required: "ANY" }

const encodeToolChoice = ({ tools, toolChoice }: Prompt): JsonObject | undefined => {
  if (typeof toolChoice === "object") return { mode: "ANY", allowedFunctionNames: toolChoice.names }
  // Strictness belongs to the request here: VALIDATED is AUTO with calls held to their schemas, as ANY holds them.
  if ((toolChoice ?? "auto") === "auto" && tools.some(({ strict }) => strict)) return { mode: "VALIDATED" }
  return toolChoice && { mode: MODES[toolChoice] }
}

const encodeOutput = ({ output }: Prompt): JsonObject | undefined => {
  if (output?.mode === "image") return { responseModalities: ["TEXT", "IMAGE"] }
  const responseJsonSchema = output?.mode === "nativeJsonSchema" ? output.schema : undefined
  return output && { responseMimeType: "application/json", responseJsonSchema }
}

const encodeGenerationConfig = (prompt: Prompt): JsonObject => {
  const { settings } = prompt
  return {
    maxOutputTokens: settings.maxTokens,
    temperature: settings.temperature,
    topP: settings.topP,
    topK: settings.topK,
    seed: settings.seed,
    presencePenalty: settings.presencePenalty,
    frequencyPenalty: settings.frequencyPenalty,
    stopSequences: settings.stopSequences?.length ? settings.stopSequences : undefined,
    thinkingConfig: unlessEmpty(encodeThinking(settings.thinking)),
    ...encodeOutput(prompt),
    ...settings.google?.generationConfig
  }
}

const TIERS = { auto: undefined, default: "standard", flex: "flex", priority: "priority" }

/** A named cache brings its own instructions and tools, and Google refuses a request that has them too. */
const besideCache = (front: JsonObject, cachedContent: string, report: Report): JsonObject => {
  for (const [field, value] of Object.entries(front)) {
    if (value !== undefined) report.settingDropped(field, "with google.cachedContent it has to be in the cache")
  }
  return { cachedContent }
}

export const encode = (prompt: Prompt, report: Report): JsonObject => {
  const { google = {}, serviceTier = "auto" } = prompt.settings
  const front = {
    systemInstruction: encodeSystem(prompt, report),
    tools: encodeTools(prompt),
    toolConfig: unlessEmpty({ functionCallingConfig: encodeToolChoice(prompt) })
  }
  return {
    generationConfig: encodeGenerationConfig(prompt),
    serviceTier: TIERS[serviceTier],
    ...(google.cachedContent === undefined ? front : besideCache(front, google.cachedContent, report)),
    contents: encodeContents(prompt, report),
    continuationToken: google.continuationToken
  }
}
