import type { JsonObject } from "../../../schema/internal/json.js"
import { objectOf, objectsOf } from "../../../schema/internal/wire.js"
import type { ModelProfile } from "../../../schema/ModelProfile.js"
import type { Part } from "../../../schema/Part.js"
import { checkLifetimeOrder, countOverLimit, type Slot } from "../shared/claude/cache.js"
import type { CacheLayout, CacheRules, Point, Prompt } from "../shared/protocol.js"
import type { Report } from "../shared/request/report.js"

/** Not known for an id that names no model, unless the caller has named its family. */
export const knownToTakePoints = ({ cachePointBlocks, bedrockFamily }: ModelProfile): boolean =>
  cachePointBlocks ?? (bedrockFamily === "claude" || bedrockFamily === "nova")

const takesPoints = ({ promptCache, cachePointBlocks }: ModelProfile): boolean =>
  promptCache !== false && cachePointBlocks !== false

const holds = (part: Part, { bedrockFamily }: ModelProfile): boolean => {
  if (part.type === "thinking" || part.type === "opaque") return false
  // A point straight after any document but a PDF is refused.
  if (part.type === "file") return /^(image\/|video\/|application\/pdf)/i.test(part.mediaType)
  return bedrockFamily !== "nova" || part.type === "text"
}

const layout = ({ profile, settings }: Prompt): CacheLayout => {
  // A model that takes no points refuses the whole request.
  if (!knownToTakePoints(profile)) return { slots: 0 }
  const tools = profile.bedrockFamily === "nova" ? false : settings.bedrockCacheToolDefinitions
  return {
    marksTools: profile.bedrockFamily === "claude",
    options: { tools, instructions: settings.bedrockCacheInstructions }
  }
}

export const cacheRules = (profile: ModelProfile): CacheRules | undefined =>
  takesPoints(profile) ? { holds: (part) => holds(part, profile), layout } : undefined

/** The block for a cache point, or none. Without a `ttl` the lifetime is left to Bedrock. */
export const cachePointBlocks = (
  point: Pick<Point, "ttl"> | undefined,
  { modelName, profile }: Prompt,
  report: Report
): ReadonlyArray<JsonObject> => {
  if (point === undefined) return []
  const lasts5m = profile.bedrockFamily === "nova"
  if (lasts5m && point.ttl === "1h")
    report.settingChanged("cachePoint.ttl", "1h", "5m", `${modelName} has no other lifetime`)
  return [{ cachePoint: { type: "default", ttl: lasts5m ? undefined : point.ttl } }]
}

export const optionBlocks = (
  name: "bedrockCacheInstructions" | "bedrockCacheToolDefinitions",
  prompt: Prompt,
  report: Report
): ReadonlyArray<JsonObject> => {
  const { settings, profile, modelName } = prompt
  const option = settings[name]
  if (!option) return []
  const refused = !takesPoints(profile) || (profile.bedrockFamily === "nova" && name === "bedrockCacheToolDefinitions")
  if (!refused) return cachePointBlocks({ ttl: option === true ? undefined : option }, prompt, report)
  report.cachePointDropped("unsupported", `settings.${name}`, `${modelName} takes none there`)
  return []
}

const pointsIn = (blocks: JsonObject[string], path: string): ReadonlyArray<Slot & { readonly block: JsonObject }> =>
  objectsOf(blocks).flatMap((block, at) =>
    block.cachePoint === undefined
      ? []
      : [{ block, position: `${path}[${at}]`, ttl: objectOf(block.cachePoint).ttl ?? "5m" }]
  )

/** Trims the oldest message points to fit the slots, then rejects any layout that Bedrock would. */
export const checkCacheLayout = (body: JsonObject, report: Report): JsonObject => {
  const messages = objectsOf(body.messages)
  const fixed = [...pointsIn(objectOf(body.toolConfig).tools, "toolConfig.tools"), ...pointsIn(body.system, "system")]
  const inMessages = messages.flatMap(({ content }, at) => pointsIn(content, `messages[${at}].content`))
  const invalid = [...fixed, ...inMessages].find(({ ttl }) => ttl !== "5m" && ttl !== "1h")
  if (invalid !== undefined) {
    report.reject(
      "invalidCacheControl",
      `The cache point at ${invalid.position} is not valid. Its ttl must be "5m" or "1h".`
    )
  }
  const over = countOverLimit("Bedrock", fixed, inMessages, report)
  checkLifetimeOrder("Bedrock", [...fixed, ...inMessages.slice(over)], report)
  if (over === 0) return body
  const dropped = new Set(inMessages.slice(0, over).map(({ block }) => block))
  const trim = (message: JsonObject): JsonObject => ({
    ...message,
    content: objectsOf(message.content).filter((block) => !dropped.has(block))
  })
  return { ...body, messages: messages.map(trim) }
}
