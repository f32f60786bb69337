// A request in its provider's own protocol gets its marks in its text, and is otherwise sent as it was written.
import { hasMarks, promptOf } from "../../../schema/autopilot/outline.js"
import type { Plan } from "../../../schema/autopilot/plan.js"
import { shortestOnly } from "../../../schema/autopilot/tariff.js"
import type { Block } from "../../../schema/cache/outline.js"
import { readBody } from "../../../schema/cache/read.js"
import { prefixesOf, rulesFor } from "../../../schema/cache/rules.js"
import { editAt, withFields } from "../../../schema/internal/editJson.js"
import { isJson, isObject, type JsonObject, parseJson } from "../../../schema/internal/json.js"
import { isPresent, listOf, objectOf } from "../../../schema/internal/wire.js"
import type { ModelRequest, Native } from "../../../schema/ModelRequest.js"
import { type Cache, type Marking, placesOf, writesEnd } from "./marking.js"

/** A plain string has to become a list of one block to hold a mark. */
const withMark = (text: string, { path }: Block, textType: string, mark: JsonObject): string =>
  editAt(text, path, (value) =>
    path.endsWith("]") ? withFields(value, mark) : `[${withFields(`{"type":"${textType}","text":${value}}`, mark)}]`
  )

const roleOf = (body: JsonObject, { path }: Block): unknown => {
  const [, field, at] = /^(messages|input)\[(\d+)\]\.content/.exec(path) ?? []
  return field && objectOf(listOf(body[field])[Number(at)]).role
}

const markMessages = (text: string, body: JsonObject, blocks: ReadonlyArray<Block>, { points }: Plan): string => {
  const holds = (index: number): boolean => {
    const block = blocks[index]!
    if (block.kind === "text") return block.size > 0 && roleOf(body, block) !== "system"
    return block.kind !== "thinking" && block.kind !== "other"
  }
  return [...placesOf(points, holds)].reduce(
    (marked, [index, { ttl }]) =>
      withMark(marked, blocks[index]!, "text", { cache_control: { type: "ephemeral", ttl } }),
    text
  )
}

/** OpenAI marks the end by itself. What it lacks is a point after a shared opening, and the sense to leave a one-off. */
const markResponses = (text: string, body: JsonObject, blocks: ReadonlyArray<Block>, plan: Plan): string => {
  const holds = (index: number): boolean => {
    const block = blocks[index]!
    const isInput = ["user", "developer", "system"].includes(roleOf(body, block) as string)
    return isInput && (block.kind === "file" || (block.kind === "text" && block.size > 0))
  }
  const isUnwritten = plan.prompt.isOneOff && !writesEnd(plan) && !isPresent(body.prompt_cache_options)
  const wanted = plan.points.filter(({ index }) => index === plan.opening && (isUnwritten || index < blocks.length - 1))
  return [...placesOf(wanted, holds).keys()].reduce(
    (marked, index) =>
      withMark(marked, blocks[index]!, "input_text", { prompt_cache_breakpoint: { mode: "explicit" } }),
    isUnwritten ? withFields(text, { prompt_cache_options: { mode: "explicit" } }) : text
  )
}

/** Gives `undefined` for a body whose prompt cannot be seen whole. */
export const readNative = (request: ModelRequest, native: Native, cache: Cache, auto: boolean): Marking | undefined => {
  const { protocol, body: text } = native
  const body = protocol === "openai-chat" ? undefined : parseJson(text)
  if (!isObject(body) || !isJson(body) || isPresent(body.thread ?? body.prompt)) return undefined
  const { providerName: provider, modelName: model } = cache.model
  const { outline } = readBody({ protocol, provider, model }, { ...body, model })
  if (outline.storedHistory) return undefined
  const rules = rulesFor(cache.catalog, outline)
  const prefixes = prefixesOf({ ...outline, model: cache.id }, rules)
  // A mark may also stand where the outline does not look.
  const keepsMarks =
    !auto || hasMarks(outline) || (text.includes('"cache_control"') && /"cache_control"\s*:\s*\{/.test(text))
  const isMessages = protocol === "anthropic"
  const tariff = isMessages || keepsMarks ? cache.tariff : shortestOnly(cache.tariff)
  return {
    prompt: promptOf(outline, rules, prefixes, tariff, keepsMarks),
    tariff,
    // The request holds its translation too.
    bytes: 2 * Buffer.byteLength(text),
    mark: (plan) => {
      const marked = (isMessages ? markMessages : markResponses)(text, body, outline.blocks, plan)
      return marked === text ? request : { ...request, native: { ...native, body: marked } }
    }
  }
}
