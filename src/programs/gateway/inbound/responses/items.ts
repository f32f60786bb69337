// Whose an input item is: the gateway's, from a reply that it translated, or the provider's.
import * as Either from "effect/Either"
import { isList, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, listOf, objectOf, objectsOf, textOf } from "../../../../schema/internal/wire.js"
import type { ModelResponse } from "../../../../schema/ModelResponse.js"
import { badField } from "../../error.js"
import type { BoundedParse } from "../boundedJson.js"
import { isEnvelope } from "../envelope.js"
import type { Mention, ReplyHead } from "../protocol.js"

const OWN_ID = /^[a-z]+_heddle[\da-f]{32}\d*$/

/** What follows the prefix in the ids of one reply. */
export const replyIdOf = ({ secret }: ReplyHead): string => `heddle${secret.replaceAll("-", "")}`

const hasOwnId = (item: Json): boolean => OWN_ID.test(textOf(objectOf(item).id) ?? "")

export const isReference = (item: unknown): boolean => {
  const { type, role, id } = objectOf(item as Json)
  return type === "item_reference" || (!type && !role && id !== undefined)
}

const mentions = (input: Json | undefined, counts: (item: JsonObject) => boolean): ReadonlyArray<Mention> =>
  listOf(input).flatMap((item, at) => {
    const value = textOf(objectOf(item).id)
    return value !== undefined && counts(objectOf(item)) ? [{ value, param: `input[${at}].id` }] : []
  })

/** The AI SDK, for one, sends an earlier reply back as references, unless it is told that nothing is stored. */
export const wantedItems = ({ input }: JsonObject): ReadonlyArray<Mention> =>
  mentions(input, (item) => isReference(item) && hasOwnId(item))

export const withItems = (json: JsonObject, items: ReadonlyMap<string, string>, parse: BoundedParse): JsonObject => ({
  ...json,
  input: listOf(json.input).map((item, at) => {
    const text = isReference(item) ? items.get(textOf(objectOf(item).id) ?? "") : undefined
    if (text === undefined) return item
    return Either.getOrThrowWith(parse(text), (problem) => badField(`input[${at}]`, problem)) ?? null
  })
})

const isOwn = (item: Json): boolean => hasOwnId(item) || isEnvelope(objectOf(item).encrypted_content)

/** A conversation may have been with another model before. The provider refuses that model's reasoning, and our ids. */
export const withoutOwnItems = (json: JsonObject): JsonObject => {
  const { input } = json
  if (!isList(input) || !input.some(isOwn)) return json
  const kept = input.flatMap((item): ReadonlyArray<Json> => {
    if (!isOwn(item)) return [item]
    return objectOf(item).type === "reasoning" ? [] : [{ ...objectOf(item), id: undefined }]
  })
  return { ...json, input: kept }
}

/** The items of tools that the provider runs. It loads their results by their ids. */
const PROVIDER_RUN = /^((web_search|file_search|code_interpreter|image_generation|mcp)_call|mcp_approval_request)$/

/** Any other item holds all that it says. */
const isLoadedById = (item: JsonObject): boolean => {
  if (item.type === "reasoning") return !textOf(item.encrypted_content)
  return item.type === "message"
    ? !isPresent(item.content)
    : isReference(item) || PROVIDER_RUN.test(textOf(item.type) ?? "")
}

export const storedItems = ({ input }: JsonObject): ReadonlyArray<Mention> =>
  mentions(input, (item) => isLoadedById(item) && !hasOwnId(item))

/** Only from places that the provider fills, since a model or a tool can be made to write any id. */
export const madeIds = ({ id, parts, metadata }: ModelResponse, isStored: boolean): ReadonlyArray<string> => {
  const inItems = parts.flatMap((part) => {
    const item = part.providerData?.["openai-responses"] ?? {}
    const type = part.type === "thinking" ? "reasoning" : part.type === "file" ? "image_generation_call" : item.type
    // A citation of a search names a file that the key may read only through that search.
    const files = objectsOf(part.type === "text" ? item.annotations : []).filter(({ type }) => type !== "file_citation")
    return [
      isStored || (type !== undefined && isLoadedById({ ...item, type })) ? item.id : undefined,
      ...[item, objectOf(item.environment)].map((holder) => holder.container_id),
      ...files.flatMap((file) => [file.file_id, file.container_id])
    ]
  })
  const conversation = objectOf(objectOf(metadata?.provider).conversation).id
  return [isStored ? id : undefined, conversation, ...inItems].flatMap((value) => textOf(value) ?? [])
}
