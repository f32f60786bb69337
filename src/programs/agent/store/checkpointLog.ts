// A run has several checkpoints for each step, and each holds the whole conversation. So the lists of a checkpoint go
// into a log, where an item is written once, and only the small record that describes them is written every time.
import { type PlatformError, SystemError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { NonNegativeInt, Struct } from "effect/Schema"
import { digestJson, sha256 } from "../../../schema/internal/digest.js"
import { SetupError } from "../../../schema/ModelError.js"
import { type AgentCheckpoint, decodeCheckpoint } from "../run/checkpoint.js"
import { pendingCalls } from "../run/state.js"
import { locked } from "./lock.js"
import { entryKey, removeLog } from "./log.js"
import { checkedKey, keyOf, readRecord, removeRecord, versionedReader, versionOf, writeRecord } from "./record.js"

const ListName = Schema.Literal("messages", "diagnostics", "returns", "archive")
type ListName = typeof ListName.Type
type List = ReadonlyArray<object | null>

/** Describes a list. `gaps` are the indexes that hold `null`, as those of calls with no result do. */
const Summary = Struct({ length: NonNegativeInt, gaps: Schema.Array(NonNegativeInt), digest: Schema.String })
type Summary = typeof Summary.Type

const Head = Struct({
  /** 3 if the run has been compacted, and so has an archive. */
  version: Schema.Literal(2, 3),
  /** Without its lists. */
  checkpoint: Schema.Object,
  /** There are two logs, so that a history that starts anew is whole in one before the other is deleted. */
  log: Schema.Literal(0, 1),
  entries: NonNegativeInt,
  lists: Struct({ messages: Summary, diagnostics: Summary, returns: Summary, archive: Schema.optional(Summary) })
})
type Head = typeof Head.Type
const readHead = versionedReader(Head, "checkpoint", 3)

/** Items, each with its list and its index. */
const Entry = Schema.Array(Schema.Tuple(ListName, NonNegativeInt, Schema.Object))
const decodeEntry = Schema.decodeUnknownOption(Schema.parseJson(Entry))

const digests = new WeakMap<object, string>()

const digestOf = (item: object | null): string => {
  if (item === null) return ""
  if (!digests.has(item)) digests.set(item, digestJson(item))
  return digests.get(item)!
}

/** The archive is the same list from one compaction to the next, so a step does not pay for its length. */
const summaries = new WeakMap<List, Summary>()

const summarise = (list: List): Summary => {
  if (!summaries.has(list)) {
    const gaps = list.flatMap((item, at) => (item === null ? at : []))
    summaries.set(list, { length: list.length, gaps, digest: sha256(list.map(digestOf).join()) })
  }
  return summaries.get(list)!
}

/** The list as `summary` describes it, or `undefined` if that is not an earlier state of it. */
const asSummarised = (list: List, summary: Summary = summarise([])): List | undefined => {
  const gaps = new Set(summary.gaps)
  const length = Math.min(summary.length, list.length + gaps.size)
  const earlier = Array.from({ length }, (_, at) => (gaps.has(at) ? null : (list[at] ?? null)))
  return summarise(earlier).digest === summary.digest ? earlier : undefined
}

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
  const { messages, diagnostics, returns, archive, pendingToolCalls: _, ...rest } = checkpoint
  const key = keyOf("run", checkpoint.runId)
  return Effect.gen(function* () {
    const store = yield* KeyValueStore
    const lists: Record<ListName, List> = { messages, diagnostics, returns, archive: archive ?? [] }
    const previous = Option.getOrUndefined(
      Option.flatten(yield* readRecord(key, (stored) => Effect.option(readHead(stored))))
    )
    if (previous && isStale(checkpoint, previous)) return yield* staleError()
    const current = Record.map(lists, summarise)
    const saved = Record.map(lists, (list, name) => {
      const summary = previous?.lists[name]
      const isSame = summary?.digest === current[name].digest && summary.length === list.length
      return isSame ? list : previous && asSummarised(list, summary)
    })
    // After a compaction the log goes on, with the new history written over the old, so that the archive stays in it.
    const continued =
      saved.archive && (saved.messages || saved.archive.length < lists.archive.length) ? previous : undefined
    const log = continued?.log ?? (previous?.log === 0 ? 1 : 0)
    let entries = continued?.entries ?? 0

    const entry = ListName.literals.flatMap((name) =>
      continued && saved[name] === lists[name]
        ? []
        : lists[name].flatMap((item, at) =>
            item === null || (continued && saved[name]?.[at]) ? [] : [[name, at, item]]
          )
    )
    if (entry.length > 0) yield* store.set(entryKey(key, log, entries++), JSON.stringify(entry))
    const described = { ...current, archive: archive && current.archive }
    const head: Head = { version: archive ? 3 : 2, checkpoint: rest, log, entries, lists: described }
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
    const logged: Record<ListName, Array<object>> = { messages: [], diagnostics: [], returns: [], archive: [] }
    for (let index = 0; index < head.entries; index++) {
      const entry = Option.flatMap(yield* store.get(entryKey(key, head.log, index)), decodeEntry)
      if (Option.isNone(entry)) return yield* damagedError()
      for (const [name, at, item] of entry.value) logged[name][at] = item
    }
    const lists = Record.map(logged, (list, name) => asSummarised(list, head.lists[name]))
    if (Object.values(lists).includes(undefined)) return yield* damagedError()
    const { archive, ...others } = lists
    const whole = { ...head.checkpoint, ...others, ...(head.lists.archive && { archive }), pendingToolCalls: [] }
    const checkpoint = yield* decodeCheckpoint(whole)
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
