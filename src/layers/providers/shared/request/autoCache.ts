// Automatic points take only the slots that the caller leaves, with lifetimes that fit the caller's, so they can
// neither displace a point nor cause a rejection.
import type { JsonObject } from "../../../../schema/internal/json.js"
import type * as Part from "../../../../schema/Part.js"
import { SLOTS } from "../claude/cache.js"
import type { CacheLayout, CacheRules, Point, Prompt, Turn } from "../protocol.js"
import { isBlank } from "./content.js"
import type { Report } from "./report.js"

/** A place is the index of a part, counted through the system prompt and the turns. The tools come before them all. */
const TOOLS = -1

/** Claude's, which like its number of slots is the tightest. */
const LOOK_BACK = 20

interface CallerPoint {
  readonly place: number
  readonly ttl: string | undefined
}

interface Places {
  /** The last part of the static instructions. */
  instructions?: number
  /** Where each earlier request of the conversation ended, and last where this one does. */
  readonly ends: Array<number>
  readonly given: Array<CallerPoint>
  /** A later system message holds a point. A protocol may move that message, so the order of points is not known. */
  unordered?: boolean
}

const findPlaces = ({ system, turns }: Prompt, { holds }: CacheRules): Places => {
  const places: Places = { ends: [], given: [] }
  let place = 0
  let answered = true
  for (const [at, turn] of [...system, ...turns].entries()) {
    const isPreamble = at < system.length
    if (turn.role === "assistant") answered = true
    for (const part of turn.parts) {
      const canHold = holds(part, turn.role) && !isBlank(part)
      if (part.cachePoint) places.given.push({ place, ttl: part.cachePoint.ttl })
      if (turn.role === "system") {
        if (isPreamble && canHold && !turn.dynamic) places.instructions = place
        if (!isPreamble && part.cachePoint) places.unordered = true
      } else if (turn.role !== "assistant" && canHold) {
        if (!answered) places.ends.pop()
        places.ends.push(place)
        answered = false
      }
      place++
    }
  }
  return places
}

/** Some protocols send the files of a result as blocks of their own, after a caption. */
const blocksIn = (part: Part.Part): number =>
  part.type === "toolResult" && part.files?.length ? 2 + part.files.length : 1

const blocksAfter = (place: number, { system, turns }: Prompt): number =>
  [...system, ...turns]
    .flatMap(({ parts }) => parts.map(blocksIn))
    .slice(place)
    .reduce((sum, blocks) => sum + blocks, -1)

const hasDynamic = ({ system }: Prompt): boolean => system.some(({ dynamic }) => dynamic)

/** Each option counts as a slot even where it meets one of the caller's points: counting too many is safe. */
const optionPoints = ({ tools }: Prompt, places: Places, { options = {} }: CacheLayout): ReadonlyArray<CallerPoint> =>
  [
    { place: TOOLS, option: tools.length > 0 && options.tools },
    { place: places.instructions ?? TOOLS + 0.5, option: options.instructions },
    { place: Infinity, option: options.conversation }
  ].flatMap(({ place, option }) => (option ? [{ place, ttl: option === true ? undefined : option }] : []))

/** The places that deserve a point, the most valuable first. */
const wantedPlaces = (prompt: Prompt, places: Places, layout: CacheLayout): ReadonlyArray<number | undefined> => {
  const { options = {}, lookBack = LOOK_BACK, marksTools = false } = layout
  const [stable, ...moreStable] = [
    options.instructions === undefined ? places.instructions : undefined,
    options.tools === undefined && marksTools && prompt.tools.length > 0 ? TOOLS : undefined
  ].filter((place) => place !== undefined)
  const end = options.conversation === undefined ? places.ends.at(-1) : undefined
  // Without a point where the last request ended, the provider would not look back far enough to find its entry.
  const before = options.conversation === false ? undefined : places.ends.at(-2)
  const bridge = before !== undefined && blocksAfter(before, prompt) >= lookBack ? before : undefined
  // When dynamic instructions change, what stands before them is all that can be read.
  return hasDynamic(prompt) ? [stable, end, bridge, ...moreStable] : [end, bridge, stable, ...moreStable]
}

const choosePoints = (prompt: Prompt, places: Places, layout: CacheLayout): ReadonlyMap<number, Point> => {
  const point = (ttl?: string): Point => ({ ttl, position: "settings.cache" })
  // Only the newest few are written, so many points would crowd out one that has to be: the caller's, or the
  // one before dynamic instructions.
  if (layout.keepsOldPoints && places.given.length === 0 && !hasDynamic(prompt)) {
    const front = layout.options?.instructions === undefined ? [places.instructions] : []
    return new Map([...front, ...places.ends].filter((place) => place !== undefined).map((place) => [place, point()]))
  }

  const given = [...places.given, ...optionPoints(prompt, places, layout)]
  const long = given.filter(({ ttl }) => ttl === "1h")
  const chosen = new Map<number, Point>()
  for (const place of wantedPlaces(prompt, places, layout)) {
    if (given.length + chosen.size >= (layout.slots ?? SLOTS)) break
    if (place === undefined || given.some((other) => other.place === place)) continue
    // Long lifetimes must come first. The prefix before a long point is billed as long anyway.
    const mustBeLong = long.some((other) => other.place > place)
    const mustBeShort = given.some((other) => other.ttl !== "1h" && other.place < place)
    const isUnsure = places.unordered && long.length > 0 && places.ends.includes(place)
    if (!isUnsure && !(mustBeLong && mustBeShort)) chosen.set(place, point(mustBeLong ? "1h" : undefined))
  }
  return chosen
}

/** A top-level mark is an option like any other. Those deeper down are in a layout that only the caller knows. */
export const hasManualMarks = ({ cache_control, ...fields }: JsonObject = {}): boolean =>
  /"(cache_control|cachePoint)":(?!null)/.test(JSON.stringify(fields))

const withPoints = (prompt: Prompt, points: ReadonlyMap<number, Point>): Prompt => {
  let place = 0
  const mark = <T extends Turn>(turn: T): T => ({
    ...turn,
    parts: turn.parts.map((part) => {
      const cachePoint = points.get(place++)
      return cachePoint === undefined ? part : { cachePoint, ...part }
    })
  })
  return { ...prompt, system: prompt.system.map(mark), turns: prompt.turns.map(mark) }
}

/** GPT has no lifetime of an hour, and keeps its usual one. */
const markInstructions = (prompt: Prompt, rules: CacheRules): Prompt => {
  const { settings, profile } = prompt
  const place = settings.cacheInstructions ? findPlaces(prompt, rules).instructions : undefined
  if (place === undefined) return prompt
  const ttl = settings.cacheInstructions === "1h" && !profile.cacheBreakpoints ? "1h" : undefined
  return withPoints(prompt, new Map([[place, { ttl, position: "settings.cacheInstructions" }]]))
}

/** What `cache: "auto"` and `cacheInstructions` do. They change nothing that the model reads. */
export const placeCachePoints = (given: Prompt, rules: CacheRules | undefined, report: Report): Prompt => {
  const isAuto = given.settings.cache === "auto"
  if (rules === undefined || !(isAuto || given.settings.cacheInstructions)) return given
  const layout = rules.layout?.(given) ?? {}
  if (layout.slots === 0) return given
  const prompt = markInstructions(given, rules)
  if (!isAuto) return prompt
  if (hasManualMarks(prompt.settings.extraBody)) {
    report.settingDropped("cache", "extraBody places cache points of its own")
    return prompt
  }

  const places = findPlaces(prompt, rules)
  const points = choosePoints(prompt, places, layout)
  // The point that GPT places at the end is nobody's.
  const options = layout.keepsOldPoints ? [] : optionPoints(prompt, places, layout)
  const automaticPoints = {
    tools: points.get(TOOLS),
    mayMarkInstructions: layout.options?.instructions === undefined,
    areAll: places.given.length + options.length === 0
  }
  return { ...withPoints(prompt, points), automaticPoints }
}
