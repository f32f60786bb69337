import { sha256 } from "../internal/digest.js"
import type { Outline, Section } from "./outline.js"
import { isInPrefix, type Rules } from "./rules.js"

/** The prompt up to the end of one block. */
export interface Prefix {
  /** Equal for two requests exactly when the provider could serve this much of one from the cache of the other. */
  readonly key: string
  readonly tokens: number
}

const REACHED: Record<Section, ReadonlyArray<Section>> = {
  tools: ["tools"],
  system: ["tools", "system"],
  messages: ["tools", "system", "messages"]
}

/** The paths of the settings on which the cache of a section depends. */
export const settingsBehind = (section: Section, { invalidation }: Rules): ReadonlyArray<string> =>
  Object.keys(invalidation).filter((path) => REACHED[section].includes(invalidation[path]!))

/** One for each block. Each key is made from the one before it, so the work is linear. */
export const prefixesOf = (outline: Outline, rules: Rules): ReadonlyArray<Prefix> => {
  let prefix: Prefix = { key: JSON.stringify([outline.provider, outline.model]), tokens: 0 }
  let section: Section | undefined
  return outline.blocks.map((block) => {
    if (!isInPrefix(block, rules)) return prefix
    const settings =
      block.section === section ? [] : settingsBehind(block.section, rules).map((path) => outline.settings[path])
    section = block.section
    return (prefix = { key: sha256(prefix.key + settings.join() + block.digest), tokens: prefix.tokens + block.tokens })
  })
}
