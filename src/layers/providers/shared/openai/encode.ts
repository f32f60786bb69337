import type { Prompt, Protocol, SystemTurn } from "../protocol.js"
import type { Media } from "../request/content.js"
import { isClaude } from "../request/schemas.js"

/**
 * The chat templates of Qwen, Gemma and other open models refuse any system message but the first. Each part keeps its
 * cache point, and static parts stay before dynamic ones.
 */
export const oneSystemTurn = ({ system }: Prompt): ReadonlyArray<SystemTurn> =>
  system.length <= 1 ? system : [{ role: "system", parts: system.flatMap(({ parts }) => parts) }]

/** A later system message that stays in place keeps the cache valid. Only GPT's profiles have the two cache flags. */
export const takesLaterSystem: NonNullable<Protocol["takesLaterSystem"]> = (target) => {
  const { supportsInlineSystem, derivesCacheKey, cacheBreakpoints } = target.profile
  const isGpt = derivesCacheKey === true || cacheBreakpoints === true
  return supportsInlineSystem ?? (isGpt || isClaude(target) || target.quirks.laterSystem === true)
}

const EXTENSIONS = new Map([
  ["text/plain", "txt"],
  ["text/markdown", "md"],
  ["application/msword", "doc"],
  ["application/vnd.ms-excel", "xls"],
  ["application/vnd.openxmlformats-officedocument.wordprocessingml.document", "docx"],
  ["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"],
  ["application/vnd.openxmlformats-officedocument.presentationml.presentation", "pptx"]
])

/** OpenAI wants a name for an inline file, and tells the file's type by it. */
export const fileNameOf = ({ type }: Media): string =>
  `document.${EXTENSIONS.get(type) ?? type.slice(type.indexOf("/") + 1)}`
