import { sha256 } from "../internal/digest.js"
import { type Block, type Outline, Section } from "./outline.js"
import { isInPrefix, type Rules } from "./rules.js"

/** The prompt up to the end of one block. */
export interface Prefix {
  /** Equal for two requests exactly when the provider could serve this much of one from the cache of the other. */
  readonly key: string
  readonly tokens: number
}

const rank = (section: Section): number => Section.literals.indexOf(section)

/** The paths of the settings on which the cache of a section depends. */
const settingsBehind = (section: Section, { invalidation }: Rules): ReadonlyArray<string> =>
  Object.keys(invalidation).filter((path) => rank(invalidation[path]!) <= rank(section))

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

/** The first thing, in the provider's order, that keeps a request from continuing an earlier one. */
export interface Difference {
  readonly cause: "modelChanged" | "cacheKeyChanged" | "settingsChanged" | `${Section}Changed`
  /** Of the setting, or of the block: in the later request, unless the block is gone from it. */
  readonly path: string
  /** Of the blocks that come before it. */
  readonly sharedTokens: number
  /** Where a block differs, its index in each outline. One is absent if the block was added or removed. */
  readonly before?: number | undefined
  readonly after?: number | undefined
}

const cachedBlocks = ({ blocks }: Outline, rules: Rules): ReadonlyArray<{ block: Block; index: number }> =>
  blocks.flatMap((block, index) => (isInPrefix(block, rules) ? [{ block, index }] : []))

/** Gives `undefined` if one request is the beginning of the other. Moving a cache point is no difference. */
export const firstDifference = (before: Outline, after: Outline, rules: Rules): Difference | undefined => {
  if (before.model !== after.model || before.provider !== after.provider)
    return { cause: "modelChanged", path: "model", sharedTokens: 0 }

  const olds = cachedBlocks(before, rules)
  let sharedTokens = 0
  let section: Section | undefined
  for (const [at, next] of cachedBlocks(after, rules).entries()) {
    const old = olds[at]
    if (old === undefined) break
    // Where one request has moved on to the next section, the block that the other still has is the difference.
    const order = rank(old.block.section) - rank(next.block.section)
    const block = order < 0 ? old.block : next.block
    if (block.section !== section) {
      section = block.section
      const path = settingsBehind(section, rules).find((path) => before.settings[path] !== after.settings[path])
      if (path)
        return { cause: path === "prompt_cache_key" ? "cacheKeyChanged" : "settingsChanged", path, sharedTokens }
    }
    if (old.block.digest !== next.block.digest) {
      return {
        cause: `${block.section}Changed`,
        path: block.path,
        sharedTokens,
        before: order > 0 ? undefined : old.index,
        after: order < 0 ? undefined : next.index
      }
    }
    sharedTokens += block.tokens
  }
  return undefined
}

/** In UTF-16 units from 0, and never inside a character. `undefined` if the texts are equal. */
export const firstOffset = (before: string, after: string): number | undefined => {
  if (before === after) return undefined
  let offset = 0
  while (before.charCodeAt(offset) === after.charCodeAt(offset)) offset++
  return offset > 0 && /[\ud800-\udbff]/.test(before[offset - 1]!) ? offset - 1 : offset
}
