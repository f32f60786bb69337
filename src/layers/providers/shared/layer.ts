import * as HttpClient from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { findOffering, resolveProfile } from "../../../schema/catalog/lookup.js"
import { regionAt } from "../../../schema/catalog/vendors.js"
import { overlayDefined } from "../../../schema/internal/json.js"
import type { SetupError } from "../../../schema/ModelError.js"
import { finalResult } from "../../../schema/StreamEvent.js"
import * as Catalog from "../../../services/Catalog.js"
import { fromProducer } from "../../../services/internal/eventStream.js"
import { isOffline, shortcutOf } from "../../../services/internal/httpClientMarks.js"
import { markReporting } from "../../../services/internal/scopedCall.js"
import { ModelAdapter } from "../../../services/ModelAdapter.js"
import type { Authorizer } from "../../http/connection.js"
import { viaHttpClient } from "../../http/viaHttpClient.js"
import { callModel, type Emit } from "./call.js"
import { type Client, ProviderClient } from "./client.js"
import { connect, refuse } from "./connection.js"
import { checkOptions, type VendorOptions } from "./options.js"
import type { Protocol } from "./protocol.js"

/** Public signatures spell it out, since a user's declarations could not name it. */
export type ProviderLayer = Layer.Layer<ModelAdapter, SetupError, HttpClient.HttpClient>

const DEFAULT_MAX_RETRIES = 2
const DEFAULT_IDLE_TIMEOUT = "10 minutes"

/** Only a layer for embeddings may be built on an embedding model. */
class ForEmbeddings extends Context.Reference<ForEmbeddings>()("heddle/ForEmbeddings", { defaultValue: () => false }) {}

/** A `ModelAdapter` that speaks `protocol` through the `HttpClient` that it is given. */
export const providerLayer = (protocol: Protocol, options: VendorOptions, authorizer?: Authorizer): ProviderLayer =>
  Layer.effectContext(
    Effect.gen(function* () {
      yield* checkOptions(options, "options")
      const http = yield* HttpClient.HttpClient
      const catalog = yield* Catalog.current
      const identity = { providerName: options.vendor ?? protocol.defaultVendor, modelName: options.model.trim() }
      const { providerName, modelName } = identity
      if (findOffering(catalog, providerName, modelName)?.kind === "embedding" && !(yield* ForEmbeddings))
        return yield* refuse(
          `${providerName}/${modelName} is an embedding model, which takes no chat request. Use a chat model, or EmbeddingModel.layer.`
        )
      const known = resolveProfile(catalog, { ...identity, protocol: protocol.name })
      const offline = isOffline(http)
      const keyNeed = authorizer !== undefined ? "none" : offline ? "optional" : "usual"
      const client: Client = {
        protocol,
        target: {
          ...identity,
          profile: { ...overlayDefined(known, options.profile), protocol: protocol.name },
          defaultSettings: options.settings ?? {}
        },
        region: regionAt(providerName, options.baseUrl),
        extraBody: options.extraBody,
        connection: yield* connect(protocol, providerName, options, keyNeed),
        authorizer,
        transport: shortcutOf(http) ?? viaHttpClient(http),
        offline,
        maxRetries: options.maxRetries ?? DEFAULT_MAX_RETRIES,
        idleMillis: Duration.toMillis(options.idleTimeout ?? DEFAULT_IDLE_TIMEOUT),
        services: yield* Effect.context<never>(),
        last: undefined
      }
      const model = ModelAdapter.of({
        ...client.target,
        request: (request) => callModel(client, request),
        stream: (request) =>
          fromProducer((emit: Emit) =>
            Effect.map(callModel(client, request, emit), (response) => emit([finalResult(response)]))
          )
      })
      const reporting = markReporting(model, Context.add(client.services, Catalog.Catalog, catalog))
      return Context.add(Context.make(ModelAdapter, reporting), ProviderClient, client)
    })
  )

/** The client of a provider layer, without its `ModelAdapter`. */
export const clientOf = (layer: ProviderLayer): Effect.Effect<Client, SetupError, HttpClient.HttpClient> =>
  Effect.scoped(Effect.map(Layer.build(layer), Context.unsafeGet(ProviderClient)))

export const embeddingClientOf = (layer: ProviderLayer): Effect.Effect<Client, SetupError, HttpClient.HttpClient> =>
  Effect.provideService(clientOf(layer), ForEmbeddings, true)
