// A client's options as the library's layers.
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import type { HttpClient } from "@effect/platform/HttpClient"
import * as Arr from "effect/Array"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Provider from "../../layers/providers/Provider.js"
import { readsVariables, WithoutVariables } from "../../layers/providers/shared/connection.js"
import { makeMemorySpendStore } from "../../layers/stores/spend/memory.js"
import * as CacheAutopilot from "../../layers/wrappers/CacheAutopilot.js"
import * as FallbackModel from "../../layers/wrappers/FallbackModel.js"
import { DEFAULT_ACCOUNT, makeBudget } from "../../layers/wrappers/makeBudget.js"
import { splitRouteId } from "../../schema/catalog/offering.js"
import { vendors } from "../../schema/catalog/vendors.js"
import { Callback, checker, matching } from "../../schema/internal/decodeInput.js"
import { overlayDefined } from "../../schema/internal/json.js"
import { SetupError } from "../../schema/ModelError.js"
import type { Budget } from "../../services/budgets.js"
import { EmbeddingModel } from "../../services/embeddingModel.js"
import { addBudget, withBudget } from "../../services/internal/budgeted.js"
import { Ledger } from "../../services/ledger.js"
import { ModelAdapter } from "../../services/ModelAdapter.js"
import { SpendStore } from "../../services/spendStore.js"
import type { Calls, Provided } from "./calls.js"
import type { ClientOptions, ModelOptions, Renewable } from "./options.js"
import { fromAsync } from "./runtime.js"

const Id = Schema.String.annotations({ description: "a model's id, such as anthropic/claude-sonnet-5-6" })
const Model = Schema.Union(Id, Schema.Struct({ model: Id }))

/** The layers check the rest, and refuse a key that they do not know. */
const checkOptions = checker(
  Schema.Struct({
    model: Id,
    fallback: optional(Schema.Union(Model, Schema.Array(Model))),
    embeddingModel: optional(Model),
    database: optional(
      matching(
        /^(postgres(ql)?:\/\/|rediss?:\/\/|(?![\w+]+:\/\/).)/,
        "a file, a postgres:// or redis:// URL, or memory"
      )
    ),
    settings: optional(Schema.Object),
    budget: optional(Schema.Object),
    cache: optional(Schema.Object),
    simulator: optional(Schema.Object),
    onSpend: optional(Callback),
    fetch: optional(Callback)
  }),
  "ignore"
)

const checkCache = checker(
  Schema.Struct({ auto: optional(Schema.Boolean), keepWarm: optional(Schema.Boolean) }).pipe(
    Schema.filter(({ auto, keepWarm }) => auto !== false || !keepWarm, { description: "on auto to keep caches warm" })
  )
)

const modelOf = (options: ClientOptions): ModelOptions => {
  const { fallback, embeddingModel, budget, cache, database, sessions, onSpend, fetch, simulator, ...model } = options
  return model
}

const vendorOf = ({ model }: ModelOptions): string | undefined => splitRouteId(model.trim())[0]

/** What a further model takes from the first. A key, a header or a vendor's own field never goes to another host. */
const following = <Options extends ModelOptions>(first: ModelOptions, given: string | Options): Options => {
  const own = (typeof given === "string" ? { model: given } : given) as Options
  const { profile, apiKey, accessToken, credentials, ...connection } = first
  // These stand in for one another, and a provider refuses two.
  const key =
    (own.apiKey ?? own.accessToken ?? own.credentials) === undefined ? { apiKey, accessToken, credentials } : {}
  if (vendorOf(own) === vendorOf(first) && own.baseUrl === undefined)
    return overlayDefined({ ...connection, ...key } as Options, own)
  const { maxRetries, idleTimeout, settings: { extraHeaders, extraBody, ...settings } = {} } = first
  return overlayDefined({ maxRetries, idleTimeout, settings } as Options, own)
}

const sourceOf = <A>(given: Renewable<A>): A | Effect.Effect<A, unknown> =>
  Predicate.isFunction(given) ? fromAsync(() => given()) : given

const layerOptions = ({ model, accessToken, credentials, ...options }: ModelOptions): Provider.Options => ({
  ...options,
  accessToken: accessToken && sourceOf(accessToken),
  credentials: credentials && sourceOf(credentials)
})

/**
 * An id such as `openai/…` with a `baseUrl` is the usual way to reach any compatible server, so only the vendor's own
 * hosts get its variables. A vendor with no URL of its own, such as Azure, is wherever its customer says.
 */
const keyRule = (options: ModelOptions): Layer.Layer<never> => {
  const [vendor = "", { model, baseUrl }] = [vendorOf(options), options]
  const isForeign =
    vendors.get(vendor)?.baseUrl !== undefined &&
    typeof baseUrl === "string" &&
    !readsVariables(vendor, { model, baseUrl })
  return Layer.succeed(WithoutVariables, isForeign)
}

/** Each model of a list has its own autopilot, since each has its own cache. */
const chatLayer = (options: ClientOptions): Layer.Layer<ModelAdapter, SetupError, HttpClient> => {
  const { fallback = [], cache: { auto = true, keepWarm } = {} } = options
  const first = modelOf(options)
  const layers = [first, ...Arr.ensure(fallback).map((next) => following(first, next))].map((member) => {
    const provider = Layer.provide(Provider.layer(member.model, layerOptions(member)), keyRule(member))
    return auto ? Layer.provide(CacheAutopilot.layer({ keepWarm }), provider) : provider
  })
  return layers.length === 1 ? layers[0]! : FallbackModel.layer(layers)
}

const embeddingLayer = async (options: ClientOptions): Promise<Layer.Layer<EmbeddingModel, SetupError, HttpClient>> => {
  const first = modelOf(options)
  // The chat model's extra fields are for its own endpoint.
  const { extraBody, settings, ...connection } = first
  const model = options.embeddingModel === undefined ? first : following(connection, options.embeddingModel)
  const { layer } = await import("../../layers/providers/EmbeddingModel.js")
  return Layer.provide(layer(model.model, layerOptions(model)), keyRule(model))
}

const httpLayer = async ({ fetch, simulator }: ClientOptions): Promise<Layer.Layer<HttpClient, SetupError>> => {
  if (simulator) return (await import("../../layers/testing/simulator/Simulator.js")).layer(simulator)
  return Layer.provide(FetchHttpClient.layer, fetch ? Layer.succeed(FetchHttpClient.Fetch, fetch) : Layer.empty)
}

const storeLayer = async (database = "memory"): Promise<Layer.Layer<SpendStore, SetupError>> => {
  if (database === "memory") return Layer.effect(SpendStore, makeMemorySpendStore())
  const { openSpendStoreAt } = await import("../../layers/stores/spend/open.js")
  return Layer.scoped(SpendStore, openSpendStoreAt(database, "options.database"))
}

const build = <A, R>(
  layer: () => Promise<Layer.Layer<A, SetupError, R>>
): Effect.Effect<Context.Context<A>, SetupError, R | Scope.Scope> => Effect.flatMap(Effect.promise(layer), Layer.build)

/** The client was given its database for this budget, so the budget is kept there even without a period. */
const budgetOf = ({ account, ...limits }: NonNullable<ClientOptions["budget"]>): Effect.Effect<Budget, SetupError> =>
  makeBudget(
    {
      ...limits,
      account: Predicate.isFunction(account) ? (it) => account(it) ?? DEFAULT_ACCOUNT : (account ?? DEFAULT_ACCOUNT)
    },
    "client",
    "options.budget"
  )

interface Common {
  readonly context: Context.Context<HttpClient | SpendStore>
  readonly budget: Budget | undefined
}

const makeCommon = (options: ClientOptions, calls: Calls): Effect.Effect<Common, SetupError, Scope.Scope> =>
  Effect.gen(function* () {
    yield* checkOptions(options, "options")
    const { cache = {}, onSpend, simulator, database } = options
    yield* checkCache(cache, "options.cache")
    if (simulator && options.fetch) return yield* new SetupError({ message: "Give a simulator or a fetch, not both." })
    const budget = options.budget === undefined ? undefined : yield* budgetOf(options.budget)
    const http = yield* build(() => httpLayer(options))
    const context = Context.merge(http, yield* build(() => storeLayer(database)))
    if (onSpend === undefined) return { context, budget }
    return { context: Context.add(context, Ledger, { record: (spend) => calls.tell(() => onSpend(spend)) }), budget }
  })

/** Each is built when a call first needs it. All share one budget and one store. */
export interface Services {
  readonly spend: Provided<SpendStore>
  readonly chat: Provided<ModelAdapter>
  readonly embeddings: Provided<EmbeddingModel>
}

export const makeServices = (options: ClientOptions, calls: Calls): Services => {
  const common = calls.shared(makeCommon(options, calls))
  return {
    spend: Effect.map(common, ({ context }) => context),
    chat: calls.shared(
      Effect.gen(function* () {
        const { context, budget } = yield* common
        const model = Context.get(yield* Effect.provide(Layer.build(chatLayer(options)), context), ModelAdapter)
        return Context.add(context, ModelAdapter, budget ? withBudget(model, budget) : model)
      })
    ),
    embeddings: calls.shared(
      Effect.gen(function* () {
        const { context, budget } = yield* common
        const built = yield* Effect.provide(
          build(() => embeddingLayer(options)),
          context
        )
        return Context.merge(budget ? addBudget(context, budget) : context, built)
      })
    )
  }
}
