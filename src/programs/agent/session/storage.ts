import type { PlatformError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { Message } from "../../../schema/Message.js"
import type { SetupError } from "../../../schema/ModelError.js"
import type { Totals } from "../../../schema/spend/spend.js"
import { type History, totalsFields, totalsOf } from "../run/state.js"
import { exclusiveOnKey, locked } from "../store/lock.js"
import { readRecord, removeRecord, versionedReader, writeRecord } from "../store/record.js"
import { fromStored, StoredRun, type SuspendedRuns, toStored } from "./suspended.js"

export interface Saved extends Totals {
  readonly messages: History
  readonly suspended: SuspendedRuns
}

export type StorageError = PlatformError | SetupError

/** Where one session is kept. Both functions see `undefined` until it has been saved. */
export interface Storage {
  readonly outlivesProcess: boolean
  readonly read: Effect.Effect<Saved | undefined, StorageError>
  /** An atomic read and write. If `change` returns `undefined`, nothing is written. */
  readonly update: (change: (latest: Saved | undefined) => Saved | undefined) => Effect.Effect<void, StorageError>
  readonly exclusive: <A, E, R>(work: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
}

export const inMemory = (): Storage => {
  let saved: Saved | undefined
  return {
    outlivesProcess: false,
    read: Effect.sync(() => saved),
    update: (change) => Effect.sync(() => void (saved = change(saved) ?? saved)),
    exclusive: Effect.unsafeMakeSemaphore(1).withPermits(1)
  }
}

const Stored = Schema.Struct({
  version: Schema.Literal(1),
  messages: Schema.Array(Message),
  ...totalsFields,
  suspended: Schema.optional(Schema.Array(StoredRun))
})

const readVersioned = versionedReader(Stored, "session")

const readStored = (stored: unknown): Either.Either<Saved, SetupError> =>
  Either.map(readVersioned(stored), ({ messages, suspended = [], ...totals }) => ({
    messages,
    ...totalsOf(totals),
    suspended: suspended.map((run) => fromStored(run, messages))
  }))

const toRecord = ({ messages, suspended, ...totals }: Saved): typeof Stored.Type => ({
  version: 1,
  messages,
  ...totalsOf(totals),
  ...(suspended.length > 0 && { suspended: suspended.map((run) => toStored(run, messages)) })
})

export const inStore = (key: string): Effect.Effect<Storage, never, KeyValueStore> =>
  Effect.map(KeyValueStore, (store): Storage => {
    const withStore = Effect.provideService(KeyValueStore, store)
    const read = withStore(Effect.map(readRecord(key, readStored), Option.getOrUndefined))
    const write = (next: Saved | undefined): Effect.Effect<void, PlatformError, KeyValueStore> =>
      next ? writeRecord(key, toRecord(next)) : Effect.void
    return {
      outlivesProcess: true,
      read,
      update: (change) => read.pipe(Effect.map(change), Effect.flatMap(write), locked(key), withStore),
      exclusive: exclusiveOnKey(store, key)
    }
  })

/** It waits for a run under way, which would save the session again. */
export const removeFromStore = (key: string): Effect.Effect<void, PlatformError, KeyValueStore> =>
  Effect.flatMap(KeyValueStore, (store) => removeRecord(key).pipe(locked(key), exclusiveOnKey(store, key)))
