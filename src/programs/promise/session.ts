import { type PlatformError, SystemError } from "@effect/platform/Error"
import * as KeyValueStore from "@effect/platform/KeyValueStore"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import { mkdir } from "node:fs/promises"
import { fileProblem } from "../../layers/stores/fileProblem.js"
import { checker } from "../../schema/internal/decodeInput.js"
import type { Message } from "../../schema/Message.js"
import { ExtensionError, SetupError } from "../../schema/ModelError.js"
import type { Totals } from "../../schema/spend/spend.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import type { Event, Prompt, Result } from "../agent/Agent.js"
import type { AgentCheckpoint } from "../agent/run/checkpoint.js"
import * as EffectSession from "../agent/Session.js"
import { type Agent, type RunOptions, toAgent, toRunOptions } from "./agent.js"
import type { Calls, Provided } from "./calls.js"
import type { ClientOptions, SessionStore } from "./options.js"
import { fromAsync } from "./runtime.js"

/** How a session starts. */
export interface SessionOptions {
  /** Opens the session of this id, or starts it. Random by default. */
  readonly id?: string | undefined
  /** For a session that is new. */
  readonly history?: ReadonlyArray<Message> | undefined
}

/** What one of a session's runs may set. */
export interface SessionRunOptions extends Omit<RunOptions, "history" | "sessionId"> {
  /** The index in the history of a prompt to replace. It and all after it are dropped when the new turn is saved. */
  readonly rewindTo?: number | undefined
}

/** A conversation with one agent. Its runs take turns. One that fails is kept only if it has run a tool. */
export interface Session<out A = string, I = unknown> {
  readonly id: string
  /** Runs the agent on the history so far. Given a checkpoint and `decisions`, it resumes that run. */
  readonly run: (input: Prompt | AgentCheckpoint, options?: SessionRunOptions) => Promise<Result<A>>
  /** `run` as events. */
  readonly stream: (input: Prompt | AgentCheckpoint, options?: SessionRunOptions) => AsyncIterable<Event<A, I>>
  /** The messages that the next run starts from. */
  readonly history: () => Promise<ReadonlyArray<Message>>
  /** The history as it would be without compaction. */
  readonly transcript: () => Promise<ReadonlyArray<Message>>
  /** The checkpoints of its runs that wait for decisions, oldest first. */
  readonly suspended: () => Promise<ReadonlyArray<AgentCheckpoint>>
  /** Replaces the history between runs. */
  readonly setHistory: (history: ReadonlyArray<Message>) => Promise<void>
  /** The bill of all its runs, failed and aborted ones included. */
  readonly totals: () => Promise<Totals>
}

type Store = Context.Context<KeyValueStore.KeyValueStore>

const checkStore = checker(
  Schema.declare(
    (store): store is string | SessionStore =>
      Predicate.isString(store)
        ? store !== ""
        : ["get", "set", "delete"].every((it) => Predicate.hasProperty(store, it) && Predicate.isFunction(store[it])),
    { description: "a folder, or an object with the functions get, set and delete" }
  )
)

const checkSessionOptions = checker(
  Schema.Struct({ id: Schema.optional(Schema.String), history: Schema.optional(Schema.Array(Schema.Object)) })
)

const fromFunctions = (store: SessionStore): Store => {
  const attempt = <A>(method: string, call: () => A | PromiseLike<A>): Effect.Effect<A, PlatformError> =>
    Effect.mapError(
      fromAsync(call),
      (cause) => new SystemError({ reason: "Unknown", module: "KeyValueStore", method, cause })
    )
  const unused = Effect.dieMessage("Sessions neither count nor clear their store.")
  return Context.make(
    KeyValueStore.KeyValueStore,
    KeyValueStore.makeStringOnly({
      get: (key) =>
        Effect.map(
          attempt("get", () => store.get(key)),
          Option.fromNullable
        ),
      set: (key, value) => attempt("set", () => store.set(key, value)),
      remove: (key) => attempt("remove", () => store.delete(key)),
      size: unused,
      clear: unused
    })
  )
}

/** Only its owner can read a folder that is made here, as it holds conversations. */
const inFolder = (folder: string): Effect.Effect<Store, SetupError | PlatformError, Scope.Scope> =>
  Effect.gen(function* () {
    yield* Effect.tryPromise({
      try: () => mkdir(folder, { recursive: true, mode: 0o700 }),
      catch: (error) => new SetupError(fileProblem(folder, "written", error))
    })
    const { layerFileSystem } = yield* Effect.promise(() => import("@effect/platform-node/NodeKeyValueStore"))
    return yield* Layer.build(layerFileSystem(folder))
  })

const asOwnError = (error: SetupError | PlatformError): SetupError | ExtensionError =>
  error._tag === "SetupError" ? error : new ExtensionError({ source: "The session store", cause: error })

export interface Sessions {
  readonly open: <A, I>(agent: Agent<A, I>, options?: SessionOptions) => Promise<Session<A, I>>
  readonly remove: (id: string) => Promise<void>
}

export const makeSessions = (
  given: ClientOptions["sessions"],
  calls: Calls,
  chat: Provided<ModelAdapter>
): Sessions => {
  const store = calls.shared(
    Effect.flatMap(checkStore(given ?? new Map(), "options.sessions"), (it) =>
      Predicate.isString(it) ? inFolder(it) : Effect.succeed(fromFunctions(it))
    )
  )
  const inStore = <A>(work: Effect.Effect<A, SetupError | PlatformError, KeyValueStore.KeyValueStore>) =>
    Effect.mapError(
      Effect.flatMap(store, (it) => Effect.provide(work, it)),
      asOwnError
    )
  const model = calls.with(chat)

  const open = <A, I>(agent: Agent<A, I>, options: SessionOptions = {}) =>
    Effect.gen(function* () {
      yield* checkSessionOptions(options, "options")
      const { id = randomUUID(), history } = options
      const made = yield* toAgent(agent)
      // The client's own memory would hold on to a session that nobody will open again.
      const session = yield* given === undefined && options.id === undefined
        ? EffectSession.make(made, { id, history })
        : inStore(EffectSession.stored(made, id, { history }))
      return {
        id,
        run: (input, options = {}) =>
          model.run(
            Effect.suspend(() => session.run(input, toRunOptions(options))),
            options
          ),
        stream: (input, options = {}) =>
          model.iterate(
            Stream.suspend(() => session.stream(input, toRunOptions(options))),
            options
          ),
        history: () => calls.run(session.history),
        transcript: () => calls.run(session.transcript),
        suspended: () => calls.run(session.suspended),
        setHistory: (next) => calls.run(session.setHistory(next)),
        totals: () => calls.run(session.totals)
      } satisfies Session<A, I>
    })

  return {
    open: (agent, options) => calls.run(open(agent, options)),
    remove: (id) => calls.run(inStore(EffectSession.remove(id)))
  }
}
