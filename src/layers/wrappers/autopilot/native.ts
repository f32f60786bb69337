// A request in its provider's own protocol gets its marks in its text, and is otherwise sent as it was written.
import { hasMarks, promptOf } from "../../../schema/autopilot/outline.js"
import type { Plan } from "../../../schema/autopilot/plan.js"
import { besideRetention, statedTtl } from "../../../schema/autopilot/tariff.js"
import type { Block } from "../../../schema/cache/outline.js"
import { readBody } from "../../../schema/cache/read.js"
import { prefixesOf, rulesFor } from "../../../schema/cache/rules.js"
import { editAt, withFields } from "../../../schema/internal/editJson.js"
import { isJson, isObject, type JsonObject, parseJson } from "../../../schema/internal/json.js"
import { isPresent, listOf, objectOf } from "../../../schema/internal/wire.js"
import type { ModelRequest, Native } from "../../../schema/ModelRequest.js"
import { runsAtProvider, toolsIn } from "../../../schema/request/nativeBody.js"
import type { Cache, Marking } from "./marking.js"

/** A plain string has to become a list of one block to hold a mark. */
const withMark = (text: string, { path }: Block, textType: string, mark: JsonObject): string =>
  editAt(text, path, (value) =>
    path.endsWith("]") ? withFields(value, mark) : `[${withFields(`{"type":"${textType}","text":${value}}`, mark)}]`
  )

const roleOf = (body: JsonObject, { path }: Block): unknown => {
  const [, field, at] = /^(messages|input)\[(\d+)\]\.content/.exec(path) ?? []
  return field && objectOf(listOf(body[field])[Number(at)]).role
}

const claudeHolds = (body: JsonObject, block: Block): boolean =>
  block.kind === "text"
    ? block.size > 0 && roleOf(body, block) !== "system"
    : block.kind !== "thinking" && block.kind !== "other"

const gptHolds = (body: JsonObject, block: Block): boolean =>
  ["user", "developer", "system"].includes(roleOf(body, block) as string) &&
  (block.kind === "file" || (block.kind === "text" && block.size > 0))

const markMessages = (text: string, blocks: ReadonlyArray<Block>, { points, terms }: Plan): string =>
  points.reduce(
    (marked, { index, lifetime }) =>
      withMark(marked, blocks[index]!, "text", {
        cache_control: { type: "ephemeral", ttl: statedTtl(terms.tariff, lifetime) }
      }),
    text
  )

/**
 * OpenAI marks the end by itself. What it lacks is a long lifetime, a point after a shared opening, and the sense to
 * leave a one-off.
 */
const markResponses = (text: string, blocks: ReadonlyArray<Block>, plan: Plan, body: JsonObject): string => {
  const { prompt, terms, points, opening, writesAll } = plan
  const given = body.prompt_cache_options
  const ttl = writesAll ? statedTtl(terms.tariff, points.at(-1)!.lifetime) : undefined
  const isUnwritten = prompt.isOneOff && !writesAll && !isPresent(given)
  const options = isUnwritten ? { mode: "explicit" } : ttl && { ...objectOf(given), ttl }
  const base = options ? withFields(text, { prompt_cache_options: options }) : text
  const shared = points.find(({ index }) => index === opening && index < blocks.length - 1)
  const mark = shared && {
    prompt_cache_breakpoint: { mode: "explicit", ttl: statedTtl(terms.tariff, shared.lifetime) }
  }
  return mark ? withMark(base, blocks[opening]!, "input_text", mark) : base
}

/** A reply may be any number of items. One that ends the prompt is for the model to finish, and is no history. */
const beforeLastReply = (body: JsonObject, blocks: ReadonlyArray<Block>): number | undefined => {
  const isReply = (block: Block): boolean =>
    block.kind === "thinking" || block.kind === "toolCall" || roleOf(body, block) === "assistant"
  const asked = blocks.findLastIndex((block) => !isReply(block))
  const last = blocks.findLastIndex((block, at) => at < asked && isReply(block))
  return last < 0 ? undefined : blocks.findLastIndex((block, at) => at < last && !isReply(block))
}

const parseBody = (text: string): JsonObject | undefined => {
  const body = parseJson(text)
  return isObject(body) && isJson(body) ? body : undefined
}

/** Gives `undefined` for a body whose prompt cannot be seen whole. */
export const readNative = (
  request: ModelRequest,
  native: Native,
  cache: Cache,
  auto: boolean,
  parsed?: JsonObject
): Marking | undefined => {
  const { protocol, body: text } = native
  const body = protocol === "openai-chat" ? undefined : (parsed ?? parseBody(text))
  if (body === undefined || isPresent(body.thread ?? body.prompt)) return undefined
  const { providerName: provider, modelName: model } = cache.model
  const { outline } = readBody({ protocol, provider, model }, { ...body, model }, { withSamples: false })
  if (outline.storedHistory) return undefined
  const rules = rulesFor(cache.catalog, outline)
  const prefixes = prefixesOf({ ...outline, model: cache.id }, rules)
  // A mark may also stand where the outline does not look.
  const keepsMarks =
    !auto || hasMarks(outline) || (text.includes('"cache_control"') && /"cache_control"\s*:\s*\{/.test(text))
  const { blocks } = outline
  const isMessages = protocol === "anthropic"
  const tariff = keepsMarks ? cache.tariff : besideRetention(cache.tariff, outline.retention)
  const places = isMessages
    ? { holds: (index: number) => claudeHolds(body, blocks[index]!) }
    : {
        holds: (index: number) => index === blocks.length - 1 || gptHolds(body, blocks[index]!),
        wantsCache: isPresent(body.prompt_cache_retention),
        isSparing: true
      }
  return {
    prompt: {
      ...promptOf(outline, rules, prefixes, tariff, keepsMarks, { previousEnd: beforeLastReply(body, blocks) }),
      ...places
    },
    tariff,
    traits: () => [body.thinking, body.context_management, Object.keys(body), toolsIn(body).some(runsAtProvider)],
    // Up to two for each character, and the request holds its translation too.
    bytes: 4 * text.length,
    mark: (plan) => {
      const marked = keepsMarks ? text : (isMessages ? markMessages : markResponses)(text, blocks, plan, body)
      return marked === text ? request : { ...request, native: { ...native, body: marked } }
    }
  }
}
