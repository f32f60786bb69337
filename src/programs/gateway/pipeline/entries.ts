// Texts that the gateway keeps for a tenant, by id. The store sees only a digest of each id.
import * as Effect from "effect/Effect"
import { sha256 } from "../../../schema/internal/digest.js"
import { DAY_MILLIS } from "../../../schema/internal/time.js"
import type { Entries } from "../../../services/internal/gatewayRecords.js"
import { GatewayError } from "../error.js"
import { type RequestContext, tenantOf, tryStore } from "./context.js"

/** As long as OpenAI and Anthropic keep a response or a container. */
const ENTRY_MILLIS = 30 * DAY_MILLIS

/** Part of the stored keys. */
const PREFIXES = { owners: "owner", items: "item" }

type Kind = keyof typeof PREFIXES

const keyOf = (context: RequestContext, kind: Kind, id: string): string =>
  sha256(`${PREFIXES[kind]}\n${tenantOf(context)}\n${id}`)

/** What replicas have in common: Redis, or else the database. */
export const sharedEntries = ({ state, snapshot }: RequestContext, kind: Kind): Entries | undefined =>
  snapshot.config.store === undefined ? state.spend.shared?.entries : state.store[kind]

/** Without either, they are in this process. */
const entriesOf = (context: RequestContext, kind: Kind): Entries =>
  sharedEntries(context, kind) ?? context.state.store[kind]

export const readEntries = (
  context: RequestContext,
  kind: Kind,
  ids: ReadonlyArray<string>
): Effect.Effect<ReadonlyMap<string, string>, GatewayError> => {
  const idByKey = new Map(ids.map((id) => [keyOf(context, kind, id), id]))
  return Effect.flatMap(tryStore(context, entriesOf(context, kind).get([...idByKey.keys()])), (texts) =>
    texts === undefined
      ? new GatewayError({
          status: 503,
          message: "The ids in this request cannot be looked up just now, so nothing was sent."
        })
      : Effect.succeed(new Map([...texts].map(([key, text]) => [idByKey.get(key)!, text])))
  )
}

/** A reply that has been paid for goes out even if this fails. */
export const writeEntries = (
  context: RequestContext,
  kind: Kind,
  entries: ReadonlyArray<readonly [id: string, text: string]>
): Effect.Effect<void> => {
  if (entries.length === 0) return Effect.void
  const texts = new Map(entries.map(([id, text]) => [keyOf(context, kind, id), text]))
  return tryStore(context, entriesOf(context, kind).set(texts, ENTRY_MILLIS))
}
