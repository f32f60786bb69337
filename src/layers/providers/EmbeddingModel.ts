import type { HttpClient } from "@effect/platform/HttpClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { type Offering, splitRouteId } from "../../schema/catalog/offering.js"
import { vendors } from "../../schema/catalog/vendors.js"
import { checker } from "../../schema/internal/decodeInput.js"
import type { ModelError, SetupError } from "../../schema/ModelError.js"
import * as Catalog from "../../services/Catalog.js"
import { EmbeddingModel, type Embeddings, type EmbedOptions, type Service } from "../../services/embeddingModel.js"
import { Count } from "../../services/internal/embedding.js"
import * as Provider from "./Provider.js"
import type { Client } from "./shared/client.js"
import { refuse } from "./shared/connection.js"
import * as Call from "./shared/embeddings/embed.js"
import type { Wire } from "./shared/embeddings/wire.js"
import { embeddingClientOf } from "./shared/layer.js"

export { EmbeddingModel, type Embeddings, type EmbedOptions, type Service }

/** The options of `Provider.layer`, and how a call's texts are shared out among requests. */
export interface Options extends Provider.Options {
  /** How many requests of one call are in flight at once. 4 by default. */
  readonly concurrency?: number | undefined
  /** The most texts in one request, in place of what the provider is known to take. */
  readonly maxTextsPerRequest?: number | undefined
  /** The most tokens in one request, likewise. */
  readonly maxTokensPerRequest?: number | undefined
}

const DEFAULT_CONCURRENCY = 4

const Limit = Schema.optional(Count)

const checkLimits = checker(
  Schema.Struct({ concurrency: Limit, maxTextsPerRequest: Limit, maxTokensPerRequest: Limit })
)

const TRY = "Use one such as openai/text-embedding-3-small or google/gemini-embedding-001."

const loadWire = (client: Client, offering: Offering | undefined): Promise<Wire | undefined> => {
  const { name } = client.protocol
  if (name === "gemini") return import("./gemini/embeddings.js").then((it) => it.wireOf(client))
  if (name === "bedrock") return import("./bedrock/embeddings.js").then((it) => it.wireOf(client, offering?.model))
  return import("./shared/openai/embeddings.js").then((it) => it.wireOf(client))
}

const make = (id: string, options: Options): Effect.Effect<Service, SetupError, HttpClient> =>
  Effect.gen(function* () {
    const { concurrency = DEFAULT_CONCURRENCY, maxTextsPerRequest, maxTokensPerRequest, ...common } = options
    yield* checkLimits({ concurrency, maxTextsPerRequest, maxTokensPerRequest }, "options")
    const [vendor = "", model = ""] = splitRouteId(String(id).trim())
    const offering = yield* Catalog.find(vendor, model)
    const spoken = common.protocol ?? offering?.protocol ?? vendors.get(vendor)?.protocols[0]
    if (offering?.kind !== "embedding" && vendors.get(vendor)?.embeddings === false)
      return yield* refuse(`The vendor "${vendor}" has no embedding models. ${TRY}`)
    if (offering !== undefined && offering.kind !== "embedding")
      return yield* refuse(`The catalog lists ${id} as a chat model, and not with kind: "embedding". ${TRY}`)
    if (spoken === "anthropic") return yield* refuse("The anthropic protocol has no embeddings. Use openai-chat.")
    // Azure's older API has a deployment's embeddings beside its Chat Completions.
    const protocol = spoken === "openai-responses" ? "openai-chat" : spoken
    const client = yield* embeddingClientOf(Provider.layer(id, { ...common, protocol }))
    if (client.connection.basePath.endsWith("/embeddings"))
      return yield* refuse("baseUrl ends in /embeddings, which heddle adds by itself. Leave that part out.")
    const known = yield* Effect.promise(() => loadWire(client, offering))
    if (known === undefined)
      return yield* refuse(`${id} is not one of Bedrock's embedding models for text: Titan, Cohere Embed and Nova.`)

    // A body that has room for one text has no way to hold more.
    const texts = known.limits.texts === 1 ? 1 : (maxTextsPerRequest ?? known.limits.texts)
    const limits = { ...known.limits, texts, tokens: maxTokensPerRequest ?? known.limits.tokens }
    const embedder = { client, wire: { ...known, limits }, concurrency }
    const { providerName, modelName } = client.target
    const { supportsPurpose } = known
    return { providerName, modelName, supportsPurpose, embed: (...call) => Call.embed(embedder, ...call) }
  })

/**
 * An embedding model by its id, such as `openai/text-embedding-3-small`. One that the catalog lacks still works, with no
 * cost. A vendor that has no embeddings fails here.
 */
export const layer = (id: string, options: Options = {}): Layer.Layer<EmbeddingModel, SetupError, HttpClient> =>
  Layer.effect(EmbeddingModel, make(id, options))

/** Gives a vector for each text, in order. It makes as many requests as the provider's limits call for. */
export const embed = (
  texts: ReadonlyArray<string>,
  options?: EmbedOptions
): Effect.Effect<Embeddings, ModelError, EmbeddingModel> =>
  Effect.flatMap(EmbeddingModel, (model) => model.embed(texts, options))
