import { type Block, type Outline, type Point, tokensIn } from "./outline.js"
import { type Prefix, prefixesOf, type Rules } from "./rules.js"

interface Write {
  /** The prefix ends with the block at this index. */
  readonly block: number
  readonly ttl: string
}

/** Where a request writes to the cache, and where it looks for entries. */
interface Points {
  /** In the order of the prompt. */
  readonly writes: ReadonlyArray<Write>
  /** Whether the provider would find an entry that ends with this block. */
  readonly reaches: (block: number) => boolean
}

/** The positions that one of Claude's points tries, its own included. */
export const LOOK_BACK = 20
const WRITE_SLOTS = 4
const MATCHED_BREAKPOINTS = 80

const writeAt = (block: number, point: Point, usualTtl: string): Write => ({
  block,
  ttl: point === true ? usualTtl : point
})

const markedIn = (blocks: ReadonlyArray<Block>, usualTtl: string): Array<Write> =>
  blocks.flatMap(({ point }, at) => (point ? [writeAt(at, point, usualTtl)] : []))

const positionsOf = (blocks: ReadonlyArray<Block>, { runsCountOnce }: Rules): ReadonlyArray<number> => {
  let position = 0
  return blocks.map(({ kind }, at) => {
    const continuesRun = (kind === "toolCall" || kind === "toolResult") && blocks[at - 1]?.kind === kind
    return runsCountOnce && continuesRun ? position : ++position
  })
}

const withMarks = ({ blocks, automaticPoint }: Outline, rules: Rules): Points => {
  const marked = markedIn(blocks, "5m")
  const last = blocks.findLastIndex(({ kind }) => kind !== "thinking")
  if (automaticPoint && last >= 0 && !blocks[last]!.point) marked.push(writeAt(last, automaticPoint, "5m"))
  // Anthropic refuses more. Where a proxy trims them first, the newest are assumed to stay.
  const writes = marked.slice(-WRITE_SLOTS)
  const positions = positionsOf(blocks, rules)
  return {
    writes,
    reaches: (at) => writes.some(({ block }) => at <= block && positions[block]! - positions[at]! < LOOK_BACK)
  }
}

const withBreakpoints = ({ blocks, explicitOnly, ttl = "30m" }: Outline): Points => {
  const marked = markedIn(blocks, ttl)
  const oldest = marked.at(-MATCHED_BREAKPOINTS)?.block ?? 0
  if (explicitOnly) {
    return { writes: marked.slice(-WRITE_SLOTS), reaches: (at) => at >= oldest && blocks[at]!.point !== undefined }
  }
  const implicit = blocks.length === 0 || blocks.at(-1)!.point ? [] : [{ block: blocks.length - 1, ttl }]
  return { writes: [...marked.slice(1 - WRITE_SLOTS), ...implicit], reaches: (at) => at >= oldest }
}

export const pointsOf = (outline: Outline, rules: Rules): Points => {
  switch (rules.scheme) {
    case "marks":
      return withMarks(outline, rules)
    case "breakpoints":
      return withBreakpoints(outline)
    case "automatic":
      return {
        writes: outline.blocks.map((_, block) => ({ block, ttl: outline.retention ?? "5m" })),
        reaches: () => true
      }
    case "none":
      return { writes: [], reaches: () => false }
  }
}

/** A longer prefix than the one read was written earlier, and the request still missed it. */
export interface Missed {
  /** `pending`: the request that writes it had not been answered yet. `unmarked`: this request has no point at or after it. */
  readonly reason: "expired" | "pending" | "lookBackExceeded" | "unmarked"
  /** The index of its last block. */
  readonly block: number
  /** Of the whole prefix, the part that was read included. */
  readonly tokens: number
  readonly ttl: string
  /** Since it was last written or read. */
  readonly idleMillis: number
}

/** What the cache did with one request. Token counts are estimates. */
export interface Outcome {
  /** All input, reads and writes included. */
  readonly inputTokens: number
  readonly readTokens: number
  /** How many blocks, from the first, were read. */
  readonly readBlocks: number
  /** The writes that are charged for: none under automatic caching. */
  readonly writeTokens: number
  readonly writeTokensByTtl: Readonly<Record<string, number>>
  /** How many blocks, from the first, a later request can read. */
  readonly keptBlocks: number
  /** Why nothing was kept, on a model that caches. */
  readonly unkept: "noCachePoint" | "belowMinimum" | undefined
  readonly missed: Missed | undefined
  /** One for each block. Requests that share a key share the prompt that far, which sorts a log into conversations. */
  readonly prefixes: ReadonlyArray<Prefix>
}

interface PrefixCache {
  /** Times are in milliseconds. Lifetimes count from `startedAt`, and new entries can be read from `answeredAt`. */
  readonly serve: (outline: Outline, rules: Rules, startedAt: number, answeredAt?: number) => Outcome
}

interface Entry {
  readonly ttl: string
  readonly usedAt: number
  readonly readyAt: number
}

/** Automatic caches match in steps of this many tokens. */
export const STEP = 128

/** The two lifetimes of each scheme that charges for writes, and the count of the writes that have the long one. */
export const LIFETIMES = {
  marks: { usual: "5m", long: "1h", longWrites: "cacheWrite1hTokens" },
  breakpoints: { usual: "30m", long: "12h", longWrites: "cacheWrite12hTokens" }
} as const

export const ttlMillis = (ttl: string): number => parseInt(ttl) * (ttl.endsWith("h") ? 3_600_000 : 60_000)

const isExpired = ({ ttl, usedAt }: Entry, now: number): boolean => now - usedAt >= ttlMillis(ttl)

/** Each stretch after the part that was read is charged at the lifetime of the point that ends it. */
const chargeWrites = (writes: ReadonlyArray<Write>, prefixes: ReadonlyArray<Prefix>, readTokens: number) => {
  const byTtl: Record<string, number> = {}
  let covered = readTokens
  for (const { block, ttl } of writes) {
    const { tokens } = prefixes[block]!
    if (tokens <= covered) continue
    byTtl[ttl] = (byTtl[ttl] ?? 0) + tokens - covered
    covered = tokens
  }
  return { writeTokens: covered - readTokens, writeTokensByTtl: byTtl }
}

/**
 * The cache of one account, over time. It holds keys and times only, for the `capacity` prefixes used last and at most
 * as many again: about 200 bytes each. Expired entries stay, so that a miss can be put down to them.
 */
export const makeCache = (capacity = 100_000): PrefixCache => {
  let recent = new Map<string, Entry>()
  let older = new Map<string, Entry>()
  const find = (key: string): Entry | undefined => recent.get(key) ?? older.get(key)

  const keep = (key: string, fresh: Entry): void => {
    const entry = find(key)
    const renewed = entry !== undefined && !isExpired(entry, fresh.usedAt)
    // Logs are not always in order of time, and a late line must not shorten a life.
    recent.set(key, renewed ? { ...entry, usedAt: Math.max(entry.usedAt, fresh.usedAt) } : fresh)
    if (recent.size >= capacity) [older, recent] = [recent, new Map<string, Entry>()]
  }

  const serve: PrefixCache["serve"] = (outline, rules, startedAt, answeredAt = startedAt) => {
    const prefixes = prefixesOf(outline, rules)
    const { writes: points, reaches } = pointsOf(outline, rules)

    const missReason = (entry: Entry, block: number): Missed["reason"] | undefined => {
      if (!reaches(block)) {
        const isCovered = (points.at(-1)?.block ?? -1) >= block && !outline.explicitOnly
        return isCovered ? "lookBackExceeded" : "unmarked"
      }
      if (isExpired(entry, startedAt)) return "expired"
      return entry.readyAt > startedAt ? "pending" : undefined
    }

    let missed: Missed | undefined
    let hit = prefixes.length - 1
    for (; hit >= 0; hit--) {
      const { key, tokens } = prefixes[hit]!
      const entry = find(key)
      if (entry === undefined) continue
      const reason = missReason(entry, hit)
      if (reason === undefined) {
        keep(key, { ...entry, usedAt: startedAt })
        break
      }
      if (tokens < rules.minTokens) continue
      missed ??= { reason, block: hit, tokens, ttl: entry.ttl, idleMillis: startedAt - entry.usedAt }
    }

    const readable = points.filter(({ block }) => prefixes[block]!.tokens >= rules.minTokens)
    const writes = rules.writesBelowMinimum ? points : readable
    for (const { block, ttl } of writes) keep(prefixes[block]!.key, { ttl, usedAt: startedAt, readyAt: answeredAt })

    const isAutomatic = rules.scheme === "automatic"
    const matched = prefixes[hit]?.tokens ?? 0
    const isRead = matched >= rules.minTokens
    const keptNothing = readable.length === 0 && rules.scheme !== "none"
    return {
      inputTokens: tokensIn(outline.blocks),
      readTokens: isRead ? matched - (isAutomatic ? matched % STEP : 0) : 0,
      readBlocks: isRead ? hit + 1 : 0,
      ...chargeWrites(isAutomatic ? [] : writes, prefixes, matched),
      keptBlocks: (readable.at(-1)?.block ?? -1) + 1,
      unkept: keptNothing ? (points.length === 0 ? "noCachePoint" : "belowMinimum") : undefined,
      missed,
      prefixes
    }
  }
  return { serve }
}
