import type { ModelSettings } from "../../../../schema/ModelSettings.js"
import type { Target } from "../protocol.js"
import type { Report } from "../request/report.js"
import { fitEffort, isOff, withoutThinking } from "../request/settings.js"

/** These only say that thinking is on or off, which the effort says here. */
const IMPLIED_MODES = ["adaptive", "enabled", "disabled", "between_tools"]

export const canSwitchOff = ({ profile }: Target): boolean =>
  profile.thinkingAlwaysEnabled !== true && (profile.thinkingEfforts?.includes("none") ?? true)

const leastEffort = (target: Target, report: Report): string | undefined => {
  if (canSwitchOff(target)) return "none"
  const thinkingEfforts = target.profile.thinkingEfforts?.filter((effort) => effort !== "none")
  if (thinkingEfforts) return fitEffort("none", { ...target, profile: { ...target.profile, thinkingEfforts } }, report)
  report.settingDropped("thinking", `${target.modelName} cannot switch thinking off`)
  return undefined
}

/** Afterwards `thinking` holds only an effort that the model takes, and a mode and a summary that mean something here. */
export const fitReasoning = (settings: ModelSettings, target: Target, report: Report): ModelSettings => {
  const { thinking } = settings
  if (thinking === undefined) return settings
  if (target.profile.supportsThinking === false) return withoutThinking(settings, target, report)
  if (isOff(thinking)) return { ...settings, thinking: { effort: leastEffort(target, report) } }
  if (thinking.budgetTokens !== undefined)
    report.settingDropped("thinking.budgetTokens", "this protocol takes an effort instead")
  const mode = IMPLIED_MODES.includes(thinking.mode ?? "") ? undefined : thinking.mode
  return {
    ...settings,
    thinking: { effort: fitEffort(thinking.effort, target, report), mode, summary: thinking.summary }
  }
}

export const dropFromThinking = (
  settings: ModelSettings,
  field: "mode" | "summary",
  why: string,
  report: Report
): ModelSettings => {
  if (settings.thinking?.[field] === undefined) return settings
  report.settingDropped(`thinking.${field}`, why)
  return { ...settings, thinking: { ...settings.thinking, [field]: undefined } }
}
