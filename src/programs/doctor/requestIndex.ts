// Sorts a log into conversations. No ids are needed: a request belongs with the one whose prompt it repeats.
import { LRUCache } from "lru-cache"
import type { Outcome } from "../../schema/cache/cache.js"
import type { Block, Outline } from "../../schema/cache/outline.js"
import type { Rules } from "../../schema/cache/rules.js"
import { sha256 } from "../../schema/internal/digest.js"
import type { Debts, Root } from "./diagnosis.js"
import type { ParsedEntry } from "./entry.js"

/** A block's lookup keys: its digest, and the samples that survive an edit. */
const keysOf = ({ digest, samples }: Block): ReadonlyArray<string> => [digest, ...(samples ?? [])]

/** The blocks of a later request that an earlier one had too, anywhere in it, whole or with a small edit. */
interface Overlap {
  readonly tokens: number
  /** Of those that the earlier request left in the cache. */
  readonly keptTokens: number
  /** The index in the later request of the last of them, or -1. */
  readonly last: number
  /** The highest index of one of them in the earlier request, or -1. */
  readonly lastEarlier: number
  /** The later request holds the end of the earlier one, and goes on after it. */
  readonly goesOn: boolean
}

const overlapOf = (earlier: Outline, keptBlocks: number, later: Outline): Overlap => {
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

  const overlap = { tokens: 0, keptTokens: 0, last: -1, lastEarlier: -1, goesOn: false }
  for (const [at, block] of later.blocks.entries()) {
    const match = keysOf(block).reduce<number | undefined>((found, key) => found ?? take(key), undefined)
    if (match === undefined) continue
    taken.add(match)
    const { tokens, digest } = earlier.blocks[match]!
    // A block's count may include hidden tokens, which depend on its place.
    const shared = digest === block.digest ? block.tokens : Math.min(block.tokens, tokens)
    overlap.tokens += shared
    if (match < keptBlocks) overlap.keptTokens += shared
    overlap.last = at
    overlap.lastEarlier = Math.max(overlap.lastEarlier, match)
    overlap.goesOn ||= match === earlier.blocks.length - 1 && digest === block.digest && at < later.blocks.length - 1
  }
  return overlap
}

/** What is remembered of a request. */
export interface PastRequest extends Omit<ParsedEntry, "texts">, Pick<Outcome, "keptBlocks" | "unkept"> {
  /** How many times in a row its prompt has been an edited copy of another conversation's. */
  readonly edits: number
  readonly rules: Rules
  readonly debts: Debts
  /** The root cause of the latest edit of its conversation's history. */
  readonly historyRoot: Root | undefined
  /** When it was sent, or last renewed. */
  usedAt: number | undefined
}

export interface Relation {
  readonly earlier: PastRequest
  /**
   * - `exact`: the earlier request is the beginning of this one.
   * - `conversation`: this one goes on from it, with something changed.
   * - `repeat`: it has the same messages, which two conversations may also open with.
   * - `likeness`: they have much in common, and may be two conversations.
   */
  readonly kind: "exact" | "conversation" | "repeat" | "likeness"
  readonly overlap: Overlap
}

export const continues = ({ kind }: Relation): boolean => kind === "exact" || kind === "conversation"

interface Located {
  readonly relation: Relation | undefined
  /** Adds the request to the index. */
  readonly remember: (seen: PastRequest) => void
  /** For a renewal: the earlier request counts as used again. */
  readonly renew: () => void
}

export interface RequestIndex {
  /** Finds the earlier request that this one repeats. */
  readonly locate: (entry: ParsedEntry, outcome: Outcome) => Located
  /** The request that last used these tools and this system prompt, or an edited copy of them. */
  readonly neighbour: (outline: Outline) => Relation | undefined
  readonly textOf: (block: Block) => string | undefined
}

// These bound the memory that a log of any length takes.
const MAX_BLOCKS = 60_000
const MAX_KEYS = 80_000
const MAX_TEXT = 12_000_000

/** A key for the messages up to each block, whatever stands before them. Reasoning does not survive a new provider. */
const messageKeys = ({ blocks }: Outline): ReadonlyArray<string> => {
  let key = ""
  return blocks
    .filter(({ section, kind }) => section === "messages" && kind !== "thinking")
    .map(({ digest }) => (key = sha256(key + digest)))
}

const relationTo = (earlier: PastRequest, outline: Outline, kind?: Relation["kind"]): Relation => {
  const overlap = overlapOf(earlier.outline, earlier.keptBlocks, outline)
  return { earlier, overlap, kind: kind ?? (overlap.goesOn ? "conversation" : "likeness") }
}

const longestOf = (blocks: ReadonlyArray<Block>): Block | undefined =>
  blocks.reduce<Block | undefined>((best, block) => (block.tokens > (best?.tokens ?? -1) ? block : best), undefined)

export const makeRequestIndex = (): RequestIndex => {
  const requests = new LRUCache<number, PastRequest>({
    maxSize: MAX_BLOCKS,
    sizeCalculation: ({ outline }) => Math.min(outline.blocks.length + 2, MAX_BLOCKS)
  })
  // Requests are known by a serial number, as lines repeat from file to file.
  const serials = new WeakMap<PastRequest, number>()
  const parents = new WeakMap<PastRequest, number>()
  let count = 0
  const holders = new LRUCache<string, number>({ max: MAX_KEYS })
  const texts = new LRUCache<string, string>({ maxSize: MAX_TEXT, sizeCalculation: ({ length }) => length + 200 })

  const holder = (key: string): PastRequest | undefined => requests.get(holders.get(key) ?? 0)
  const lastHolder = (keys: ReadonlyArray<string>): PastRequest | undefined => holder(keys.findLast(holder) ?? "")

  const relate = (outline: Outline, prefixes: ReadonlyArray<string>, messages: ReadonlyArray<string>) => {
    const to = (earlier: PastRequest, kind?: Relation["kind"]): Relation => relationTo(earlier, outline, kind)
    const exact = lastHolder(prefixes)
    if (exact !== undefined) return to(exact, "exact")
    const extended = lastHolder(messages.slice(0, -1))
    if (extended !== undefined) return to(extended, "conversation")

    const repeated = lastHolder(messages.slice(-1))
    const known = outline.blocks.filter((block) => keysOf(block).some(holder))
    const clues = [known.at(-1), longestOf(known), known.find(({ section }) => section === "messages"), known[0]]
    const candidates = new Set(clues.flatMap((block) => (block && lastHolder(keysOf(block).toReversed())) ?? []))
    return [...(repeated ? [to(repeated, "repeat")] : []), ...[...candidates].map((earlier) => to(earlier))].sort(
      (a, b) => b.overlap.tokens - a.overlap.tokens
    )[0]
  }

  /** A request outlives its first continuation, which may be a side call that its conversation does not go on from. */
  const replace = ({ earlier, kind }: Relation, later: PastRequest): void => {
    requests.delete(parents.get(earlier) ?? 0)
    if (kind === "exact") parents.set(later, serials.get(earlier)!)
    else requests.delete(serials.get(earlier)!)
  }

  return {
    textOf: ({ digest }) => texts.get(digest),
    neighbour: (outline) => {
      const block = longestOf(outline.blocks.filter(({ section }) => section !== "messages"))
      const earlier = block && requests.get(Math.max(...keysOf(block).map((key) => holders.get(key) ?? 0)))
      return earlier && relationTo(earlier, outline, "likeness")
    },
    locate: ({ outline, texts: given, at }, outcome) => {
      const prefixes = outcome.prefixes.map(({ key }) => key)
      const messages = messageKeys(outline)
      const relation = relate(outline, prefixes, messages)
      const remember = (seen: PastRequest): void => {
        if (relation !== undefined && continues(relation)) replace(relation, seen)
        serials.set(seen, ++count)
        requests.set(count, seen)
        for (const key of [...outline.blocks.flatMap(keysOf), prefixes.at(-1), messages.at(-1)]) {
          if (key !== undefined) holders.set(key, count)
        }
        for (const [at, { digest }] of given ? outline.blocks.entries() : []) {
          if (texts.get(digest) === undefined) texts.set(digest, given![at])
        }
      }
      const renew = (): void => {
        if (relation?.kind === "exact") relation.earlier.usedAt = at ?? relation.earlier.usedAt
      }
      return { relation, remember, renew }
    }
  }
}
