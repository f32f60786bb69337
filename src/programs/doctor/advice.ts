import * as Duration from "effect/Duration"
import { type Difference, firstOffset } from "../../schema/cache/prefixes.js"
import { LOOK_BACK } from "../../schema/cache/cache.js"
import type { AnalyzedRequest, Miss } from "./miss.js"
import type { Cause, Finding } from "./report.js"
import type { RequestIndex } from "./requestIndex.js"

const FIXES: Record<Cause, string> = {
  modelChanged: "Keep a conversation on one model at one provider. Each has a cache of its own.",
  toolsChanged: "Send the same tools, in the same order and spelling, every time. Narrow them with the tool choice.",
  systemChanged: "Keep the system prompt fixed. Put times, names and other changing text in the newest user message.",
  messagesChanged: "Add to the history and leave earlier turns alone. If it must be shortened, do so rarely.",
  settingsChanged: "Keep this setting the same for the whole conversation.",
  cacheKeyChanged:
    "Send the same prompt_cache_key with all requests that share a prefix. In heddle, set promptCacheKey.",
  expired: "Give the point a longer lifetime where the provider has one, or send requests closer together.",
  belowMinimum: "Put the point after more of the prompt, or accept that a prompt this short is not cached.",
  noCachePoint: 'Put a cache point after the part that repeats. In heddle, cache: "auto" does so.',
  lookBackExceeded: 'Keep a point where the previous request ended. In heddle, cache: "auto" does so.',
  unexplained:
    "Let the first reply start before sending requests that share its prefix, and send them with one account."
}

const CHARS_BEFORE = 24
const CHARS_AFTER = 36

const excerpt = (text: string, offset: number): string => {
  const [start, end] = [Math.max(0, offset - CHARS_BEFORE), offset + CHARS_AFTER]
  // Copied character by character: a slice would keep the whole prompt in memory, and may split a surrogate pair.
  const shown = [...text.slice(start, end)].filter((character) => !/\p{Surrogate}/u.test(character)).join("")
  return `${start > 0 ? "…" : ""}${shown}${end < text.length ? "…" : ""}`
}

type Details = Pick<Finding, "path" | "offset" | "before" | "after" | "message">

const describeChange = (
  { cause, path, ...at }: Difference,
  { entry, relation }: AnalyzedRequest,
  index: RequestIndex
): Details => {
  const { line, outline, settings } = relation!.earlier
  if (cause === "modelChanged") {
    const [before, after] = [outline, entry.outline].map(({ provider, model }) =>
      excerpt(provider === undefined ? model : `${provider}/${model}`, 0)
    )
    return { path, before, after, message: `The model is not that of line ${line}.` }
  }
  if (at.before === undefined && at.after === undefined) {
    const values = settings && entry.settings && [settings[path] ?? "", entry.settings[path] ?? ""]
    const offset = values && (firstOffset(values[0]!, values[1]!) ?? 0)
    const [before, after] = values?.map((value) => excerpt(value, offset!)) ?? []
    const message =
      path === "images" || path === "citations"
        ? `One of this request and line ${line} has ${path} and the other none, which Claude caches apart.`
        : `${path} is not as on line ${line}.`
    return { path, before, after, message }
  }

  const old = at.before === undefined ? "" : index.textOf(outline.blocks[at.before]!)
  const text = at.after === undefined ? "" : entry.texts?.[at.after]
  const verb = at.before === undefined ? "is new since" : at.after === undefined ? "is gone since" : "differs from"
  const message = `${path} ${verb} line ${line}`
  if (old === undefined || text === undefined) return { path, message: `${message}.` }
  const offset = firstOffset(old, text)
  if (offset === undefined) return { path, message: `${message} in its role, id, signature or file.` }
  const where = old !== "" && text !== "" ? ` at character ${offset}` : ""
  return { path, offset, before: excerpt(old, offset), after: excerpt(text, offset), message: `${message}${where}.` }
}

const explain = ({ cause, missed }: Miss, path: string, { rules }: AnalyzedRequest): string => {
  const prefix = `The prompt up to ${path}`
  switch (cause) {
    case "expired": {
      if (missed === undefined)
        return `${prefix} was cached and is unchanged. The log has no times, so it is taken to have expired.`
      const idle = Duration.format(Duration.seconds(Math.round(missed.idleMillis / 1000)))
      return `${prefix} lay unused for ${idle}, and its lifetime is ${missed.ttl}.`
    }
    case "belowMinimum":
      return `${prefix} repeats, but its cache point stood after fewer than the ${rules.minTokens} tokens that this model needs.`
    case "noCachePoint":
      return missed === undefined
        ? `${prefix} repeats, but no cache point stood at its end.`
        : `${prefix} is in the cache, but this request has no cache point that would find it.`
    case "lookBackExceeded":
      return `${prefix} is in the cache, but the next point is beyond the ${LOOK_BACK} blocks that the provider looks back.`
    default:
      return `${prefix} is unchanged and within its lifetime, yet the provider did not read it.`
  }
}

/** If something before the point has changed too, adding a point would only add a cache write. */
const editBefore = ({ cause, missed, block = 0 }: Miss, { difference }: AnalyzedRequest): Difference | undefined =>
  cause === "noCachePoint" && missed === undefined && (difference?.after ?? Infinity) <= block ? difference : undefined

/** Turns a miss into a finding: where it happened, why, and how to fix it. */
export const describeMiss = (miss: Miss, request: AnalyzedRequest, index: RequestIndex): Omit<Finding, "lostCost"> => {
  const { cause, lostTokens, difference, block = 0 } = miss
  const { entry, relation } = request
  const { path } = entry.outline.blocks[block]!
  const edit = editBefore(miss, request)
  const explained = edit
    ? `Most of the prompt up to ${path} repeats, with no cache point. ${describeChange(edit, request, index).message} Move what changes behind the point.`
    : explain(miss, path, request)
  const details = difference ? describeChange(difference, request, index) : { path, message: explained }
  return { line: entry.line, cause, ...details, lostTokens, earlierLine: relation?.earlier.line, mend: FIXES[cause] }
}
