import type { ModelSettings, Thinking } from "../../../../schema/ModelSettings.js"
import type { Protocol, Target } from "../protocol.js"
import { nonEmpty } from "./content.js"
import type { Report } from "./report.js"
import { isClaude } from "./schemas.js"

const OFF = /^(off|none|disabled|between_tools)$/i

const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]

export const isOff = (thinking: Thinking | undefined): boolean =>
  OFF.test(thinking?.effort ?? "") || OFF.test(thinking?.mode ?? "")

export const isActive = (thinking: Thinking | undefined): thinking is Thinking =>
  thinking !== undefined && !isOff(thinking) && Boolean(thinking.effort || thinking.mode || thinking.budgetTokens)

export const withoutThinking = (settings: ModelSettings, { modelName }: Target, report: Report): ModelSettings => {
  if (isActive(settings.thinking)) report.settingDropped("thinking", `${modelName} does not reason`)
  return { ...settings, thinking: undefined }
}

/** The closest effort that the model takes. Asking for some reasoning never comes out as none. */
export const fitEffort = (effort: string | undefined, target: Target, report: Report): string | undefined => {
  const { modelName, profile } = target
  if (!effort) return undefined
  const wanted = effort.toLowerCase()
  if (profile.thinkingEfforts?.includes(wanted) ?? true) return wanted
  const rank = EFFORTS.includes(wanted) ? EFFORTS.indexOf(wanted) : EFFORTS.indexOf("medium")
  const distance = (candidate: string): number => Math.abs(EFFORTS.indexOf(candidate) - rank)
  const [closest] = (profile.thinkingEfforts ?? [])
    .filter((candidate) => candidate !== "none")
    .sort((a, b) => distance(a) - distance(b))
  if (closest === undefined) report.settingDropped("thinking.effort", `${modelName} takes no effort level`)
  else report.settingChanged("thinking.effort", effort, closest, `${modelName} does not take that effort`)
  return closest
}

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

/** Each delta is searched for each of them. */
const MAX_STOPS = 64
const MAX_STOP_CHARS = 1024

/** The stop sequences that the target would refuse, and at which heddle cuts the text in its place. */
export const unsentStops = (
  { stopSequences = [] }: ModelSettings,
  protocol: Protocol,
  target: Target,
  report: Report
): ReadonlyArray<string> => {
  if (stopSequences.length === 0) return stopSequences
  const { modelName, profile, quirks } = target
  const refused: ReadonlyArray<Names | undefined> = [
    protocol.missingSettings,
    quirks.refusedSettings,
    profile.refusedSettings
  ]
  const takesNone = refused.some((names) => names?.includes("stopSequences"))
  const refusesBlank = protocol.refusesBlankStops === true || isClaude(target)
  const unsent = stopSequences.filter((sequence) => takesNone || (refusesBlank && sequence.trim() === ""))
  if (unsent.length === 0) return unsent
  if (unsent.length > MAX_STOPS || unsent.some(({ length }) => length > MAX_STOP_CHARS)) {
    const limit = `at most ${MAX_STOPS} sequences of up to ${MAX_STOP_CHARS} characters`
    report.reject("invalidRequest", `request.settings.stopSequences must be ${limit} for ${modelName}.`)
  }
  const what = takesNone ? "no stop sequences" : "no stop sequence of white space alone"
  report.settingDropped("stopSequences", `${modelName} takes ${what}, so heddle cuts the text, and the rest is billed`)
  return unsent
}

export const withoutStops = (settings: ModelSettings, unsent: ReadonlyArray<string>): ModelSettings => {
  if (unsent.length === 0) return settings
  const left = new Set(unsent)
  return { ...settings, stopSequences: nonEmpty(settings.stopSequences?.filter((sequence) => !left.has(sequence))) }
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
  // The other protocols go up to 2, and a fallback or a gateway's caller does not know which model answers.
  if (settings.temperature !== undefined && settings.temperature > 1 && isClaude(target)) {
    report.settingChanged("temperature", settings.temperature, 1, `that is the most that ${modelName} takes`)
    return { ...settings, temperature: 1 }
  }
  return settings
}
