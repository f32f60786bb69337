// A run has several checkpoints for each step, and each holds the whole conversation. So the lists of a checkpoint go
// into a log, where an item is written once, and only the small record that describes them is written every time.
import { type PlatformError, SystemError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { digestJson, sha256 } from "../../../schema/internal/digest.js"
import { SetupError } from "../../../schema/ModelError.js"
import { type AgentCheckpoint, decodeCheckpoint } from "../run/checkpoint.js"
import { pendingCalls } from "../run/state.js"
import { locked } from "./lock.js"
import {
  checkedKey,
  keyOf,
  readRecord,
  removeKey,
  removeRecord,
  versionedReader,
  versionOf,
  writeRecord
} from "./record.js"

const { NonNegativeInt, Struct } = Schema

const ListName = Schema.Literal("messages", "diagnostics", "returns")
type ListName = typeof ListName.Type
type List = ReadonlyArray<object | null>

/** Describes a list. `gaps` are the indexes that hold `null`, as those of calls with no result do. */
const Summary = Struct({ length: NonNegativeInt, gaps: Schema.Array(NonNegativeInt), digest: Schema.String })
type Summary = typeof Summary.Type

const Head = Struct({
  version: Schema.Literal(2),
  /** Without its lists. */
  checkpoint: Schema.Object,
  /** There are two logs, so that a rewritten history is whole in one before the other is deleted. */
  log: Schema.Literal(0, 1),
  entries: NonNegativeInt,
  lists: Schema.Record({ key: ListName, value: Summary })
})
type Head = typeof Head.Type
const readHead = versionedReader(Head, "checkpoint", 2)

/** Items, each with its list and its index. */
const Entry = Schema.Array(Schema.Tuple(ListName, NonNegativeInt, Schema.Object))
const decodeEntry = Schema.decodeUnknownOption(Schema.parseJson(Entry))

const entryKey = (key: string, log: number, at: number): string => `log${log}-${at}-${key}`

const digests = new WeakMap<object, string>()

const digestOf = (item: object | null): string => {
  if (item === null) return ""
  if (!digests.has(item)) digests.set(item, digestJson(item))
  return digests.get(item)!
}

const summarise = (list: List): Summary => ({
  length: list.length,
  gaps: list.flatMap((item, at) => (item === null ? at : [])),
  digest: sha256(list.map(digestOf).join())
})

/** The list as `summary` describes it, or `undefined` if that is not an earlier state of it. */
const asSummarised = (list: List, summary: Summary): List | undefined => {
  const gaps = new Set(summary.gaps)
  const length = Math.min(summary.length, list.length + gaps.size)
  const earlier = Array.from({ length }, (_, at) => (gaps.has(at) ? null : (list[at] ?? null)))
  return summarise(earlier).digest === summary.digest ? earlier : undefined
}

/** Deletes from the end, so that any entries left by a crash can still be found. */
const removeLog = (key: string, log: number): Effect.Effect<void, PlatformError, KeyValueStore> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    let entries = 0
    while (yield* store.has(entryKey(key, log, entries))) entries++
    while (entries-- > 0) yield* removeKey(entryKey(key, log, entries))
  })

/** Of two callers who decide on the same checkpoint, only the first may go on, or a call would run twice. */
const isStale = (next: AgentCheckpoint, { checkpoint }: Head): boolean =>
  next.approved !== undefined &&
  next.status === "running" &&
  "sequence" in checkpoint &&
  Number(checkpoint.sequence) >= next.sequence

const staleError = (): SystemError =>
  new SystemError({
    reason: "AlreadyExists",
    module: "KeyValueStore",
    method: "set",
    description: "The run has gone on since its checkpoint was loaded. Load it again."
  })

/** A sink that keeps the latest checkpoint of each run. It writes only the messages and results that are new. */
export const save = (checkpoint: AgentCheckpoint): Effect.Effect<void, PlatformError, KeyValueStore> => {
  const { messages, diagnostics, returns, pendingToolCalls: _, ...rest } = checkpoint
  const key = keyOf("run", checkpoint.runId)
  return Effect.gen(function* () {
    const store = yield* KeyValueStore
    const lists: Record<ListName, List> = { messages, diagnostics, returns }
    const previous = Option.getOrUndefined(
      Option.flatten(yield* readRecord(key, (stored) => Effect.option(readHead(stored))))
    )
    if (previous && isStale(checkpoint, previous)) return yield* staleError()
    const saved = Record.map(lists, (list, name) => previous && asSummarised(list, previous.lists[name]))
    const continued = saved.messages && previous
    const log = continued?.log ?? (previous?.log === 0 ? 1 : 0)
    let entries = continued?.entries ?? 0

    const entry = ListName.literals.flatMap((name) =>
      lists[name].flatMap((item, at) => (item === null || (continued && saved[name]?.[at]) ? [] : [[name, at, item]]))
    )
    if (entry.length > 0) yield* store.set(entryKey(key, log, entries++), JSON.stringify(entry))
    const head: Head = { version: 2, checkpoint: rest, log, entries, lists: Record.map(lists, summarise) }
    yield* writeRecord(key, head)
    if (!continued) yield* removeLog(key, 1 - log)
  }).pipe(locked(key))
}

const damagedError = (): SetupError =>
  new SetupError({
    message: `The checkpoint's messages are missing or damaged. They belong under the store's keys that start with "log".`
  })

const assemble = (key: string, head: Head): Effect.Effect<AgentCheckpoint, PlatformError | SetupError, KeyValueStore> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    const logged: Record<ListName, Array<object>> = { messages: [], diagnostics: [], returns: [] }
    for (let index = 0; index < head.entries; index++) {
      const entry = Option.flatMap(yield* store.get(entryKey(key, head.log, index)), decodeEntry)
      if (Option.isNone(entry)) return yield* damagedError()
      for (const [name, at, item] of entry.value) logged[name][at] = item
    }
    const lists = Record.map(logged, (list, name) => asSummarised(list, head.lists[name]))
    if (Object.values(lists).includes(undefined)) return yield* damagedError()
    const checkpoint = yield* decodeCheckpoint({ ...head.checkpoint, ...lists, pendingToolCalls: [] })
    return { ...checkpoint, pendingToolCalls: pendingCalls(checkpoint).map(({ call }) => call) }
  })

/** The latest checkpoint that `save` kept for a run. */
export const load = (
  runId: string
): Effect.Effect<Option.Option<AgentCheckpoint>, PlatformError | SetupError, KeyValueStore> =>
  Effect.flatMap(checkedKey("run", runId), (key) =>
    // A record of version 1 is a whole checkpoint.
    readRecord(key, (stored) =>
      versionOf(stored) === 1
        ? decodeCheckpoint(stored)
        : Effect.flatMap(readHead(stored), (head) => assemble(key, head))
    )
  )

/** Forgets a run. Nothing else does. */
export const remove = (runId: string): Effect.Effect<void, PlatformError | SetupError, KeyValueStore> =>
  Effect.flatMap(checkedKey("run", runId), (key) =>
    locked(key)(Effect.all([removeRecord(key), removeLog(key, 0), removeLog(key, 1)], { discard: true }))
  )
