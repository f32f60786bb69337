// Claude reads, bills and caches text about tools that no request holds. With few tools it is most of the prompt.
import type { JsonObject } from "../internal/json.js"
import { objectsOf, textOf } from "../internal/wire.js"
import { formatFields, type Placed } from "./blocks.js"

/** Anthropic's instructions for tool use. One part opens the prompt, and the other follows the system prompt. */
const BEFORE_TOOLS = 175
const AFTER_SYSTEM = 320

/** The markup around a call or a result, with its id and name. */
const CALL_MARKUP = 30

/** A request only names one of Anthropic's own tools. These are the sizes of their definitions, by type. */
const BUILT_IN = Object.entries({ tool_search: 190, bash: 245, text_editor: 700, computer: 1200, web_search: 1600 })
const OTHER_BUILT_IN = 500

const builtInTokens = (type: string | undefined): number =>
  type === undefined || !/_\d{8}$/.test(type)
    ? 0
    : (BUILT_IN.find(([name]) => type.startsWith(name))?.[1] ?? OTHER_BUILT_IN)

/** For each block, an estimate of what Claude reads there beside the block's own text. `count` sizes a text. */
export const hiddenTokens = (
  placed: ReadonlyArray<Placed>,
  body: JsonObject,
  count: (text: string) => number
): ReadonlyArray<number> => {
  const hasTools = placed[0]?.section === "tools"
  const firstMessage = placed.findIndex(({ section }) => section === "messages")
  const deferred = new Map(
    objectsOf(body.tools).flatMap((tool) => (tool.defer_loading === true ? [[textOf(tool.name), tool] as const] : []))
  )
  // A reference to a deferred tool is replaced by its definition.
  const loadedBy = (text: string): number =>
    [...text.matchAll(/"tool_name":"([\w-]+)"/g)].reduce((sum, [, name]) => {
      const tool = deferred.get(name)
      return tool === undefined ? sum : sum + count(formatFields(tool))
    }, 0)

  return placed.map(({ content: { kind, text, toolType } }, at) => {
    const instructions = !hasTools ? 0 : at === 0 ? BEFORE_TOOLS : at === firstMessage ? AFTER_SYSTEM : 0
    const markup = kind === "toolCall" || kind === "toolResult" ? CALL_MARKUP : 0
    const loaded = deferred.size > 0 && (kind === "toolResult" || kind === "other") ? loadedBy(text) : 0
    return instructions + markup + loaded + builtInTokens(toolType)
  })
}
