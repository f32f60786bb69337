import type { Block, Outline } from "../../schema/cache/outline.js"

/** What finds a block again: its digest, and the samples that survive an edit of it. */
export const keysOf = ({ digest, samples }: Block): ReadonlyArray<string> => [digest, ...(samples ?? [])]

/** The blocks of a later request that an earlier one had too, anywhere in it, whole or with a small edit. */
export interface Overlap {
  readonly tokens: number
  /** Of those that the earlier request left in the cache. */
  readonly keptTokens: number
  /** The index in the later request of the last of them, or -1. */
  readonly last: number
  /** The later request holds the end of the earlier one, and goes on after it. */
  readonly goesOn: boolean
}

export const overlapOf = (earlier: Outline, keptBlocks: number, later: Outline): Overlap => {
  const indexes = new Map<string, Array<number>>()
  for (let at = earlier.blocks.length - 1; at >= 0; at--) {
    for (const key of keysOf(earlier.blocks[at]!)) {
      const list = indexes.get(key)
      if (list === undefined) indexes.set(key, [at])
      else list.push(at)
    }
  }
  // Each earlier block is matched once, or a repeated "ok" would count again and again.
  const taken = new Set<number>()
  const take = (key: string): number | undefined => {
    const list = indexes.get(key) ?? []
    while (taken.has(list.at(-1) ?? -1)) list.pop()
    return list.pop()
  }

  const overlap = { tokens: 0, keptTokens: 0, last: -1, goesOn: false }
  for (const [at, block] of later.blocks.entries()) {
    const match = keysOf(block).reduce<number | undefined>((found, key) => found ?? take(key), undefined)
    if (match === undefined) continue
    taken.add(match)
    const { tokens, digest } = earlier.blocks[match]!
    const shared = Math.min(block.tokens, tokens)
    overlap.tokens += shared
    if (match < keptBlocks) overlap.keptTokens += shared
    overlap.last = at
    overlap.goesOn ||= match === earlier.blocks.length - 1 && digest === block.digest && at < later.blocks.length - 1
  }
  return overlap
}
