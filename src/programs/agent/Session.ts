import type { PlatformError } from "@effect/platform/Error"
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import type * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import type { Json } from "../../schema/internal/json.js"
import type { ExtensionError, SetupError } from "../../schema/ModelError.js"
import type { Totals } from "../../schema/spend/spend.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import type * as Agent from "./Agent.js"
import type { AgentCheckpoint } from "./AgentCheckpoint.js"
import type { OutputPolicy } from "./output/policy.js"
import type { OutputSchema } from "./OutputSchema.js"
import type { History } from "./run/history.js"
import { eventsOf } from "./run/loop.js"
import type { Compact } from "./run/run.js"
import type { Options as AnyOptions } from "./run/start.js"
import type { RunError, SessionConflict } from "./RunError.js"
import { Conversation } from "./session/conversation.js"
import { inMemory, inStore, removeFromStore, type Saved, type Storage } from "./session/storage.js"
import { checkedKey } from "./store/record.js"

export type { Compact }

type Input = Agent.Prompt | AgentCheckpoint

/** What one of a session's runs may set. */
export type RunOptions<R = never> = Omit<Agent.RunOptions<R>, "history" | "sessionId">

/** A conversation with one agent. Its runs take turns. One that fails is kept only if it has run a tool. */
export interface Session<out A = string, out R = never, I = unknown> {
  readonly id: string
  /** `Agent.run` on the history so far. Given a checkpoint it resumes that run, whose turn then ends the history. */
  readonly run: {
    <SinkR = never>(
      input: Input,
      options?: RunOptions<SinkR> & { readonly output?: undefined }
    ): Effect.Effect<Agent.Result<A>, RunError, ModelAdapter | R | SinkR>
    <B, OutputR, SinkR = never>(
      input: Input,
      options: RunOptions<SinkR> & { readonly output: OutputPolicy<B, OutputR> }
    ): Effect.Effect<Agent.Result<B>, RunError, ModelAdapter | R | OutputR | SinkR>
    <SinkR = never>(
      input: Input,
      options: RunOptions<SinkR> & { readonly output: OutputSchema }
    ): Effect.Effect<Agent.Result<Json>, RunError, ModelAdapter | R | SinkR>
  }
  /** `run` as events. */
  readonly stream: {
    <SinkR = never>(
      input: Input,
      options?: RunOptions<SinkR> & { readonly output?: undefined }
    ): Stream.Stream<Agent.Event<A, I>, RunError, ModelAdapter | R | SinkR>
    <B, OutputR, J, SinkR = never>(
      input: Input,
      options: RunOptions<SinkR> & { readonly output: OutputPolicy<B, OutputR, J> }
    ): Stream.Stream<Agent.Event<B, J>, RunError, ModelAdapter | R | OutputR | SinkR>
    <SinkR = never>(
      input: Input,
      options: RunOptions<SinkR> & { readonly output: OutputSchema }
    ): Stream.Stream<Agent.Event<Json, Json>, RunError, ModelAdapter | R | SinkR>
  }
  readonly history: Effect.Effect<History>
  /**
   * Replaces the history between runs, unless another holder of the session has changed it since this one read it.
   * Reasoning that follows the first changed message is dropped.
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

const open = <A, R, I>(
  agent: Agent.Agent<unknown, unknown>,
  { id = randomUUID(), history = [], compact }: Options<unknown>,
  storage: Storage,
  saved?: Saved
): Session<A, R, I> => {
  const conversation = new Conversation(agent, id, storage, { history, compact }, saved)
  const session = {
    id,
    run: (input: Input, options?: AnyOptions) => conversation.run(input, options),
    stream: (input: Input, options?: AnyOptions) => eventsOf((emit) => conversation.run(input, options, emit)),
    history: conversation.history,
    setHistory: (next: History) => conversation.setHistory(next),
    totals: conversation.totals
  }
  return session as Session<A, R, I>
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
    return open(agent, { ...options, id }, storage, yield* storage.read)
  })

/** Deletes a stored session, after any run on it that is under way in this process. */
export const remove = (id: string): Effect.Effect<void, PlatformError | SetupError, KeyValueStore> =>
  Effect.flatMap(checkedKey("session", id), removeFromStore)
