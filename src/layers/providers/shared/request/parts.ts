import { fromStored } from "../../../../schema/internal/exactJson.js"
import { isList, isObject, type Json, parseJson } from "../../../../schema/internal/json.js"
import { objectOf } from "../../../../schema/internal/wire.js"
import type { Message } from "../../../../schema/Message.js"
import * as Part from "../../../../schema/Part.js"
import { isProviderPart } from "../../../../schema/request/providerParts.js"
import { resultText } from "../../../../schema/request/toolText.js"
import type { CacheRules, Marked, Point, Protocol, Target } from "../protocol.js"
import { taggedText } from "../reply/thinkTags.js"
import { fixMediaType, isBlank, type LocatedFile } from "./content.js"
import { isPaused } from "./prefill.js"
import { asDescription, isForeign, replayableParts, withSources } from "./providerHistory.js"
import type { Report } from "./report.js"
import { isClaude } from "./schemas.js"

const hasRefKey = (value: Json | undefined): boolean =>
  isList(value) ? value.some(hasRefKey) : isObject(value) && ("$ref" in value || Object.values(value).some(hasRefKey))

/**
 * In a tool result, Gemini takes a `$ref` key for the name of an attached file, and refuses one that names none. Such
 * a result is sent as JSON text, which loses nothing.
 */
const hideRefKeys = (
  result: Part.ToolResult,
  { modelName, profile: { protocol, schemaDialect } }: Target,
  position: string,
  report: Report
): Part.ToolResult => {
  const isHosted = protocol !== "gemini"
  if (isHosted && schemaDialect !== "gemini" && !/gemini/i.test(modelName)) return result
  const { content } = result
  // A host such as OpenRouter parses the text of a result, so there the text needs an object around it.
  const isParsed = isHosted && typeof content === "string" && content.includes("$ref")
  if (!hasRefKey(isParsed ? parseJson(content) : content)) return result
  report.historyRepaired("refKey", "a result with a $ref key was sent as JSON text", position)
  return { ...result, content: isHosted ? { output: resultText(result) } : resultText(result) }
}

export type Content = Marked<Exclude<Part.Part, Part.CachePoint>>

/** A message with only what the target can take, and its cache points attached to their parts. */
export interface FilteredMessage {
  readonly role: Message["role"]
  readonly parts: ReadonlyArray<Content>
  readonly position: string
  readonly paused: boolean
}

type Omission = readonly [repair: string, what: string]

const omissionOf = (part: Content, role: Message["role"], protocol: Protocol, target: Target): Omission | undefined => {
  switch (part.type) {
    case "text":
    case "retryPrompt": {
      const answersCall = part.type === "retryPrompt" && part.toolCallId !== undefined
      const empty = (protocol.refusesBlankText || isClaude(target) ? part.text.trim() : part.text) === ""
      const carriesData = protocol.replaysEmptyText === true && part.providerData?.[protocol.name] !== undefined
      return empty && !answersCall && !carriesData ? ["emptyText", "empty text was left out"] : undefined
    }
    case "thinking":
    case "opaque":
      return part.providerData?.[protocol.name] === undefined
        ? ["foreignPart", `a ${part.type} part that this provider did not make was left out`]
        : undefined
    case "file":
      return role === "assistant" && !protocol.replaysFile?.(part)
        ? ["generatedFile", "a file that a model made was left out, as this provider takes files from the user only"]
        : undefined
    default:
      return undefined
  }
}

/** What is left of a character when text is cut between its two halves. */
const HALF_CHARACTER = /\p{Surrogate}/gu

/** Reasoning is left alone, as its signature covers its text. */
const repairText = (part: Content, note: (...repair: Omission) => void): Content => {
  if (part.type !== "text" && part.type !== "retryPrompt" && part.type !== "toolResult") return part
  const text = part.type === "toolResult" ? part.content : part.text
  if (typeof text !== "string") return part
  const withText = (repaired: string): Content =>
    part.type === "toolResult" ? { ...part, content: repaired } : { ...part, text: repaired }

  const isError =
    part.type === "toolResult" ? part.isError : part.type === "retryPrompt" && part.toolCallId !== undefined
  if (isError && isBlank(part)) {
    note("emptyError", "a failed call with no message was given one")
    return withText("The call failed.")
  }
  const whole = text.replace(HALF_CHARACTER, "\ufffd")
  if (whole === text) return part
  note("brokenCharacter", "half of a character was replaced")
  return withText(whole)
}

/** A file is refused only when it is encoded, after its message has been merged and moved. */
const locateFiles = (part: Content, position: string, report: Report): Content => {
  const located = (file: Part.File, position: string): LocatedFile => ({
    ...fixMediaType(file, position, report),
    position
  })
  if (part.type === "file") return located(part, position)
  if (part.type !== "toolResult" || part.files === undefined) return part
  return { ...part, files: part.files.map((file, at) => located(file, `${position}.files[${at}]`)) }
}

/** What a provider's own tool was called with goes back digit for digit. */
const withExactData = (part: Content, protocol: string): Content =>
  (part.type === "opaque" || isProviderPart(part)) && part.raw !== undefined
    ? { ...part, providerData: { [protocol]: objectOf(fromStored(part.providerData?.[protocol] ?? {}, part.raw)) } }
    : part

const attach = (kept: Array<Content>, at: number, point: Point): void => {
  const part = kept[at]!
  kept[at] = { ...part, cachePoint: { ...point, ttl: point.ttl ?? part.cachePoint?.ttl } }
}

const filterMessage = (
  message: Message,
  position: string,
  protocol: Protocol,
  target: Target,
  rules: CacheRules | undefined,
  replayable: ReadonlySet<Part.Part>,
  report: Report
): FilteredMessage => {
  const { role } = message
  const foreign = isForeign(message, protocol, target)
  const kept: Array<Content> = []
  let previous: Content | undefined
  let lastHolder = -1
  let thought = ""

  for (const [at, given] of message.parts.entries()) {
    const place = `${position}.parts[${at}]`
    if (given.type === "cachePoint") {
      const point = { ttl: given.ttl, position: place }
      rules?.check?.(point, previous, report)
      if (lastHolder < 0) {
        const why = rules ? "nothing before it in its message can hold one" : `${target.modelName} takes none`
        report.cachePointDropped("unsupported", point.position, why)
        continue
      }
      attach(kept, lastHolder, point)
      if (lastHolder < kept.length - 1) {
        const message = `The cache point at ${point.position} moved back to the last part that can hold one.`
        report.note("cachePointMoved", message, { position: point.position })
      }
      continue
    }
    const isDescribed = isProviderPart(given) && !replayable.has(given)
    if (isDescribed)
      report.historyRepaired("providerToolAsText", "the work of a provider's tool was sent as text", place)
    // The provider has no block for it: it is inside its call's, or was read from the reply's metadata.
    else if (isProviderPart(given) && Object.keys(given.providerData?.[protocol.name] ?? {}).length === 0) continue
    const readable = isDescribed ? asDescription(given) : given
    const owned = foreign && readable.providerData !== undefined ? { ...readable, providerData: undefined } : readable
    const tagged = owned.type === "thinking" ? taggedText(owned, protocol.name) : undefined
    // Reasoning that came in tags goes back as one text with the answer that followed it.
    if (tagged !== undefined && message.parts[at + 1]?.type === "text") {
      thought = tagged
      continue
    }
    const whole = owned.type === "text" && thought !== "" ? { ...owned, text: thought + owned.text } : owned
    thought = ""
    const part = repairText(tagged === undefined ? whole : Part.text(tagged), (repair, what) =>
      report.historyRepaired(repair, what, place)
    )
    previous = part
    const omission = omissionOf(part, role, protocol, target)
    if (omission !== undefined) {
      report.historyRepaired(...omission, place)
      continue
    }
    if (rules?.holds(part, role)) lastHolder = kept.length
    const fitted = part.type === "toolResult" ? hideRefKeys(part, target, place, report) : part
    kept.push(locateFiles(withExactData(fitted, protocol.name), place, report))
  }
  if (message.role !== "assistant") return { role, parts: kept, position, paused: false }
  if (foreign) return { role, parts: withSources(kept, message, position, report), position, paused: false }
  const isWhole = message.parts.every((part) => !isProviderPart(part) || replayable.has(part))
  return { role, parts: kept, position, paused: isWhole && isPaused(message) }
}

export const cacheRulesOf = (protocol: Protocol, { profile }: Target): CacheRules | undefined =>
  profile.promptCache === false ? undefined : protocol.cacheRules(profile)

/** Most of a history is text that every target takes as it is. */
const isPlainText = (part: Part.Part): part is Part.Text =>
  part.type === "text" &&
  part.providerData === undefined &&
  part.citations === undefined &&
  /\S/.test(part.text) &&
  part.text.search(HALF_CHARACTER) < 0

export const filterMessages = (
  messages: ReadonlyArray<Message>,
  protocol: Protocol,
  target: Target,
  report: Report,
  isOffered: (wireName: string) => boolean
): ReadonlyArray<FilteredMessage> => {
  const replayable = replayableParts(messages, isOffered, protocol, target)
  const rules = cacheRulesOf(protocol, target)
  return messages
    .map((message, at): FilteredMessage => {
      const { role, parts } = message
      const position = `messages[${at}]`
      return parts.every(isPlainText)
        ? { role, parts, position, paused: false }
        : filterMessage(message, position, protocol, target, rules, replayable, report)
    })
    .filter(({ parts, position }) => {
      if (parts.length === 0)
        report.historyRepaired("emptyMessage", "a message with nothing to send was left out", position)
      return parts.length > 0
    })
}
