// No provider takes an idempotency key for a batch, so an earlier submission has to be looked for.
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { SentBatch } from "../../../../schema/batch/job.js"
import type { ModelError } from "../../../../schema/ModelError.js"
import { parseCustomId, type RemoteBatch } from "./api.js"
import type { Draft } from "./encode.js"
import { download, getBatch, isNotFound, pause, type Provider, sender } from "./endpoints.js"
import { KEPT_MILLIS } from "./journal.js"

export interface Found extends RemoteBatch, Pick<SentBatch, "isUnconfirmed"> {}

/** A batch that ended with nothing to show cost nothing, and may be tried again. */
const isWorthKeeping = ({ isEnded, succeeded, files }: RemoteBatch): boolean =>
  !isEnded || (succeeded !== 0 && files.length > 0)

const orAbsent = <A>(effect: Effect.Effect<A, ModelError>): Effect.Effect<A | undefined, ModelError> =>
  Effect.catchIf(effect, isNotFound, () => Effect.succeed(undefined))

/** The account's batches whose results are kept, or will be. */
export const listBatches = ({ client, api }: Provider): Effect.Effect<ReadonlyArray<RemoteBatch>, ModelError> =>
  Effect.gen(function* () {
    const since = (yield* Effect.clock).unsafeCurrentTimeMillis() - KEPT_MILLIS
    const all: Array<RemoteBatch> = []
    const cursors = new Set<string | undefined>()
    for (let cursor: string | undefined; !cursors.has(cursor);) {
      cursors.add(cursor)
      const page = yield* orAbsent(sender(client)({ path: api.listPath(cursor) }, "list", api.readPage))
      const batches = page?.entries.flatMap((entry) => api.readBatch(entry) ?? []) ?? []
      const recent = batches.filter(({ createdAt = since }) => createdAt >= since)
      all.push(...recent.filter(isWorthKeeping))
      cursor = recent.length > 0 ? page?.next : undefined
    }
    return all
  })

/** Empty for a batch that heddle did not submit. */
const keyInResults = (
  { client, api, journal }: Provider,
  { id, files }: RemoteBatch
): Effect.Effect<string, ModelError> =>
  Effect.gen(function* () {
    const line = yield* orAbsent(Effect.map(Stream.runHead(download(client, files[0]!)), Option.getOrUndefined))
    const key = (line && parseCustomId(api.readLine(line).customId)?.key) ?? ""
    yield* journal.set(id, { ...(yield* journal.get(id)), key })
    return key
  })

/** For a request to arrive, and for the two clocks to differ. */
const CREATED_WITHIN_MILLIS = 15 * 60_000

/** Where batches have no label, only the size of one shows until it has ended. Then its results tell. */
const findUnlabelled = (
  provider: Provider,
  { key, items }: Draft,
  listed: ReadonlyArray<RemoteBatch>,
  isFirstTry: boolean
): Effect.Effect<Found | undefined, ModelError> =>
  Effect.gen(function* () {
    const { journal } = provider
    const { sentAt, others = [] } = yield* journal.get(key)
    let candidates = listed.filter(({ id, total }) => total === items.ids.length && !others.includes(id))
    for (let polls = 0; ; polls++) {
      const unknown: Array<RemoteBatch> = []
      for (const batch of candidates) {
        const known =
          (yield* journal.get(batch.id)).key ?? (batch.isEnded ? yield* keyInResults(provider, batch) : undefined)
        if (known === key) return batch
        if (known === undefined) unknown.push(batch)
      }
      const [first] = unknown
      if (first === undefined) return undefined
      if (isFirstTry && sentAt === undefined)
        return yield* Effect.as(journal.set(key, { others: unknown.map(({ id }) => id) }), undefined)
      // This machine sent it and heard no answer, and those that were there before have all been told apart. With
      // `isFirstTry`, others of its size are to be expected.
      const isLikely = sentAt !== undefined && (first.createdAt ?? 0) < sentAt + CREATED_WITHIN_MILLIS
      if (isLikely && unknown.length === 1 && !isFirstTry) return { ...first, isUnconfirmed: true }
      if (polls === 0) {
        yield* Effect.logWarning(
          `The running batch ${first.id} has as many items as this one, and may be an earlier try. Waiting until it ends, so as not to pay twice.${sentAt === undefined ? " If it cannot be, submit with isFirstTry (--first-try)." : ""}`
        )
      }
      yield* pause(provider, polls)
      const polled = yield* Effect.forEach(unknown, ({ id }) => orAbsent(getBatch(provider, id)))
      candidates = polled.filter((batch): batch is RemoteBatch => batch !== undefined && isWorthKeeping(batch))
    }
  })

/** The batch that was already created for `draft`, if there is one. `list` is run only if the journal does not know. */
export const findBatch = (
  provider: Provider,
  draft: Draft,
  list: Effect.Effect<ReadonlyArray<RemoteBatch>, ModelError>,
  isFirstTry: boolean
): Effect.Effect<Found | undefined, ModelError> =>
  Effect.gen(function* () {
    const { api, journal } = provider
    const { id } = yield* journal.get(draft.key)
    if (id !== undefined && (yield* journal.get(id)).key === draft.key) {
      const batch = yield* orAbsent(getBatch(provider, id))
      if (batch !== undefined && isWorthKeeping(batch)) return batch
    }
    const listed = yield* list
    return api.keepsLabels
      ? listed.find(({ key }) => key === draft.key)
      : yield* findUnlabelled(provider, draft, listed, isFirstTry)
  })
