import { randomUUID } from "node:crypto"
import type { PlatformError } from "@effect/platform/Error"
import { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import type * as Stream from "effect/Stream"
import { checker } from "../../schema/checker.js"
import type { Json } from "../../schema/json.js"
import { Message } from "../../schema/Message.js"
import { ExtensionError, type SetupError } from "../../schema/ModelError.js"
import { addSpend, noSpend, type Totals } from "../../schema/spend.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import type * as Agent from "./Agent.js"
import type { AgentCheckpoint } from "./AgentCheckpoint.js"
import type { OutputPolicy } from "./output/policy.js"
import type { OutputSchema } from "./OutputSchema.js"
import { withoutStaleThinking } from "./run/admit.js"
import { eventsOf, execute, type Options as AnyOptions } from "./run/execute.js"
import { withProgress } from "./run/result.js"
import type { Compact, Harness } from "./run/run.js"
import { totalsFields, totalsOf } from "./run/state.js"
import type { RunError } from "./RunError.js"
import { checkedKey, readRecord, removeRecord, versionedReader, writeRecord } from "./stored.js"

export type { Compact }

type History = ReadonlyArray<Message>
type Input = Agent.Prompt | AgentCheckpoint

/** What one of a session's runs may set. */
export type RunOptions<R = never> = Omit<Agent.RunOptions<R>, "history" | "sessionId">

/** A conversation with one agent. Its runs take turns, and only one that succeeds changes the history. */
export interface Session<out A = string, out R = never, I = unknown> {
  readonly id: string
  /** `Agent.run` on the history so far. Given a checkpoint it resumes that run, whose history becomes the session's. */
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
  /** Replaces the history between runs. Reasoning that follows the first changed message is dropped. */
  readonly setHistory: (history: History) => Effect.Effect<void, SetupError | ExtensionError>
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

const Stored = Schema.Struct({ version: Schema.Literal(1), messages: Schema.Array(Message), ...totalsFields })
const checkHistory = checker(Stored.fields.messages, "ignore")
const readStored = versionedReader(Stored, "session")

const open = <A, R, I>(
  agent: Agent.Agent<unknown, unknown>,
  { id = randomUUID(), history = [], compact }: Options<unknown>,
  totals: Totals,
  store: (record: typeof Stored.Type) => Effect.Effect<void, PlatformError>
): Session<A, R, I> => {
  const inTurn = Effect.unsafeMakeSemaphore(1).withPermits(1)

  const commit = (next: History): Effect.Effect<void, ExtensionError> =>
    Effect.suspend(() => store({ version: 1, messages: next, ...totals })).pipe(
      Effect.mapBoth({
        onFailure: (cause) => new ExtensionError({ source: "Saving the session", cause }),
        onSuccess: () => void (history = next)
      }),
      Effect.uninterruptible
    )
  // The run's own failure matters more than a store that misses what it cost.
  const keepBill = Effect.suspend(() => Effect.ignoreLogged(commit(history)))

  const turn = (input: Input, options: AnyOptions = {}, emit?: Harness["emit"]) =>
    Effect.suspend(() =>
      execute(
        agent,
        input,
        { ...options, history, sessionId: id },
        { emit, session: { compact }, onSpend: (spend) => (totals = addSpend(totals, spend)) }
      )
    ).pipe(
      Effect.onError(() => keepBill),
      Effect.tap(({ runId, messages, ...result }) =>
        Effect.mapError(commit([...messages]), (error) => withProgress(error, { runId, messages, ...totalsOf(result) }))
      ),
      inTurn
    )

  const session = {
    id,
    run: (input: Input, options?: AnyOptions) => turn(input, options),
    stream: (input: Input, options?: AnyOptions) => eventsOf((emit) => turn(input, options, emit)),
    history: Effect.sync(() => history),
    setHistory: (next: History) =>
      inTurn(Effect.flatMap(checkHistory(next, "history"), () => commit([...withoutStaleThinking(history, next)]))),
    totals: Effect.sync(() => totals)
  }
  return session as Session<A, R, I>
}

/** A session that is kept in memory. */
export const make = <A, R, I, CompactR = never>(
  agent: Agent.Agent<A, R, I>,
  options: Options<CompactR> = {}
): Effect.Effect<Session<A, R | CompactR, I>> => Effect.sync(() => open(agent, options, noSpend, () => Effect.void))

/** The session of this id in the store, or else a new one. It is saved after every run. */
export const stored = <A, R, I, CompactR = never>(
  agent: Agent.Agent<A, R, I>,
  id: string,
  options: Omit<Options<CompactR>, "id"> = {}
): Effect.Effect<Session<A, R | CompactR, I>, PlatformError | SetupError, KeyValueStore> =>
  Effect.gen(function* () {
    const store = yield* KeyValueStore
    const key = yield* checkedKey("session", id)
    const found = Option.getOrUndefined(yield* readRecord(key, readStored))
    const history = found?.messages ?? options.history
    return open(agent, { ...options, id, history }, totalsOf(found ?? noSpend), (record) =>
      Effect.provideService(writeRecord(key, record), KeyValueStore, store)
    )
  })

/** Deletes a stored session. */
export const remove = (id: string): Effect.Effect<void, PlatformError | SetupError, KeyValueStore> =>
  Effect.flatMap(checkedKey("session", id), removeRecord)
