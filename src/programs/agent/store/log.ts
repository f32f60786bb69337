// A log is a series of entries beside a record, each written once. The record says how many of them count.
import type { PlatformError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import { removeKey } from "./record.js"

export const entryKey = (key: string, log: number, at: number): string => `log${log}-${at}-${key}`

/** Deletes from the end, so that any entries left by a crash can still be found. */
export const removeLog = (key: string, log: number): Effect.Effect<void, PlatformError, KeyValueStore> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    let entries = 0
    while (yield* store.has(entryKey(key, log, entries))) entries++
    while (entries-- > 0) yield* removeKey(entryKey(key, log, entries))
  })
