import * as Either from "effect/Either"
import { camelCased, itemsOf } from "../../../../schema/cache/gemini.js"
import { guessTokens } from "../../../../schema/cache/read.js"
import type { Json, JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, textOf } from "../../../../schema/internal/wire.js"
import { embedText } from "../../embedText.js"
import { checkOneOf, checkRange, numberOf, type Refusals, refuse } from "../endpoint.js"
import { json, passes, readObject, type Route } from "../route.js"
import { gemini } from "./common.js"

const MAX_REQUESTS = 100
const MAX_INSTANCES = 250

const TASK_TYPES = [
  ...["TASK_TYPE_UNSPECIFIED", "RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT", "SEMANTIC_SIMILARITY", "CLASSIFICATION"],
  ...["CLUSTERING", "QUESTION_ANSWERING", "FACT_VERIFICATION", "CODE_RETRIEVAL_QUERY"]
]

interface Embedded {
  readonly values: ReadonlyArray<number>
  readonly tokens: number
}

const dimensionsOf = (model: string): number => (model.startsWith("gemini-") ? 3072 : 768)

const maxTokensOf = (model: string): number => (model.startsWith("gemini-embedding-2") ? 8192 : 2048)

const textIn = ({ content }: JsonObject): string =>
  itemsOf(camelCased(content).parts)
    .flatMap(({ text }) => textOf(text) ?? [])
    .join("\n")

function* checkRequest(request: JsonObject, model: string, path: string): Refusals {
  const { taskType, title, outputDimensionality } = request
  if (textIn(request) === "") yield refuse(`${path}content`, "must have a text part that is not empty.")
  if (request.autoTruncate === false && guessTokens(textIn(request)) > maxTokensOf(model))
    yield refuse(`${path}content`, `has more than the ${maxTokensOf(model)} tokens that the model takes.`)
  yield* checkOneOf(`${path}taskType`, taskType, [undefined, ...TASK_TYPES])
  if (isPresent(title) && taskType !== "RETRIEVAL_DOCUMENT")
    yield refuse(`${path}title`, "needs the task type RETRIEVAL_DOCUMENT.")
  yield* checkRange(`${path}outputDimensionality`, outputDimensionality, 1, dimensionsOf(model))
}

const usageOf = (embedded: ReadonlyArray<Embedded>): JsonObject => ({
  promptTokenCount: embedded.reduce((sum, { tokens }) => sum + tokens, 0)
})

/** The three methods differ only in how they wrap the requests and the vectors. */
interface Method {
  readonly path: RegExp
  readonly requests: (body: JsonObject) => ReadonlyArray<JsonObject>
  readonly check: (requests: ReadonlyArray<JsonObject>, model: string, isVertex: boolean) => Refusals
  readonly reply: (embedded: ReadonlyArray<Embedded>) => Json
}

const METHODS: ReadonlyArray<Method> = [
  {
    path: /\/models\/([^/:]+):embedContent$/,
    requests: (body) => [{ ...body, ...camelCased(body.embedContentConfig) }],
    check: ([request], model) => checkRequest(request!, model, ""),
    reply: (embedded) => ({ embedding: { values: embedded[0]!.values }, usageMetadata: usageOf(embedded) })
  },
  {
    path: /\/models\/([^/:]+):batchEmbedContents$/,
    requests: ({ requests }) =>
      itemsOf(requests).map((request) => ({ ...request, ...camelCased(request.embedContentConfig) })),
    *check(requests, model, isVertex) {
      if (requests.length === 0 || requests.length > MAX_REQUESTS)
        yield refuse("requests", `must be a list of 1 to ${MAX_REQUESTS} requests.`)
      for (const [at, request] of requests.entries()) {
        if (!isVertex) yield* checkOneOf(`requests[${at}].model`, request.model, [`models/${model}`])
        yield* checkRequest(request, model, `requests[${at}].`)
      }
    },
    reply: (embedded) => ({ embeddings: embedded.map(({ values }) => ({ values })), usageMetadata: usageOf(embedded) })
  },
  {
    // Vertex
    path: /\/models\/([^/:]*embedding[^/:]*):predict$/,
    requests: ({ instances, parameters }) =>
      itemsOf(instances).map(({ content, ...rest }) => ({
        ...camelCased(parameters),
        ...rest,
        content: { parts: [{ text: content }] }
      })),
    *check(requests, model) {
      if (requests.length === 0 || requests.length > MAX_INSTANCES)
        yield refuse("instances", `must be a list of 1 to ${MAX_INSTANCES} instances.`)
      for (const [at, request] of requests.entries()) yield* checkRequest(request, model, `instances[${at}].`)
    },
    reply: (embedded) => ({
      predictions: embedded.map(({ values, tokens }) => ({
        embeddings: { values, statistics: { token_count: tokens, truncated: false } }
      }))
    })
  }
]

export const geminiEmbeddingRoutes: ReadonlyArray<Route> = METHODS.map((method) => ({
  api: gemini,
  method: "POST",
  path: method.path,
  handle: ({ params: [model = ""], location, bytes }) =>
    Either.gen(function* () {
      const requests = method.requests(camelCased(yield* readObject(bytes)))
      yield* passes(method.check(requests, model, location.pathname.includes("/publishers/")))
      const embedded = requests.map((request) => {
        const text = textIn(request)
        const dimensions = numberOf(request.outputDimensionality) ?? dimensionsOf(model)
        return { values: [...embedText(text, dimensions)], tokens: guessTokens(text) }
      })
      return json(method.reply(embedded))
    })
}))
