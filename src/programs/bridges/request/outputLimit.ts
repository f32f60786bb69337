import { namesClaude } from "../../../schema/cache/address.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import { type ModelTarget, withTargetOverride } from "../../../services/internal/targetOverride.js"

const allowAll = (target: ModelTarget): ModelTarget => {
  const { modelName, profile, defaultSettings } = target
  const needsLimit = namesClaude(modelName) && (profile.protocol === "anthropic" || profile.protocol === "bedrock")
  if (!needsLimit || defaultSettings.maxTokens !== undefined) return target
  return { ...target, defaultSettings: { ...defaultSettings, maxTokens: profile.maxOutputTokens } }
}

/**
 * Claude has to be given an output limit. An app that sets none is used to the model's whole output, and heddle's own
 * default would cut its replies short. Each model of a fallback list gets its own.
 */
export const withWholeOutput = (request: ModelRequest): ModelRequest => withTargetOverride(request, allowAll)
