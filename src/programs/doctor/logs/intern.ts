import { LRUCache } from "lru-cache"
import type { Block } from "../../../schema/cache/outline.js"
import type { Prompt } from "./request.js"

const MAX_BYTES = 8 * 2 ** 20
const BLOCK_BYTES = 400

/** Roughly what a request takes in memory, if it shares nothing. */
export const bytesOf = ({ outline, texts = [] }: Prompt): number =>
  1000 + BLOCK_BYTES * outline.blocks.length + texts.reduce((sum, { length }) => sum + length, 0)

/** The rest of a block follows from its digest. */
const isSame = (a: Block, b: Block): boolean =>
  a.path === b.path && a.section === b.section && a.tokens === b.tokens && a.point === b.point

/** Each turn repeats the turns before it. This gives it their blocks and texts, so that its own copies can be freed. */
export const makeInterner = (): (<P extends Prompt>(prompt: P) => P) => {
  const known = new LRUCache<string, { block: Block; readonly text: string }>({
    maxSize: MAX_BYTES,
    sizeCalculation: ({ text }) => BLOCK_BYTES + text.length
  })
  return (prompt) => {
    const { outline, texts } = prompt
    if (texts === undefined) return prompt
    const shared = outline.blocks.map((block, at) => {
      const text = texts[at]!
      const earlier = known.get(block.digest)
      if (earlier === undefined) known.set(block.digest, { block, text })
      else if (!isSame(earlier.block, block)) earlier.block = block
      return { block: earlier?.block ?? block, text: earlier?.text ?? text }
    })
    const blocks = shared.map(({ block }) => block)
    return { ...prompt, outline: { ...outline, blocks }, texts: shared.map(({ text }) => text) }
  }
}
