// Usage does not show what conversations share, until one of them reads what it did not write. From then on, a first
// turn that reads nothing after its owner has paused is known to have lost that much.
import { LRUCache } from "lru-cache"
import { ttlMillis } from "../../schema/cache/cache.js"
import type { Usage } from "../../schema/Usage.js"
import { expiryRoot, formatIdle, formatPlace, type Place, type Revealed } from "./diagnosis.js"
import type { ParsedEntry } from "./entry.js"

interface Use {
  readonly entry: ParsedEntry
  readonly usage: Usage
  readonly keptTokens: number | undefined
  readonly ttl: string
  readonly usedAt: number | undefined
}

interface ColdStart {
  readonly use: Use
  readonly before: Use
  readonly idleMillis: number
}

/** Of one owner on one model. */
interface Opening {
  /** The least that has been read, as the owner may have several prompts. */
  readonly tokens: number
  readonly last: Use
  /** Those that wait for `tokens` to be known. */
  readonly coldStarts: ReadonlyArray<ColdStart>
}

const MAX_OPENINGS = 1000
const MAX_COLD_STARTS = 20

const missOf = ({ use: { entry, usage }, before, idleMillis }: ColdStart, lostTokens: number): Revealed => {
  const earlier: Place = { file: before.entry.file, line: before.entry.line }
  const message = `The opening that it probably shares with ${formatPlace(earlier, entry)} ${formatIdle(idleMillis, before.ttl)}`
  return {
    entry,
    usage,
    miss: { cause: "expired", lostTokens, earlier, message, idleMillis, root: expiryRoot(before.ttl) }
  }
}

interface Openings {
  /** Gives the first turns, this one included, that are now known to have found their opening expired. */
  readonly take: (use: Use, place: "first" | "afterExpiry" | "later") => ReadonlyArray<Revealed>
}

export const makeOpenings = (): Openings => {
  const openings = new LRUCache<string, Opening>({ max: MAX_OPENINGS })
  return {
    take: (use, place) => {
      const { entry, usage, keptTokens } = use
      if (!keptTokens) return []
      const key = JSON.stringify([entry.owner, entry.outline.provider, entry.outline.model])
      const known = openings.get(key)
      const borrowed = place === "later" ? 0 : usage.cacheReadTokens
      const tokens = Math.min(known?.tokens ?? Infinity, borrowed || Infinity)

      const idleMillis = (entry.at ?? -Infinity) - (known?.last.usedAt ?? Infinity)
      const isCold = known && place === "first" && borrowed === 0 && idleMillis >= ttlMillis(known.last.ttl)
      const coldStarts = [...(known?.coldStarts ?? []), ...(isCold ? [{ use, before: known.last, idleMillis }] : [])]
      openings.set(key, {
        tokens,
        last: use,
        coldStarts: tokens === Infinity ? coldStarts.slice(-MAX_COLD_STARTS) : []
      })
      return coldStarts.filter(({ use }) => use.keptTokens! >= tokens).map((start) => missOf(start, tokens))
    }
  }
}
