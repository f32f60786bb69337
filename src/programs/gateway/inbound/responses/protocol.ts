// OpenAI's Responses API.
import { stringifyExact } from "../../../../schema/internal/exactJson.js"
import { badField } from "../../error.js"
import { makeBoundedParse } from "../boundedJson.js"
import { catching, openingOf, parseBody, reader, renameFields } from "../decode.js"
import { checkKeysDiffer, headersMatching, otherModelsOf, routingTo, tryTranslation } from "../native.js"
import type { InboundCall, InboundProtocol, RequestHeaders } from "../protocol.js"
import { storedIdsIn } from "../storedIds.js"
import { encodeError } from "./error.js"
import { madeIds, storedItems, wantedItems, withItems, withoutOwnItems } from "./items.js"
import { ResponseObjects } from "./reply.js"
import { ResponsesStream } from "./stream.js"
import { Tools } from "./tools.js"
import { translate } from "./translate.js"
import * as Wire from "./wire.js"

const EXACT = new Set(["parameters", "schema"])

const readHead = reader(Wire.Head)

const decode = (text: string, headers: RequestHeaders, items: ReadonlyMap<string, string> | undefined): InboundCall => {
  const parse = makeBoundedParse()
  const given = parseBody(text, parse, EXACT)
  const { model, stream, store, background } = readHead(given)
  if (background === true) throw badField("background", "is not supported, as the gateway would never see the bill.")
  checkKeysDiffer(text, given)
  const json = items === undefined ? given : withItems(given, items, parse)
  const tools = new Tools()
  const { refusal, ...translation } = tryTranslation(json, headers, () => translate(json, tools, parse))
  const own = withoutOwnItems(json)
  const forwarded = headersMatching(headers, /^openai-beta$/)
  const objects = new ResponseObjects(json, tools, translation.request.messages)
  return {
    ...translation,
    native: {
      protocol: "openai-responses",
      bodyFor: () => (own === given ? text : stringifyExact(own)),
      jsonFor: () => own,
      headers: forwarded,
      refusal,
      storedIds: [...storedIdsIn(json), ...storedItems(json)],
      madeIds: (response) => madeIds(response, store !== false),
      otherModels: otherModelsOf(json)
    },
    items: { wanted: wantedItems(json), made: objects.made },
    routing: routingTo(model),
    stream: stream === true,
    identity: () => ({ json, forwarded }),
    opening: () => openingOf(json.instructions, json.input),
    encodeResponse: (response, head) => objects.encode(response, head),
    encodeStream: () => new ResponsesStream(objects)
  }
}

export const responses: InboundProtocol = {
  path: "/v1/responses",
  decode: (text, headers = {}, items) => catching(() => decode(text, headers, items)),
  encodeError,
  renameFields: (message) => renameFields(message, "").replace(/\bmessages(\[\d+\])?/g, "input")
}
