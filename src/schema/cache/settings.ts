import { isObject, type Json, type JsonObject } from "../internal/json.js"
import { isPresent, objectOf, objectsOf } from "../internal/wire.js"
import { spellFields } from "./content.js"
import type { Section } from "./outline.js"

/** For each setting, by its path in the body, the section from which a change of it loses the cache. */
export type Invalidation = Readonly<Record<string, Section>>

/** With the names that Claude's settings have on OpenAI's protocols. `images` and `citations` say that there are any. */
export const CLAUDE: Invalidation = {
  speed: "system",
  citations: "system",
  "output_config.format": "system",
  response_format: "system",
  "text.format": "system",
  tool_choice: "messages",
  images: "messages",
  thinking: "messages",
  "output_config.effort": "messages",
  reasoning_effort: "messages",
  "reasoning.effort": "messages",
  "reasoning.max_tokens": "messages"
}

export const OPENAI: Invalidation = {
  prompt_cache_key: "tools",
  service_tier: "tools",
  response_format: "tools",
  "text.format": "tools",
  reasoning_effort: "tools",
  "reasoning.effort": "tools",
  verbosity: "tools",
  "text.verbosity": "tools"
}

const PATHS = Object.keys({ ...CLAUDE, ...OPENAI }).map((path) => [path, path.split(".")] as const)

/** Stating a default is the same as leaving it out. */
const DEFAULTS: Readonly<Record<string, ReadonlyArray<string>>> = {
  speed: ["standard"],
  tool_choice: ["auto", '{"type":"auto"}'],
  service_tier: ["auto", "default"],
  response_format: ['{"type":"text"}'],
  "text.format": ['{"type":"text"}']
}

const spell = (value: Json): string =>
  typeof value === "string" ? value : isObject(value) ? spellFields(value) : JSON.stringify(value)

const findToggles = (body: JsonObject): JsonObject => {
  const parts = objectsOf(body.messages)
    .flatMap(({ content }) => objectsOf(content))
    .flatMap((part) => [part, ...objectsOf(part.content)])
  return {
    images: parts.some(({ type }) => type === "image" || type === "image_url") || undefined,
    citations: parts.some(({ citations }) => objectOf(citations).enabled === true) || undefined
  }
}

/** The text of each setting that some cache depends on. */
export const readSettings = (body: JsonObject): Readonly<Record<string, string>> => {
  const source = { ...body, ...findToggles(body) }
  const settings: Record<string, string> = {}
  for (const [path, keys] of PATHS) {
    const value = keys.reduce<Json | undefined>((holder, key) => objectOf(holder)[key], source)
    if (!isPresent(value)) continue
    const text = spell(value)
    if (!DEFAULTS[path]?.includes(text)) settings[path] = text
  }
  return settings
}
