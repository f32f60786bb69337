import { partsOf } from "../../../../schema/cache/content.js"
import { isList, isObject, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import { objectsOf, textOf } from "../../../../schema/internal/wire.js"
import { type Received, type Refusals, refuse } from "../endpoint.js"

interface Located {
  readonly block: JsonObject
  readonly path: string
}

/** Messages of one role in a row, which Anthropic merges before it checks their order. */
export interface Turn {
  readonly role: Json | undefined
  readonly path: string
  readonly blocks: Array<Located>
}

const TOOL_ID = /^[a-zA-Z0-9_-]{1,64}$/

const locate = (content: Json | undefined, path: string): Array<Located> =>
  partsOf(content).map((block, at) => ({ block, path: isList(content) ? `${path}.${at}` : path }))

export const mergeTurns = (messages: Json | undefined): ReadonlyArray<Turn> => {
  const turns: Array<Turn> = []
  objectsOf(messages).forEach(({ role, content }, at) => {
    if (turns.length === 0 || turns.at(-1)!.role !== role) turns.push({ role, path: `messages.${at}`, blocks: [] })
    if (content === "") return
    for (const block of locate(content, `messages.${at}.content`)) turns.at(-1)!.blocks.push(block)
  })
  return turns
}

function* checkTexts(blocks: ReadonlyArray<Located>): Refusals {
  for (const { block, path } of blocks) {
    if (block.type === "text" && !textOf(block.text)?.trim())
      yield refuse(path, "text content blocks must contain non-whitespace text.")
    if (block.type === "tool_result" && isList(block.content))
      yield* checkTexts(locate(block.content, `${path}.content`))
  }
}

const ofType = (turn: Turn | undefined, type: string): ReadonlyArray<Located> =>
  turn?.blocks.filter(({ block }) => block.type === type) ?? []

function* checkToolUse(turns: ReadonlyArray<Turn>): Refusals {
  const seen = new Set<Json | undefined>()
  for (const [at, turn] of turns.entries()) {
    const open = new Set(ofType(turns[at - 1], "tool_use").map(({ block }) => block.id))
    for (const [position, { block, path }] of ofType(turn, "tool_result").entries()) {
      if (turn.role !== "user") yield refuse(path, "a tool_result block belongs in a user message.")
      if (!open.delete(block.tool_use_id))
        yield refuse(path, "each tool_result must answer, once, a tool_use of the message before it.")
      if (turn.blocks[position]!.block !== block)
        yield refuse(path, "tool_result blocks must come first in their turn.")
      if (block.status !== undefined && block.is_error !== undefined)
        yield refuse(path, "status and is_error cannot both be set.")
    }
    const answered = new Set(ofType(turns[at + 1], "tool_result").map(({ block }) => block.tool_use_id))
    for (const { block, path } of ofType(turn, "tool_use")) {
      if (turn.role !== "assistant") yield refuse(path, "a tool_use block belongs in an assistant message.")
      if (!TOOL_ID.test(textOf(block.id) ?? "")) yield refuse(`${path}.id`, `must match ${TOOL_ID.source}.`)
      if (seen.has(block.id)) yield refuse(`${path}.id`, "tool_use ids must be unique.")
      seen.add(block.id)
      if (!isObject(block.input)) yield refuse(`${path}.input`, "must be an object.")
      if (!answered.has(block.id)) yield refuse(path, "this tool_use has no tool_result in the next message.")
    }
  }
}

export function* checkTurns(turns: ReadonlyArray<Turn>, { body, rules: { offering } }: Received): Refusals {
  if (body.system !== "") yield* checkTexts(locate(body.system, "system"))
  for (const [at, { role, path, blocks }] of turns.entries()) {
    const next = turns[at + 1]
    const isPrefill = role === "assistant" && next === undefined
    if (role === "system") {
      if (offering?.supportsInlineSystem === false)
        yield refuse(`${path}.role`, "this model takes system text only in the top-level system field.")
      if (turns[at - 1]?.role !== "user" || (next !== undefined && next.role !== "assistant"))
        yield refuse(path, "a system message must follow a user turn, and be last or followed by an assistant turn.")
    } else if (role !== "user" && role !== "assistant") yield refuse(`${path}.role`, "must be 'user' or 'assistant'.")
    if (blocks.length === 0 && !isPrefill) yield refuse(`${path}.content`, "must not be empty.")
    yield* checkTexts(blocks)
    // A paused turn, which holds the provider's own work, is sent back to be continued.
    const isPaused = blocks.some(({ block }) =>
      /^(server_tool_use|mcp_tool_use|compaction)$/.test(textOf(block.type) ?? "")
    )
    if (isPrefill && !isPaused && offering?.supportsPrefill === false)
      yield refuse(path, "this model does not support prefill. The conversation must end with a user message.")
  }
  yield* checkToolUse(turns)
}
