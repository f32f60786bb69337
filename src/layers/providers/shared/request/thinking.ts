import type { ModelSettings, Thinking } from "../../../../schema/ModelSettings.js"
import type { Target } from "../protocol.js"
import type { Report } from "./report.js"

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
