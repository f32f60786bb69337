import type { PlatformError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { NonNegativeInt, optional } from "effect/Schema"
import { Message } from "../../../schema/Message.js"
import type { SetupError } from "../../../schema/ModelError.js"
import type { Totals } from "../../../schema/spend/spend.js"
import { holding } from "../run/reentry.js"
import { type Conversation, totalsFields, totalsOf } from "../run/state.js"
import { holdingKey, locked } from "../store/lock.js"
import { readRecord, removeRecord, versionedReader, writeRecord } from "../store/record.js"
import { type Archives, readArchives, removeArchives, writeArchives } from "./archiveLog.js"
import { checkpointsOf, fromStored, StoredRun, type SuspendedRuns, toStored } from "./suspended.js"

export interface Saved extends Totals, Conversation {
  readonly suspended: SuspendedRuns
}

export type StorageError = PlatformError | SetupError

/**
 * How much of a session is needed. Archives grow without end, so with `recent` they may be left out, and a change may
 * then only append to the session's.
 */
export type Extent = "recent" | "whole"

/** Where one session is kept. Both functions see `undefined` until it has been saved. */
export interface Storage {
  readonly outlivesProcess: boolean
  readonly read: (extent: Extent) => Effect.Effect<Saved | undefined, StorageError>
  /** An atomic read and write. If `change` returns `undefined`, nothing is written. */
  readonly update: (
    extent: Extent,
    change: (latest: Saved | undefined) => Saved | undefined
  ) => Effect.Effect<void, StorageError>
  readonly exclusive: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E | SetupError, R>
}

export const inMemory = (): Storage => {
  let saved: Saved | undefined
  const lock = Effect.unsafeMakeSemaphore(1)
  return {
    outlivesProcess: false,
    read: () => Effect.sync(() => saved),
    update: (_, change) => Effect.sync(() => void (saved = change(saved) ?? saved)),
    exclusive: holding(lock, lock.withPermits(1))
  }
}

const Stored = Schema.Struct({
  /** 2 if it has a log, which a release that knows only version 1 would lose. */
  version: Schema.Literal(1, 2),
  messages: Schema.Array(Message),
  ...totalsFields,
  suspended: optional(Schema.Array(StoredRun)),
  compacted: optional(NonNegativeInt),
  /** Of the log of archives. */
  entries: optional(NonNegativeInt)
})
type Stored = typeof Stored.Type

const readVersioned = versionedReader(Stored, "session", 2)

const fromRecord = ({ messages, compacted, suspended = [], ...totals }: Stored, archives?: Archives): Saved => ({
  messages,
  compacted,
  archive: archives?.get(undefined),
  ...totalsOf(totals),
  suspended: suspended.map((run) => fromStored(run, messages, archives?.get(run.runId)))
})

const toRecord = ({ messages, compacted = 0, suspended, ...totals }: Saved, entries: number): Stored => ({
  version: entries > 0 ? 2 : 1,
  messages,
  ...totalsOf(totals),
  ...(suspended.length > 0 && { suspended: suspended.map((run) => toStored(run, messages)) }),
  ...(compacted > 0 && { compacted }),
  ...(entries > 0 && { entries })
})

const archivesOf = ({ archive = [], suspended }: Saved): Archives =>
  new Map([
    [undefined, archive],
    ...checkpointsOf(suspended).flatMap(({ runId, archive }) => (archive ? [[runId, archive] as const] : []))
  ])

const load = (key: string, extent: Extent) =>
  readRecord(key, (stored) =>
    Effect.gen(function* () {
      const record = yield* readVersioned(stored)
      const { entries = 0 } = record
      const archives = extent === "whole" ? yield* readArchives(key, entries) : undefined
      return { saved: fromRecord(record, archives), entries, archives }
    })
  ).pipe(Effect.map(Option.getOrUndefined))

const update = (key: string, ...[extent, change]: Parameters<Storage["update"]>) =>
  Effect.gen(function* () {
    const latest = yield* load(key, extent)
    const next = change(latest?.saved)
    if (next === undefined) return
    const isEmpty = next.messages.length === 0 && checkpointsOf(next.suspended).length === 0
    // The log comes first, so that a crash leaves no record that counts an entry which is missing.
    const entries = isEmpty ? 0 : yield* writeArchives(key, latest?.entries ?? 0, latest?.archives, archivesOf(next))
    yield* writeRecord(key, toRecord(next, entries))
    if (isEmpty) yield* removeArchives(key)
  }).pipe(locked(key))

export const inStore = (key: string): Effect.Effect<Storage, never, KeyValueStore> =>
  Effect.map(KeyValueStore, (store): Storage => {
    const withStore = Effect.provideService(KeyValueStore, store)
    return {
      outlivesProcess: true,
      read: (extent) => withStore(Effect.map(load(key, extent), (latest) => latest?.saved)),
      update: (extent, change) => withStore(update(key, extent, change)),
      exclusive: holdingKey(store, key)
    }
  })

/** It waits for a run under way, which would save the session again. */
export const removeFromStore = (key: string): Effect.Effect<void, StorageError, KeyValueStore> =>
  Effect.flatMap(KeyValueStore, (store) =>
    removeRecord(key).pipe(Effect.zipRight(removeArchives(key)), locked(key), holdingKey(store, key))
  )
