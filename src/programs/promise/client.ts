import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Query } from "../../layers/stores/SpendStore.js"
import type { Input } from "../../schema/ModelRequest.js"
import * as ModelResponse from "../../schema/ModelResponse.js"
import type { Row } from "../../schema/spend/totals.js"
import type { StreamEvent } from "../../schema/StreamEvent.js"
import { EmbeddingModel, type Embeddings, type EmbedOptions as Options } from "../../services/embeddingModel.js"
import * as ModelAdapter from "../../services/ModelAdapter.js"
import * as EffectAgent from "../agent/Agent.js"
import type { AgentCheckpoint } from "../agent/run/checkpoint.js"
import { type Agent, type RunOptions, toAgent, toRunOptions } from "./agent.js"
import { type CallOptions, Calls, checkCallOptions } from "./calls.js"
import type { ClientOptions } from "./options.js"
import { fromAsync } from "./runtime.js"
import { makeServices } from "./services.js"
import { makeSessions, type Session, type SessionOptions } from "./session.js"

/** A whole reply. */
export interface Reply extends ModelResponse.ModelResponse {
  /** The visible text of its parts. */
  readonly text: string
}

/** What one call to `embed` asks for. */
export interface EmbedOptions extends Omit<Options, "onVectors">, CallOptions {
  /**
   * Is given the vectors of each request as it ends, and the index of their first text, so that a long call can save
   * its work. Requests end in any order. If it throws, the call fails.
   */
  readonly onVectors?: ((vectors: ReadonlyArray<Float32Array>, offset: number) => unknown) | undefined
}

/** Which attempts to add up, and how to group them. */
export interface SpendQuery extends Pick<Query, "by"> {
  /** Attempts that were sent at this time or later. A string is a UTC day, or an ISO time with its zone. */
  readonly since?: Date | string | number | undefined
  /** Attempts that were sent before this time. */
  readonly until?: Date | string | number | undefined
}

/** A model with its fallbacks, its budget and its cache. Make one, and share it among all your calls. */
export interface Client {
  /** The id that it was made with. */
  readonly model: string
  /** Sends a request and waits for the whole reply. */
  readonly request: (input: Input, options?: CallOptions) => Promise<Reply>
  /** Gives a reply as it arrives, ending with one `finalResult`. Leaving the loop closes the connection. */
  readonly stream: (input: Input, options?: CallOptions) => AsyncIterable<StreamEvent>
  /** Asks the model, and runs the tools that it calls, until it gives a valid output. */
  readonly run: <A = string, I = unknown>(
    agent: Agent<A, I>,
    prompt: EffectAgent.Prompt,
    options?: Omit<RunOptions, "decisions">
  ) => Promise<EffectAgent.Result<A>>
  /** Goes on from a checkpoint, given as a value or as JSON text, and from a suspended one only with `decisions`. */
  readonly resume: <A = string, I = unknown>(
    agent: Agent<A, I>,
    checkpoint: AgentCheckpoint | string,
    options?: Omit<RunOptions, "history" | "runId" | "sessionId" | "conversationId">
  ) => Promise<EffectAgent.Result<A>>
  /** `run`, or `resume` if it is given a checkpoint, as events. Leaving the loop ends the run. */
  readonly streamRun: <A = string, I = unknown>(
    agent: Agent<A, I>,
    input: EffectAgent.Prompt | AgentCheckpoint,
    options?: RunOptions
  ) => AsyncIterable<EffectAgent.Event<A, I>>
  /** Starts a conversation with `agent`, or opens the one of this `id`. */
  readonly session: <A = string, I = unknown>(agent: Agent<A, I>, options?: SessionOptions) => Promise<Session<A, I>>
  /** Deletes a session and its transcript. */
  readonly removeSession: (id: string) => Promise<void>
  /** Gives a vector for each text, in order. */
  readonly embed: (texts: ReadonlyArray<string>, options?: EmbedOptions) => Promise<Embeddings>
  /** What the attempts in its `database` add up to, with one row for each group. */
  readonly spend: (query?: SpendQuery) => Promise<ReadonlyArray<Row>>
  /** Ends the calls that are under way, stops renewing caches, and closes the database. */
  readonly close: () => Promise<void>
}

/** Makes a client. It opens nothing until it is used, and a call rejects with a `SetupError` if an option is wrong. */
export const createClient = (options: ClientOptions): Client => {
  const calls = new Calls()
  const services = makeServices(options, calls)
  const [chat, embeddings, store] = [
    calls.with(services.chat),
    calls.with(services.embeddings),
    calls.with(services.spend)
  ]
  const sessions = makeSessions(options.sessions, calls, services.chat)
  return {
    model: options.model,
    request: async (input, options) => {
      const response = await chat.run(Effect.zipRight(checkCallOptions(options), ModelAdapter.request(input)), options)
      return { text: ModelResponse.text(response), ...response }
    },
    stream: (input, options) =>
      chat.iterate(Stream.unwrap(Effect.as(checkCallOptions(options), ModelAdapter.stream(input))), options),
    run: (agent, prompt, options = {}) =>
      chat.run(
        Effect.flatMap(toAgent(agent), (it) => EffectAgent.run(it, prompt, toRunOptions(options))),
        options
      ),
    resume: (agent, checkpoint, options = {}) =>
      chat.run(
        Effect.flatMap(toAgent(agent), (it) => EffectAgent.resume(it, checkpoint as never, toRunOptions(options))),
        options
      ),
    streamRun: (agent, input, options = {}) =>
      chat.iterate(
        Stream.unwrap(Effect.map(toAgent(agent), (it) => EffectAgent.stream(it, input, toRunOptions(options)))),
        options
      ),
    session: sessions.open,
    removeSession: sessions.remove,
    embed: (texts, options = {}) =>
      embeddings.run(
        Effect.flatMap(EmbeddingModel, (model) => {
          const { signal, onVectors, ...rest } = options
          return model.embed(texts, { ...rest, onVectors: onVectors && ((...it) => fromAsync(() => onVectors(...it))) })
        }),
        options
      ),
    spend: async (query) => store.run((await import("../../layers/stores/SpendStore.js")).totals(query)),
    close: () => calls.close()
  }
}
