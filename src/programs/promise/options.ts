import type { Credentials } from "../../layers/providers/bedrock/Bedrock.js"
import type * as EmbeddingModel from "../../layers/providers/EmbeddingModel.js"
import type * as Provider from "../../layers/providers/Provider.js"
import type * as Simulator from "../../layers/testing/simulator/Simulator.js"
import type * as Budget from "../../layers/wrappers/Budget.js"
import type { Spend } from "../../schema/spend/spend.js"

/** Milliseconds, or a text such as `"90 seconds"`. */
export type Duration = number | `${number} ${"milli" | "second" | "minute" | "hour"}${"" | "s"}`

/** A value, or a function that is called before each attempt and so can renew it. */
export type Renewable<A> = A | (() => A | PromiseLike<A>)

/** One model, and how it is reached. */
export interface ModelOptions extends Omit<Provider.Options, "idleTimeout" | "accessToken" | "credentials"> {
  /** Such as `anthropic/claude-sonnet-5-6` or `openrouter/openai/gpt-5.6`. */
  readonly model: string
  /** The longest silence, the wait for headers included. Ten minutes by default, as models reason in silence. */
  readonly idleTimeout?: Duration | undefined
  /** An OAuth access token for Google Cloud, in place of `apiKey`. */
  readonly accessToken?: Renewable<string> | undefined
  /** AWS credentials for Bedrock, in place of `apiKey`. */
  readonly credentials?: Renewable<Credentials> | undefined
}

/** An embedding model, and how a call's texts are shared out among requests. */
export interface EmbeddingOptions extends ModelOptions, Omit<EmbeddingModel.Options, keyof Provider.Options> {}

/** At least one of `usd` and `tokens`. */
export interface BudgetOptions extends Omit<Budget.Options, "maxWait"> {
  /** How long a call waits for room while the queue before it does not move. One minute by default. */
  readonly maxWait?: Duration | undefined
}

/** What the cache autopilot does. */
export interface CacheOptions {
  /** Places cache points and picks their lifetimes. On by default. */
  readonly auto?: boolean | undefined
  /** Also renews the cache of a paused conversation, while that is expected to pay. Off by default. */
  readonly keepWarm?: boolean | undefined
}

/** How the simulator answers. By default it echoes the prompt. */
export interface SimulatorOptions extends Pick<Simulator.Options, "replies"> {
  /** The wait before each reply starts. */
  readonly latency?: Duration | undefined
}

/** Text under keys. A `Map` is one. */
export interface SessionStore {
  readonly get: (key: string) => string | null | undefined | PromiseLike<string | null | undefined>
  readonly set: (key: string, value: string) => unknown
  readonly delete: (key: string) => unknown
}

/** What `createClient` takes. */
export interface ClientOptions extends ModelOptions {
  /**
   * The models to try next, in order, when one is unavailable. One of the same vendor shares this one's key and
   * `baseUrl`, unless it has a `baseUrl` of its own.
   */
  readonly fallback?: string | ModelOptions | ReadonlyArray<string | ModelOptions> | undefined
  /** The model for `embed`, which shares a key as a fallback does. By default `model` is taken to be one. */
  readonly embeddingModel?: string | EmbeddingOptions | undefined
  /** One limit on all of the client's calls, or on those of each `account`. */
  readonly budget?: BudgetOptions | undefined
  readonly cache?: CacheOptions | undefined
  /** Where spend and budgets are kept: a SQLite file, a `postgres://` or `redis://` URL, or by default `memory`. */
  readonly database?: string | undefined
  /** Where sessions are kept: a folder, or a store of your own. By default they are in memory. */
  readonly sessions?: string | SessionStore | undefined
  /** Hears of every attempt, failed and aborted ones too. If it throws, the call goes on. */
  readonly onSpend?: ((spend: Spend) => unknown) | undefined
  /** In place of the global `fetch`. */
  readonly fetch?: typeof globalThis.fetch | undefined
  /** Answers offline as the provider would, with a prompt cache and a bill. No key is needed. */
  readonly simulator?: SimulatorOptions | undefined
}
