// Diagnoses the requests of which the log has only usage and times. A conversation is followed by its token counts.
import { LRUCache } from "lru-cache"
import { STEP, ttlMillis } from "../../schema/cache/cache.js"
import type { Rules } from "../../schema/cache/rules.js"
import * as Usage from "../../schema/Usage.js"
import {
  type Debts,
  describeModelChange,
  type Diagnoser,
  expiryRoot,
  type Explained,
  formatIdle,
  formatPlace,
  keptByUsage,
  noDebts,
  ROOTS,
  usualTtl
} from "./diagnosis.js"
import type { ParsedEntry } from "./entry.js"
import { makeOpenings } from "./openings.js"

/** The latest request of a conversation. */
interface Turn {
  readonly entry: ParsedEntry
  readonly usage: Usage.Usage
  /** What it left in the cache, if its usage tells. */
  readonly keptTokens: number | undefined
  readonly ttl: string
  readonly debts: Debts
  /** By how many tokens it is longer than the turn before it. Absent for a first turn. */
  readonly growth: number | undefined
  /** The tokens of the longest first turn so far with its owner and its id. */
  readonly longestOpening: number
  /** When it was sent, or last renewed. */
  usedAt: number | undefined
}

const MAX_TURNS = 20_000

/** One id may cover side calls and subagents too. */
const THREADS_PER_ID = 8

/** Another model may count the same prompt as this much of it. */
const TOKENIZER_SHARE = 0.7

const keptBy = (usage: Usage.Usage, { scheme, minTokens }: Rules): number | undefined => {
  const kept = keptByUsage(usage)
  // An automatic cache reports no writes, and keeps everything.
  if (scheme !== "automatic" || kept === undefined) return kept
  return usage.inputTokens < minTokens ? 0 : usage.inputTokens - (usage.inputTokens % STEP)
}

/** The end of a prompt has the shortest lifetime that was written. A request that wrote nothing keeps the old one. */
const ttlOf = (usage: Usage.Usage, rules: Rules, previous: Turn | undefined): string => {
  const { cacheWriteTokens: written, cacheWrite1hTokens, cacheWrite12hTokens = 0 } = usage
  if (written === 0) return previous?.ttl ?? usualTtl(rules)
  return cacheWrite12hTokens >= written ? "12h" : cacheWrite1hTokens >= written ? "1h" : usualTtl(rules)
}

const isSameModel = ({ outline: a }: ParsedEntry, { outline: b }: ParsedEntry): boolean =>
  a.model === b.model && a.provider === b.provider

const idleOf = ({ usedAt }: Turn, { at }: ParsedEntry): number | undefined =>
  at === undefined || usedAt === undefined ? undefined : at - usedAt

const isLate = (turn: Turn, entry: ParsedEntry): boolean => (idleOf(turn, entry) ?? 0) >= ttlMillis(turn.ttl)

/** For a request that did not read exactly what a turn left: the turn that it most likely follows. `turns` is latest first. */
const likelyPrevious = (turns: ReadonlyArray<Turn>, entry: ParsedEntry, tokens: number): Turn | undefined => {
  // A prompt that shrank was compacted, or is new.
  const couldHold = (turn: Turn): boolean =>
    tokens >= turn.usage.inputTokens * (isSameModel(turn.entry, entry) ? 1 : TOKENIZER_SHARE)
  const [latest] = turns
  if (entry.conversation === undefined) {
    // Any request may open a conversation. This one must be longer than any that has, follow straight on one that is
    // under way, and grow as that did.
    if (latest?.growth === undefined || tokens <= latest.longestOpening) return undefined
    const growth = tokens - latest.usage.inputTokens
    const isNext = growth > 0 && growth <= 3 * latest.growth + latest.usage.outputTokens
    return isNext ? latest : undefined
  }
  return (
    turns.find((turn) => couldHold(turn) && 2 * turn.usage.inputTokens >= tokens) ??
    // A much longer prompt may follow a side call, whose cache is none of its business, or hold a large tool result.
    [latest].find((turn) => turn && couldHold(turn) && isSameModel(turn.entry, entry) && isLate(turn, entry))
  )
}

const UNSEEN_FIX =
  "Log the requests, or their digests, to see what changed. The tools, the system prompt, the history or a setting may have."

const findMiss = (previous: Turn, entry: ParsedEntry, usage: Usage.Usage, rules: Rules): Explained | undefined => {
  const { keptTokens, ttl } = previous
  if (keptTokens === undefined || keptByUsage(usage) === undefined || rules.scheme === "none") return undefined
  const earlier = { file: previous.entry.file, line: previous.entry.line }
  const where = formatPlace(earlier, entry)
  const unread = (tokens: number): number => Math.min(tokens, usage.inputTokens) - usage.cacheReadTokens
  const idleMillis = idleOf(previous, entry)

  const lost = { lostTokens: unread(keptTokens), earlier }
  if (lost.lostTokens > STEP) {
    if (isLate(previous, entry)) {
      const message = `What ${where} cached ${formatIdle(idleMillis!, ttl)}`
      return { cause: "expired", ...lost, message, idleMillis, root: expiryRoot(ttl) }
    }
    if (!isSameModel(previous.entry, entry)) {
      return { cause: "modelChanged", ...lost, ...describeModelChange(previous.entry, entry) }
    }
    // Of a model that the catalog lacks, it is not known that it caches at all.
    if (rules.scheme === "automatic" && rules.offering?.promptCache !== true) return undefined
    const when = idleMillis === undefined ? "" : ", though it was within its lifetime"
    const message = `What ${where} cached was not read${when}. Usage alone does not show why.`
    return { cause: "unexplained", ...lost, message, root: ROOTS.unexplained, mend: UNSEEN_FIX }
  }

  const lostTokens = unread(previous.usage.inputTokens)
  const isUnmarked = rules.scheme !== "automatic" && lostTokens >= rules.minTokens
  if (!isUnmarked || isLate(previous, entry) || !isSameModel(previous.entry, entry)) return undefined
  const message =
    keptTokens === 0
      ? `It goes on from ${where}, which cached nothing, unless the log leaves out cache counts.`
      : `It goes on from ${where}, which cached only the start of its prompt.`
  return { cause: "noCachePoint", lostTokens, earlier, message, root: ROOTS.noCachePoint }
}

export const fromUsage = (): Diagnoser => {
  /** By owner and conversation: the latest turn, and before it the longer ones that it may have interrupted. */
  const threads = new LRUCache<string, ReadonlyArray<Turn>>({
    maxSize: MAX_TURNS,
    sizeCalculation: ({ length }) => length
  })
  /** A request that reads just what a turn left in the cache follows that turn. */
  const byKept = new LRUCache<string, Turn>({ max: MAX_TURNS })

  const openings = makeOpenings()

  const idOf = ({ owner, conversation }: ParsedEntry): string => JSON.stringify([owner, conversation])
  const keyOf = (entry: ParsedEntry, tokens: number | undefined): string =>
    `${idOf(entry)} ${entry.outline.model} ${tokens}`

  const previousOf = (entry: ParsedEntry, { inputTokens, cacheReadTokens }: Usage.Usage): Turn | undefined => {
    const exact = cacheReadTokens > 0 ? byKept.get(keyOf(entry, cacheReadTokens)) : undefined
    const isGrown = exact !== undefined && exact.usage.inputTokens <= inputTokens
    // Where only the opening is cached, every conversation reads the same count.
    const isOwn = isGrown && (entry.conversation !== undefined || exact.usage.inputTokens - cacheReadTokens <= STEP)
    return isOwn ? exact : likelyPrevious(threads.get(idOf(entry)) ?? [], entry, inputTokens)
  }

  return {
    renew: (entry) => {
      const usage = entry.usage ?? Usage.make({})
      const turn = previousOf(entry, usage)
      if (turn !== undefined) turn.usedAt = entry.at ?? turn.usedAt
      return usage
    },
    diagnose: (entry, rules) => {
      const usage = entry.usage ?? Usage.make({})
      const previous = previousOf(entry, usage)
      const others = threads.get(idOf(entry)) ?? []
      const turn: Turn = {
        entry,
        usage,
        keptTokens: keptBy(usage, rules),
        ttl: ttlOf(usage, rules, previous),
        debts: previous?.debts ?? noDebts(),
        growth: previous && usage.inputTokens - previous.usage.inputTokens,
        longestOpening: Math.max(others[0]?.longestOpening ?? 0, previous ? 0 : usage.inputTokens),
        usedAt: entry.at
      }
      const longer = others.filter((other) => other !== previous && other.usage.inputTokens > usage.inputTokens)
      threads.set(idOf(entry), [turn, ...longer].slice(0, THREADS_PER_ID))
      if (previous !== undefined) byKept.delete(keyOf(previous.entry, previous.keptTokens))
      if (turn.keptTokens) byKept.set(keyOf(entry, turn.keptTokens), turn)

      const miss = previous && findMiss(previous, entry, usage, rules)
      const coldStarts = openings.take(
        turn,
        previous === undefined ? "first" : miss?.cause === "expired" ? "afterExpiry" : "later"
      )
      const isShared = previous !== undefined && isSameModel(previous.entry, entry)
      const repeated = isShared && miss?.cause !== "unexplained" ? previous.usage.inputTokens : 0
      return {
        usage,
        prefixes: [],
        previous: previous?.entry,
        sharedTokens: previous ? Math.max(repeated, usage.cacheReadTokens) : 0,
        droppedTokens: 0,
        ttl: turn.ttl,
        isLate: previous !== undefined && isLate(previous, entry),
        misses: miss ? [miss] : coldStarts.filter((it) => it.entry === entry).map(({ miss }) => miss),
        revealed: coldStarts.filter((it) => it.entry !== entry),
        debts: turn.debts
      }
    }
  }
}
