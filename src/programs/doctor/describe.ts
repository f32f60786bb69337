// Puts a miss into words, and names the root cause that it shares with others.
import { LOOK_BACK } from "../../schema/cache/cache.js"
import type { Block } from "../../schema/cache/outline.js"
import { type Difference, firstOffset } from "../../schema/cache/rules.js"
import {
  describeModelChange,
  excerpt,
  expiryRoot,
  type Explained,
  formatIdle,
  formatPlace,
  type Root,
  ROOTS,
  usualTtl
} from "./diagnosis.js"
import type { ParsedEntry } from "./entry.js"
import type { AnalyzedRequest, Miss } from "./miss.js"
import type { PastRequest, RequestIndex } from "./requestIndex.js"
import { describeTools } from "./tools.js"

type Details = Omit<Explained, "cause" | "lostTokens" | "earlier">

/** The block's text before and after a change: "" where there is no block, and `undefined` where the log has no text. */
const textsOf = ({ before, after }: Difference, { outline }: PastRequest, entry: ParsedEntry, index: RequestIndex) =>
  [
    before === undefined ? "" : index.textOf(outline.blocks[before]!),
    after === undefined ? "" : entry.texts?.[after]
  ] as const

/** The first character that differs, where the log has the text of both blocks. */
export const offsetOf = (...change: Parameters<typeof textsOf>): number | undefined => {
  const [old, text] = textsOf(...change)
  return old === undefined || text === undefined ? undefined : firstOffset(old, text)
}

const EDITED_KINDS: Partial<Record<Block["kind"], string>> = {
  toolResult: "Earlier tool results are edited.",
  toolCall: "Earlier tool calls are edited.",
  thinking: "Earlier reasoning is edited or removed.",
  file: "Earlier files are edited or removed."
}

/** A time or a counter that takes another's place changes a text's length by no more than this. */
const SUBSTITUTION_CHARS = 4

/** The index of an edited message may move along with the history, so edits are told apart by what they do. */
export const historyRootOf = (
  difference: Difference | undefined,
  { outline: { blocks } }: PastRequest,
  entry: ParsedEntry
): Root | undefined => {
  if (difference?.cause !== "messagesChanged") return undefined
  const { before = 0, after = 0, path } = difference
  const [old, block] = [blocks[before]!, entry.outline.blocks[after]!]
  const movedFrom = blocks.findIndex(({ digest }, at) => at > before && digest === block.digest)
  const skipped = blocks.slice(before, Math.max(before, movedFrom))
  if (skipped.some(({ kind }) => kind !== "thinking" && kind !== "file")) {
    return { place: "dropped", summary: "Earlier turns are dropped from the history." }
  }
  const first = blocks.find(({ section }) => section === "messages")!
  const isInFirst = old.path.split(".")[0] === first.path.split(".")[0]
  return isInFirst && Math.abs(old.size - block.size) <= SUBSTITUTION_CHARS
    ? { place: path, summary: `The first message changes, at ${path}.` }
    : { place: old.kind, summary: EDITED_KINDS[old.kind] ?? "Earlier messages are edited." }
}

const describeSetting = (path: string, earlier: PastRequest, entry: ParsedEntry): Details => {
  const where = formatPlace(earlier, entry)
  const values = earlier.settings && entry.settings && [earlier.settings[path] ?? "", entry.settings[path] ?? ""]
  const offset = values && firstOffset(values[0]!, values[1]!)
  const [before, after] = values?.map((value) => excerpt(value, offset)) ?? []
  const isToggle = path === "images" || path === "citations"
  const message = isToggle
    ? `One of this request and ${where} has ${path} and the other none, which Claude caches apart.`
    : `${path} is not as on ${where}.`
  const summary = isToggle ? `Some requests have ${path} and others none.` : `${path} changes.`
  return { path, before, after, message, root: { place: path, summary } }
}

const describeBlock = (...change: Parameters<typeof textsOf>): Details => {
  const [{ path, ...at }, earlier, entry] = change
  const [old, text] = textsOf(...change)
  const verb = at.before === undefined ? "is new since" : at.after === undefined ? "is gone since" : "differs from"
  const message = `${path} ${verb} ${formatPlace(earlier, entry)}`
  const named = { path, root: { place: path, summary: `The system prompt changes, at ${path}.` } }
  if (old === undefined || text === undefined) return { ...named, message: `${message}.` }
  const offset = firstOffset(old, text)
  if (offset === undefined) return { ...named, message: `${message} in its role, id, signature or file.` }
  const where = old !== "" && text !== "" ? ` at character ${offset}` : ""
  return {
    ...named,
    offset,
    before: excerpt(old, offset),
    after: excerpt(text, offset),
    message: `${message}${where}.`
  }
}

const describeChange = (
  difference: Difference,
  earlier: PastRequest,
  entry: ParsedEntry,
  index: RequestIndex
): Details => {
  if (difference.cause === "modelChanged") return describeModelChange(earlier, entry)
  if (difference.before === undefined && difference.after === undefined) {
    return describeSetting(difference.path, earlier, entry)
  }
  const details = describeBlock(difference, earlier, entry, index)
  if (difference.cause !== "toolsChanged")
    return { ...details, root: historyRootOf(difference, earlier, entry) ?? details.root }
  const texts = new Map(entry.outline.blocks.map(({ digest }, at) => [digest, entry.texts?.[at]]))
  const { isEdit, ...tools } = describeTools(
    earlier.outline,
    entry.outline,
    formatPlace(earlier, entry),
    (block) => texts.get(block.digest) ?? index.textOf(block)
  )
  return { ...(isEdit ? details : { path: details.path }), ...tools }
}

const HIDDEN_BY = {
  noCachePoint: "Fixing this alone saves nothing here, as no cache point follows the part that repeats.",
  cacheKeyChanged: "Fixing this alone saves nothing here, as the two requests also have different cache keys."
}

/** A miss that is no change. */
const describeObstacle = (miss: Miss, request: AnalyzedRequest, index: RequestIndex): Details => {
  const { cause, missed, block = 0 } = miss
  const { entry, rules, relation, difference } = request
  const { path } = entry.outline.blocks[block]!
  const say = (root: Root, rest: string): Details => ({ path, root, message: `The prompt up to ${path} ${rest}` })
  switch (cause) {
    case "expired":
      return missed === undefined
        ? say(
            expiryRoot(usualTtl(rules)),
            "was cached and is unchanged. The log has no times, so it is taken to have expired."
          )
        : { ...say(expiryRoot(missed.ttl), formatIdle(missed.idleMillis, missed.ttl)), idleMillis: missed.idleMillis }
    case "belowMinimum":
      return say(
        ROOTS[cause],
        `repeats, but its cache point stood after fewer than the ${rules.minTokens} tokens that this model needs.`
      )
    case "noCachePoint": {
      if (missed) return say(ROOTS[cause], "is in the cache, but this request has no cache point that would find it.")
      const isEdited = miss.earlier === relation?.earlier && (difference?.after ?? Infinity) <= block
      if (!isEdited) return say(ROOTS[cause], "repeats, but no cache point stood at its end.")
      // Adding a point alone would only add a cache write.
      const edit = describeChange(difference!, miss.earlier!, entry, index).message
      const message = `Most of the prompt up to ${path} repeats, with no cache point. ${edit} Move what changes behind the point.`
      return { path, root: ROOTS[cause], message }
    }
    case "lookBackExceeded":
      return say(
        ROOTS[cause],
        `is in the cache, but the next point is beyond the ${LOOK_BACK} blocks that the provider looks back.`
      )
    default:
      return say(ROOTS.unexplained, "is unchanged and within its lifetime, yet the provider did not read it.")
  }
}

export const describeMiss = (miss: Miss, request: AnalyzedRequest, index: RequestIndex): Explained => {
  const { cause, lostTokens, difference, hiddenBy } = miss
  const details = difference
    ? describeChange(difference, miss.earlier!, request.entry, index)
    : describeObstacle(miss, request, index)
  const message = hiddenBy ? `${details.message} ${HIDDEN_BY[hiddenBy]}` : details.message
  const earlier = miss.earlier && { file: miss.earlier.file, line: miss.earlier.line }
  return { cause, lostTokens, earlier, ...details, message }
}
