import type { HttpClient } from "@effect/platform/HttpClient"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import * as Stream from "effect/Stream"
import { homedir } from "node:os"
import { join, resolve } from "node:path"
import { Job } from "../../schema/batch/job.js"
import { vendors } from "../../schema/catalog/vendors.js"
import { Callback, checker, decodeInput } from "../../schema/internal/decodeInput.js"
import { PositiveDuration } from "../../schema/internal/time.js"
import { type ModelError, SetupError } from "../../schema/ModelError.js"
import { invalidRequest } from "../../schema/request/input.js"
import { Batch, type Item, type Result, type Service, type Status, type SubmitOptions } from "../../services/batch.js"
import * as Provider from "./Provider.js"
import type { MakeBatchApi } from "./shared/batch/api.js"
import type { Client } from "./shared/client.js"
import { clientOf } from "./shared/layer.js"

export { Batch, type Item, Job, type Result, type Service, type Status, type SubmitOptions }

/** The options of `Provider.layer`, and two for batches. */
export interface Options extends Provider.Options {
  /** The longest pause between two looks at a running batch. One minute by default. */
  readonly pollInterval?: Duration.DurationInput | undefined
  /** Where this machine notes what it has submitted and counted. By default `heddle/batches` in `XDG_STATE_HOME`. */
  readonly stateDirectory?: string | undefined
}

const checkOptions = checker(
  Schema.Struct({ pollInterval: optional(PositiveDuration), stateDirectory: optional(Schema.NonEmptyString) })
)

/** By the vendor whose endpoints they are. */
const APIS: Readonly<Record<string, () => Promise<{ readonly batches: MakeBatchApi }>>> = {
  anthropic: () => import("./anthropic/batches.js"),
  openai: () => import("./shared/openai/batches.js"),
  google: () => import("./gemini/batches.js")
}

/** A vendor that heddle does not know may be a proxy for the protocol's maker. */
const apiFor = ({ protocol: { defaultVendor }, target: { providerName } }: Client) =>
  providerName === defaultVendor || !vendors.has(providerName) ? APIS[defaultVendor] : undefined

const defaultDirectory = (): string =>
  join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "heddle", "batches")

/** Batches of a model of Anthropic, OpenAI or the Gemini API, by its id, such as `anthropic/claude-sonnet-5-6`. */
export const layer = (id: string, options: Options = {}): Layer.Layer<Batch, SetupError, HttpClient> =>
  Layer.effect(
    Batch,
    Effect.gen(function* () {
      const { pollInterval = "1 minute", stateDirectory, ...common } = { ...options }
      yield* checkOptions({ pollInterval, stateDirectory }, "options")
      const client = yield* clientOf(Provider.layer(id, common))
      const load = apiFor(client)
      if (load === undefined) {
        const message = `heddle runs batches at anthropic, openai and google, each in its own protocol, and not ${id} in ${client.protocol.name}.`
        return yield* new SetupError({ message })
      }
      const [{ batches }, { makeService }] = yield* Effect.promise(() =>
        Promise.all([load(), import("./shared/batch/service.js")])
      )
      const directory = stateDirectory ? resolve(stateDirectory) : client.offline ? undefined : defaultDirectory()
      return yield* makeService(client, batches, directory, Duration.toMillis(pollInterval))
    })
  )

const checkSubmitOptions = decodeInput(
  Schema.Struct({
    key: optional(Schema.String),
    isFirstTry: optional(Schema.Boolean),
    onBatch: optional(Callback)
  })
)

/**
 * Sends the items to the provider, in as many batches as it takes. Items that it already has, as after a crash, are not
 * sent again.
 */
export const submit = <E = never, R = never>(
  items: Iterable<Item> | Stream.Stream<Item, E, R>,
  options: SubmitOptions = {}
): Effect.Effect<Job, ModelError | E, Batch | R> =>
  Effect.gen(function* () {
    yield* Effect.mapError(checkSubmitOptions(options, "options"), ({ message }) => invalidRequest(message))
    const batch = yield* Batch
    if (Predicate.hasProperty(items, Stream.StreamTypeId)) return yield* batch.submit(items, options)
    if (!Predicate.isIterable(items))
      return yield* invalidRequest("items must be a list or a Stream of { id, request }.")
    // In small chunks, as a generator's items would otherwise all be made first.
    return yield* batch.submit(
      Stream.fromIteratorSucceed(items[Symbol.iterator]() as IterableIterator<Item>, 16),
      options
    )
  })

/** Waits for the job, and gives each item's result once, in no particular order. */
export const results = (job: Job): Stream.Stream<Result, ModelError, Batch> =>
  Stream.unwrap(Effect.map(Batch, (batch) => batch.results(job)))

/** How far the job has got. */
export const status = (job: Job): Effect.Effect<Status, ModelError, Batch> =>
  Effect.flatMap(Batch, (batch) => batch.status(job))

/** Asks the provider to stop. `results` still gives what had finished, which is paid for. */
export const cancel = (job: Job): Effect.Effect<void, ModelError, Batch> =>
  Effect.flatMap(Batch, (batch) => batch.cancel(job))
