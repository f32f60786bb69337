// Anthropic's Messages API.
import { namesClaude } from "../../../../schema/cache/address.js"
import { isAttribution } from "../../../../schema/cache/attribution.js"
import type { Offering } from "../../../../schema/catalog/offering.js"
import { stringifyExact } from "../../../../schema/internal/exactJson.js"
import type { Json, JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, listOf, objectOf, textOf } from "../../../../schema/internal/wire.js"
import type { ModelResponse } from "../../../../schema/ModelResponse.js"
import { makeBoundedParse } from "../boundedJson.js"
import { catching, openingOf, parseBody, reader, renameFields } from "../decode.js"
import { isEnvelope } from "../envelope.js"
import { checkKeysDiffer, headersMatching, otherModelsOf, routingTo, tryTranslation } from "../native.js"
import type { InboundCall, InboundProtocol, RequestHeaders } from "../protocol.js"
import { storedIdsIn } from "../storedIds.js"
import { encodeError } from "./error.js"
import { encodeResponse, MessagesStream } from "./reply.js"
import { translate } from "./translate.js"
import * as Wire from "./wire.js"

const EXACT = new Set(["input_schema", "input_examples", "schema", "input"])

/** Not those that choose a workspace or a customer within the operator's account. */
const FORWARDED = /^anthropic-(?!.*-id$)/

const holdsEnvelope = (block: Json): boolean => {
  const { type, signature, data } = objectOf(block)
  return type === "thinking" ? isEnvelope(signature) : type === "redacted_thinking" && isEnvelope(data)
}

const isOurs = (citation: Json): boolean => isEnvelope(objectOf(citation).encrypted_index)

const holdsOurCitation = (block: Json): boolean => listOf(objectOf(block).citations).some(isOurs)

const needsChange = (block: Json): boolean => holdsEnvelope(block) || holdsOurCitation(block)

/** A conversation may have been with another model before, and Anthropic refuses that model's reasoning and citations. */
const withoutEnvelopes = (json: JsonObject): JsonObject => {
  const blocksOf = (message: Json) => listOf(objectOf(message).content)
  if (!listOf(json.messages).some((message) => blocksOf(message).some(needsChange))) return json
  const messages = listOf(json.messages).flatMap((message): ReadonlyArray<Json> => {
    if (!blocksOf(message).some(needsChange)) return [message]
    const content = blocksOf(message)
      .filter((block) => !holdsEnvelope(block))
      .map((block) => (holdsOurCitation(block) ? { ...objectOf(block), citations: undefined } : block))
    return content.length === 0 ? [] : [{ ...objectOf(message), content }]
  })
  return { ...json, messages }
}

const withoutAttribution = (json: JsonObject): JsonObject => {
  const [first, ...rest] = listOf(json.system)
  return isAttribution(textOf(objectOf(first).text) ?? "") ? { ...json, system: rest[0] && rest } : json
}

/** Only from places that the provider fills, since a model or a tool can be made to write any id. */
const madeIds = ({ id, parts, metadata }: ModelResponse, isStored: boolean): ReadonlyArray<string> => {
  const files = parts.flatMap((part) =>
    part.type === "providerToolResult" && part.name === "codeExecution" ? (part.fileIds ?? []) : []
  )
  const { container, stop_details: stop } = objectOf(metadata?.provider)
  const { token } = objectOf(objectOf(stop).resumption)
  return [isStored ? id : undefined, objectOf(container).id, token, ...files].flatMap((value) => textOf(value) ?? [])
}

const decode = (
  text: string,
  headers: RequestHeaders,
  readHead: (json: unknown) => typeof Wire.CountingHead.Type
): InboundCall => {
  const parse = makeBoundedParse()
  const json = parseBody(text, parse, EXACT)
  const { model, stream } = readHead(json)
  checkKeysDiffer(text, json)
  const { refusal, ...translation } = tryTranslation(json, headers, () => translate(json, parse))
  const own = withoutEnvelopes(json)
  const jsonFor = (offering: Offering): JsonObject =>
    [offering.model, offering.providerModel].some(namesClaude) ? own : withoutAttribution(own)
  const forwarded = headersMatching(headers, FORWARDED)
  const isStored = isPresent(json.thread)
  const showsReasoning = (objectOf(json.thinking).type ?? "disabled") !== "disabled"
  // Claude Code takes a reply's last block for its answer, so a carrier may follow only a call.
  const blocks = { showsReasoning, carriesAfterText: false, history: translation.request.messages }
  return {
    ...translation,
    native: {
      protocol: "anthropic",
      bodyFor: (offering) => {
        const body = jsonFor(offering)
        return body === json ? text : stringifyExact(body)
      },
      jsonFor,
      headers: forwarded,
      refusal,
      storedIds: storedIdsIn(json),
      madeIds: (response) => madeIds(response, isStored),
      otherModels: otherModelsOf(json)
    },
    routing: routingTo(model),
    stream: stream === true,
    identity: () => ({ json, forwarded }),
    opening: () => openingOf(withoutAttribution(json).system, json.messages),
    encodeResponse: (response, head) => encodeResponse(response, head, blocks),
    encodeStream: () => new MessagesStream(blocks)
  }
}

const protocolAt = (path: string, readHead: (json: unknown) => typeof Wire.CountingHead.Type): InboundProtocol => ({
  path,
  decode: (text, headers = {}) => catching(() => decode(text, headers, readHead)),
  encodeError,
  requestIdHeader: "Request-Id",
  // The library numbers the messages in its own way.
  renameFields: (message) => renameFields(message, "stop_sequences").replace(/messages\[\d+\]/g, "messages")
})

export const messages: InboundProtocol = protocolAt("/v1/messages", reader(Wire.Head))

export const countTokens: InboundProtocol = protocolAt("/v1/messages/count_tokens", reader(Wire.CountingHead))
