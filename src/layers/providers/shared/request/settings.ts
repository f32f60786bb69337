import type { ModelSettings } from "../../../../schema/ModelSettings.js"
import type { Protocol, Target } from "../protocol.js"
import type { Report } from "./report.js"
import { isClaude } from "./schemas.js"
import { isActive, isOff } from "./thinking.js"

type Names = ReadonlyArray<keyof ModelSettings>

const SAMPLING: Names = ["temperature", "topP", "topK"]
const TOKEN_BIASES: Names = ["presencePenalty", "frequencyPenalty", "logitBias"]

const limitOutput = (settings: ModelSettings, { modelName, profile }: Target, report: Report): ModelSettings => {
  const { maxTokens } = settings
  const limit = profile.maxOutputTokens
  if (maxTokens === undefined || limit === undefined || maxTokens <= limit) return settings
  report.settingChanged("maxTokens", maxTokens, limit, `that is the most that ${modelName} writes`)
  return { ...settings, maxTokens: limit }
}

const withoutBlankStops = (settings: ModelSettings, { modelName }: Target, report: Report): ModelSettings => {
  const stopSequences = settings.stopSequences?.filter((sequence) => sequence.trim() !== "")
  if (stopSequences?.length === settings.stopSequences?.length) return settings
  const message = `A stop sequence of white space alone was left out: ${modelName} refuses it.`
  report.note("settingDropped", message, { setting: "stopSequences" })
  return { ...settings, stopSequences }
}

/** Leaves out or adjusts each setting that the target would answer with a 400. */
export const fitSettings = (
  requested: ModelSettings,
  hasTools: boolean,
  protocol: Protocol,
  target: Target,
  report: Report
): ModelSettings => {
  const { modelName, providerName, profile, quirks } = target
  let settings = protocol.fitThinking(limitOutput(requested, target, report), target, report, hasTools)

  const drop = (names: Names | undefined, why: string): void => {
    for (const name of names ?? []) {
      if (settings[name] === undefined) continue
      report.settingDropped(name, why)
      settings = { ...settings, [name]: undefined }
    }
  }

  drop(protocol.missingSettings, `the ${protocol.name} protocol has no such field`)
  drop(quirks.refusedSettings, `${providerName} refuses it`)
  drop(profile.refusedSettings, `${modelName} refuses it`)
  if (isActive(settings.thinking) && protocol.samplesWhileThinking !== true) {
    drop([...SAMPLING, ...TOKEN_BIASES], "it cannot be combined with thinking")
  }
  if (profile.sampling === "none") drop(SAMPLING, `${modelName} takes no sampling settings`)
  if (profile.sampling === "thinkingOff" && !isOff(settings.thinking)) {
    drop(SAMPLING, `${modelName} takes it only with thinking switched off`)
  }
  if (profile.sampling === "oneOf" && settings.temperature !== undefined) {
    drop(["topP"], `${modelName} takes either temperature or topP`)
  }
  return protocol.refusesBlankStops || isClaude(target) ? withoutBlankStops(settings, target, report) : settings
}
