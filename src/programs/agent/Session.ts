import type { PlatformError } from "@effect/platform/Error"
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { checker } from "../../schema/internal/decodeInput.js"
import { Message } from "../../schema/Message.js"
import type { ExtensionError, SetupError } from "../../schema/ModelError.js"
import type { Totals } from "../../schema/spend/spend.js"
import type * as Agent from "./Agent.js"
import type { Compact } from "./compact/strategy.js"
import type { AgentCheckpoint } from "./run/checkpoint.js"
import { eventsOf } from "./run/loop.js"
import type { RunHooks } from "./run/run.js"
import { type History, transcriptOf } from "./run/state.js"
import type { SessionConflict } from "./RunError.js"
import type { Input, RunOptions, SessionRun, SessionStream } from "./session/calls.js"
import { afterEdit } from "./session/conversation.js"
import { Holder } from "./session/holder.js"
import { type Extent, inMemory, inStore, removeFromStore, type Saved, type Storage } from "./session/storage.js"
import { checkpointsOf, isPartial, withoutCheckpoints } from "./session/suspended.js"
import { takeTurn, type TurnOptions } from "./session/takeTurn.js"
import { checkedKey } from "./store/record.js"

export type { Compact, RunOptions }

/** A conversation with one agent. Its runs take turns. One that fails is kept only if it has run a tool. */
export interface Session<out A = string, out R = never, I = unknown> {
  readonly id: string
  /** `Agent.run` on the history so far. Given a checkpoint it resumes that run, whose turn then ends the history. */
  readonly run: SessionRun<A, R>
  /** `run` as events. */
  readonly stream: SessionStream<A, R, I>
  /** The messages that the next run starts from. */
  readonly history: Effect.Effect<History>
  /** The history as it would be without compaction. */
  readonly transcript: Effect.Effect<History, SetupError | ExtensionError>
  /** The checkpoints of its runs that wait for decisions, oldest first. */
  readonly suspended: Effect.Effect<ReadonlyArray<AgentCheckpoint>>
  /**
   * Replaces the history between runs, unless another holder of the session has changed it since this one read it.
   * Reasoning that follows the first changed message is dropped. An empty history also forgets the transcript and the
   * suspended runs.
   */
  readonly setHistory: (history: History) => Effect.Effect<void, SetupError | ExtensionError | SessionConflict>
  /** The bill of all its runs, failed and interrupted ones included. */
  readonly totals: Effect.Effect<Totals>
}

/** How a session starts. */
export interface Options<R = never> {
  /** Random by default. */
  readonly id?: string | undefined
  readonly history?: History | undefined
  /** Called when the next request is near the model's limit. Without it, one that does not fit fails. */
  readonly compact?: Compact<R> | undefined
}

const checkHistory = checker(Schema.Array(Message), "ignore")

const setHistory = (holder: Holder, next: History): ReturnType<Session["setHistory"]> =>
  checkHistory(next, "history").pipe(
    Effect.flatMap(() =>
      holder.save({
        base: holder.seen,
        // Forgetting a transcript must work even if it is damaged.
        extent: next.length === 0 ? "recent" : "whole",
        conversation: (latest, isCurrent) => (isCurrent ? afterEdit(latest, next) : latest),
        runs: (runs, isCurrent) => (isCurrent && next.length === 0 ? withoutCheckpoints(runs) : runs)
      })
    ),
    Effect.flatMap(({ isCurrent }) => holder.failOnConflict(isCurrent)),
    holder.storage.exclusive
  )

/** The archives are read only if a run that waits has one. */
const suspendedOf = (holder: Holder): Session["suspended"] => {
  const read = (extent: Extent) => holder.view(extent, (saved) => checkpointsOf(saved?.suspended ?? []))
  return read("recent").pipe(
    Effect.flatMap((found) => (found.some(isPartial) ? read("whole") : Effect.succeed(found))),
    Effect.map((found) => found.filter((checkpoint) => !isPartial(checkpoint)))
  )
}

const open = <A, R, I>(
  agent: Agent.Agent<unknown, unknown>,
  { id = randomUUID(), history = [], compact }: Options<unknown>,
  storage: Storage,
  seen?: Saved
): Session<A, R, I> => {
  const holder = new Holder(id, storage, history, seen)
  const run = (input: Input, options: TurnOptions = {}, emit?: RunHooks["emit"]) =>
    takeTurn(holder, agent, input, { ...options, compact: options.compact ?? compact }, emit)
  return {
    id,
    run: (input: Input, options?: TurnOptions) => run(input, options),
    stream: (input: Input, options?: TurnOptions) => eventsOf((emit) => run(input, options, emit)),
    history: holder.view("recent", (saved) => holder.conversationOf((holder.seen = saved)).messages),
    transcript: Effect.map(holder.read("whole"), (saved) => transcriptOf(holder.conversationOf(saved))),
    suspended: suspendedOf(holder),
    setHistory: (next) => setHistory(holder, next),
    totals: holder.view("recent", (saved) => holder.billOf(saved))
  } as Session<A, R, I>
}

/** A session that is kept in memory. */
export const make = <A, R, I, CompactR = never>(
  agent: Agent.Agent<A, R, I>,
  options: Options<CompactR> = {}
): Effect.Effect<Session<A, R | CompactR, I>> => Effect.sync(() => open(agent, options, inMemory()))

/**
 * The session of this id in the store, or else a new one. Each run starts from the stored history and saves it again,
 * so an id may be opened any number of times at once.
 */
export const stored = <A, R, I, CompactR = never>(
  agent: Agent.Agent<A, R, I>,
  id: string,
  options: Omit<Options<CompactR>, "id"> = {}
): Effect.Effect<Session<A, R | CompactR, I>, PlatformError | SetupError, KeyValueStore> =>
  Effect.gen(function* () {
    const storage = yield* Effect.flatMap(checkedKey("session", id), inStore)
    return open(agent, { ...options, id }, storage, yield* storage.read("recent"))
  })

/** Deletes a stored session and its transcript, after any run on it that is under way in this process. */
export const remove = (id: string): Effect.Effect<void, PlatformError | SetupError, KeyValueStore> =>
  Effect.flatMap(checkedKey("session", id), removeFromStore)
