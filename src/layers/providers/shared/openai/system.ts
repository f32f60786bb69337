// The chat templates of Qwen, Gemma and other open models refuse any system message but the first.
import type { Prompt, Protocol, SystemTurn } from "../protocol.js"
import { isClaude } from "../request/schemas.js"

/** Each part keeps its cache point, and static parts stay before dynamic ones. */
export const oneSystemTurn = ({ system }: Prompt): ReadonlyArray<SystemTurn> =>
  system.length <= 1 ? system : [{ role: "system", parts: system.flatMap(({ parts }) => parts) }]

/** Left in its place, a later system message spares the cache. Only GPT's profiles have the two cache flags. */
export const takesLaterSystem: NonNullable<Protocol["takesLaterSystem"]> = (target) => {
  const { supportsInlineSystem, derivesCacheKey, cacheBreakpoints } = target.profile
  const isGpt = derivesCacheKey === true || cacheBreakpoints === true
  return supportsInlineSystem ?? (isGpt || isClaude(target) || target.quirks.laterSystem === true)
}
