// The simulator keeps no record of the thinking that it gave out: a signature holds all that checking it takes.
import type { Block } from "../../../../schema/cache/outline.js"
import { sha256 } from "../../../../schema/internal/digest.js"
import { objectOf, textOf } from "../../../../schema/internal/wire.js"
import { type Received, type Refusals, refuse } from "../endpoint.js"
import type { Turn } from "./turns.js"

const MARK = "simulated"

/** These tie a thinking block to the prompt before it. */
const BINDS_THINKING = /^anthropic\/claude-((opus|sonnet)-5-[5-9]|fable-5-\d)$/

const seal = (text: string): string => sha256(text).slice(0, 16)

const extend = (context: string, { kind, digest }: Block): string =>
  kind === "thinking" ? context : seal(context + digest)

export const sign = (thinking: string, { outline }: Received): string =>
  [MARK, seal(thinking), outline.blocks.reduce(extend, "")].join(".")

/** A signature from elsewhere is taken on trust. */
export function* checkSignatures(turns: ReadonlyArray<Turn>, { body, outline, rules }: Received): Refusals {
  const isBound =
    BINDS_THINKING.test(rules.offering?.model ?? "") &&
    objectOf(objectOf(body.thinking).block_binding).prefix_mismatch_behavior !== "drop_block"
  // The blocks of the turns are the last of the outline.
  let next = outline.blocks.length - turns.reduce((sum, { blocks }) => sum + blocks.length, 0)
  let context = outline.blocks.slice(0, next).reduce(extend, "")
  for (const { blocks } of turns) {
    for (const { block, path } of blocks) {
      if (block.type !== "thinking") continue
      const signature = textOf(block.signature)
      if (signature === undefined) return yield refuse(`${path}.signature`, "a thinking block needs its signature.")
      const [mark, text, boundTo] = signature.split(".")
      if (mark !== MARK) continue
      if (text !== seal(textOf(block.thinking) ?? "")) yield refuse(path, "a thinking block cannot be modified.")
      if (isBound && boundTo !== context)
        yield refuse(path, "the system prompt, tools or messages before this thinking block have changed.")
    }
    context = outline.blocks.slice(next, (next += blocks.length)).reduce(extend, context)
  }
}
