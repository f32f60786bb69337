import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { String as Text, Struct } from "effect/Schema"
import * as Cost from "../../../schema/Cost.js"
import { digestExact } from "../../../schema/internal/exactJson.js"
import { objectOf, pickPresent } from "../../../schema/internal/wire.js"
import { Protocol } from "../../../schema/ModelProfile.js"
import { ModelResponse } from "../../../schema/ModelResponse.js"
import { modelListsOf } from "../access/holders.js"
import type { InboundProtocol, ReplyHead } from "../inbound/protocol.js"
import { isListed } from "../routing/directory.js"
import type { Candidate, MeasuredCall } from "../routing/plan.js"
import { type RequestContext, tenantOf, tryStore } from "./context.js"

/** Raise it when an entry's form or a key's meaning changes. */
const KEY_VERSION = 2
export const MAX_ENTRY_BYTES = 2 ** 20

const Entry = Struct({
  storedAt: Schema.Finite,
  route: Struct({ model: Text, provider: Text, providerModel: Text, protocol: Protocol }),
  secret: Text,
  response: ModelResponse
})
const decodeEntry = Schema.decodeUnknownOption(Schema.parseJson(Entry))

/** Where the response to a request is kept, or `undefined` if it is to be neither looked up nor stored. */
export const cacheKeyFor = (
  context: RequestContext,
  { path }: InboundProtocol,
  call: MeasuredCall,
  candidates: ReadonlyArray<Candidate>
): string | undefined => {
  const { snapshot, headers, key } = context
  const { responseCache } = snapshot.config
  if (responseCache === undefined || call.hasRemoteFiles) return undefined
  // What only the provider understands may change what it stores, or have it fetch or run something.
  if (call.native?.refusal !== undefined || call.native?.storedIds.length) return undefined
  const { deterministicOnly = false, skipModels = [] } = responseCache ?? {}
  if (deterministicOnly && call.request.settings?.temperature !== 0) return undefined
  if (candidates.some(({ route }) => isListed(skipModels, route))) return undefined
  if (/no-(cache|store)/i.test(String([headers["x-cache-control"], headers["cache-control"]]))) return undefined
  return digestExact([
    KEY_VERSION,
    tenantOf(context),
    snapshot.id,
    key?.models,
    path,
    call.identity(),
    ...modelListsOf(context.holders.slice(1))
  ])
}

/** A store that is down, and an entry that is damaged, are misses. */
export const lookUp = (context: RequestContext, cacheKey: string): Effect.Effect<typeof Entry.Type | undefined> =>
  Effect.map(tryStore(context, context.state.store.replies.get(cacheKey)), (text) =>
    text === undefined ? undefined : Option.getOrUndefined(decodeEntry(text))
  )

/** A reply that the token limit cut would be cut again. Any other that is unfinished may go better next time. */
const isWorthKeeping = ({ finishReason, rawStopReason = "", parts }: ModelResponse): boolean => {
  const isWhole = finishReason === "unknown" ? rawStopReason === "" : ["stop", "toolCalls"].includes(finishReason)
  return (
    (isWhole || /^(length|max_(output_)?tokens)$/i.test(rawStopReason)) &&
    parts.some((part) => part.type === "toolCall" || (part.type === "text" && part.text.trim() !== "")) &&
    parts.every(({ type }) => type !== "invalidToolCall")
  )
}

export const keep = (
  context: RequestContext,
  cacheKey: string,
  response: ModelResponse,
  { model, provider, providerModel, protocol, secret }: ReplyHead
): Effect.Effect<void> => {
  if (!isWorthKeeping(response)) return Effect.void
  const shown = pickPresent(objectOf(response.metadata?.provider), ["stop_sequence", "logprobs"])
  const text = JSON.stringify({
    storedAt: context.now(),
    route: { model, provider, providerModel, protocol },
    secret,
    // A hit costs nothing.
    response: { ...response, cost: Cost.sum([]), metadata: shown && { provider: shown } }
  })
  if (Buffer.byteLength(text) > MAX_ENTRY_BYTES) return Effect.void
  const ttl = Math.ceil(Duration.toMillis(context.snapshot.config.responseCache?.ttl ?? "1 hour"))
  return tryStore(context, context.state.store.replies.set(cacheKey, text, ttl))
}
