import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { digestExact } from "../../../schema/internal/exactJson.js"
import { objectOf } from "../../../schema/internal/wire.js"
import { type Exchange, tenantOf, tryStore } from "../http/exchange.js"
import { isListed } from "../routing/directory.js"
import type { Candidate } from "../routing/plan.js"
import { type Answer, Completion, isFinished } from "./completion.js"
import type { Chat } from "./request.js"

/** Raise it when an entry's form or a key's meaning changes. */
const KEY_VERSION = 1
const MAX_ENTRY_BYTES = 2 ** 20

const Entry = Schema.Struct({ storedAt: Schema.Finite, completion: Completion })
const decodeEntry = Schema.decodeUnknownOption(Schema.parseJson(Entry))

/** Where the reply to a request is kept, or `undefined` if it is to be neither looked up nor stored. */
export const cacheKeyFor = (
  exchange: Exchange,
  chat: Chat,
  candidates: ReadonlyArray<Candidate>
): string | undefined => {
  const { generation, request, dialect, key } = exchange
  const { responseCache } = generation.config
  if (responseCache === undefined || chat.hasRemoteFiles) return undefined
  const { deterministicOnly = false, skipModels = [] } = responseCache ?? {}
  if (deterministicOnly && chat.body.temperature !== 0) return undefined
  if (candidates.some(({ route }) => isListed(skipModels, route))) return undefined
  if (/no-(cache|store)/i.test(String([request.headers["x-cache-control"], request.headers["cache-control"]])))
    return undefined

  const { stream: _, stream_options: __, ...fields } = chat.json
  const { only, ignore } = chat.routing
  const provider = { ...objectOf(fields.provider), only: only?.toSorted(), ignore: ignore?.toSorted() }
  return digestExact([KEY_VERSION, tenantOf(exchange), generation.id, key?.models, dialect, { ...fields, provider }])
}

/** A store that is down, and an entry that is damaged, are misses. */
export const lookUp = (exchange: Exchange, cacheKey: string): Effect.Effect<typeof Entry.Type | undefined> =>
  Effect.map(tryStore(exchange, exchange.state.store.replies.get(cacheKey)), (text) =>
    text === undefined ? undefined : Option.getOrUndefined(decodeEntry(text))
  )

/** A reply that the token limit cut would be cut again. Any other that is unfinished may go better next time. */
export const isWorthKeeping = ({ response }: Answer, { finish_reason: reason }: Completion): boolean =>
  (isFinished(reason) || /^(length|max_(output_)?tokens)$/i.test(response.rawStopReason ?? "")) &&
  response.parts.every(({ type }) => type !== "invalidToolCall")

export const keep = (exchange: Exchange, cacheKey: string, completion: Completion): Effect.Effect<void> => {
  const { content, tool_calls: calls } = completion.message
  // A hit costs nothing.
  const free = { ...completion, usage: { ...completion.usage, cost: 0 } }
  const text = JSON.stringify({ storedAt: exchange.now(), completion: free })
  if (!(content?.trim() || calls) || Buffer.byteLength(text) > MAX_ENTRY_BYTES) return Effect.void
  const life = Math.ceil(Duration.toMillis(exchange.generation.config.responseCache?.ttl ?? "1 hour"))
  return tryStore(exchange, exchange.state.store.replies.set(cacheKey, text, life))
}
