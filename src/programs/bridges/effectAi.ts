/** heddle as the `LanguageModel` of `@effect/ai`. */
import * as AiError from "@effect/ai/AiError"
import * as LanguageModel from "@effect/ai/LanguageModel"
import type * as Response from "@effect/ai/Response"
import * as Tool from "@effect/ai/Tool"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { ModelResponse } from "../../schema/ModelResponse.js"
import { invalidRequest } from "../../schema/request/input.js"
import { missingFinalResult } from "../../services/internal/eventStream.js"
import * as ModelAdapter from "../../services/ModelAdapter.js"
import { failureOf, withCause } from "./effect/failure.js"
import { recallReplies } from "./effect/memory.js"
import { streamParts, wholeParts } from "./effect/parts.js"
import { type EffectTool, toCall } from "./effect/request.js"
import { countsOf } from "./reply/pieces.js"
import { ReplyReader } from "./reply/reader.js"

const jsonSchemaOf = ({ ast }: Pick<Tool.Any["parametersSchema"], "ast">): object => {
  try {
    return Tool.getJsonSchemaFromSchemaAst(ast)
  } catch (error) {
    throw invalidRequest(`A schema has no JSON Schema. ${String(error)}`)
  }
}

const describe = (tool: Tool.Any): EffectTool =>
  Tool.isProviderDefined(tool)
    ? { name: tool.name, id: tool.id, args: tool.args }
    : {
        name: tool.name,
        description: tool.description ?? Tool.getDescriptionFromSchemaAst(tool.parametersSchema.ast),
        parameters: jsonSchemaOf(tool.parametersSchema)
      }

const prepare = ({ prompt, tools, toolChoice, responseFormat: format }: LanguageModel.ProviderOptions) => {
  const output = format.type === "json" ? { name: format.objectName, schema: jsonSchemaOf(format.schema) } : undefined
  const call = toCall({ prompt: prompt.content, tools: tools.map(describe), toolChoice, output })
  const { messages, remember } = recallReplies(call.request.messages)
  return { request: { ...call.request, messages }, reader: new ReplyReader(call, remember) }
}

const usageOf = (response: ModelResponse): typeof Response.Usage.Encoded => {
  const { inputTokens: input, outputTokens: output } = countsOf(response)
  return {
    inputTokens: input.total,
    outputTokens: output.total,
    totalTokens: input.total === undefined ? undefined : response.usage.totalTokens,
    reasoningTokens: output.reasoning,
    cachedInputTokens: input.cacheRead
  }
}

const toAiError = (model: ModelAdapter.Service, method: string, cause: unknown): AiError.AiError => {
  const { kind, description, api } = failureOf(cause)
  const common = { module: "heddle", method, description }
  if (kind === "badInput") return new AiError.MalformedInput({ ...common, cause })
  if (kind === "badOutput" || kind === "badResponse") return new AiError.MalformedOutput({ ...common, cause })
  if (api === undefined) return new AiError.UnknownError({ ...common, cause })
  // The model stands for the request, whose real URL and headers may hold a key.
  const url = `${model.providerName}/${model.modelName}`
  const request = { method: "POST", url, urlParams: [], hash: Option.none(), headers: {} } as const
  const { statusCode: status = 0, retryAfter } = api
  if (status < 400) return new AiError.HttpRequestError({ ...common, reason: "Transport", request, cause })
  const headers = retryAfter === undefined ? {} : { "retry-after": String(Math.ceil(retryAfter / 1000)) }
  const response = { status, headers }
  return withCause(new AiError.HttpResponseError({ ...common, reason: "StatusCode", request, response }), cause)
}

const attempt = <A>(run: () => A): Effect.Effect<A, unknown> => Effect.try({ try: run, catch: (error) => error })

const make = (model: ModelAdapter.Service): Effect.Effect<LanguageModel.Service> =>
  LanguageModel.make({
    generateText: (options) =>
      Effect.gen(function* () {
        const { request, reader } = yield* attempt(() => prepare(options))
        const response = yield* ModelAdapter.request(request)
        return yield* attempt(() => wholeParts(reader, response, usageOf))
      }).pipe(
        Effect.provideService(ModelAdapter.ModelAdapter, model),
        Effect.mapError((error) => toAiError(model, "generateText", error))
      ),
    streamText: (options) =>
      Stream.flatMap(
        attempt(() => prepare(options)),
        ({ request, reader }) =>
          ModelAdapter.stream(request).pipe(
            Stream.mapChunksEffect((events) =>
              attempt(() => Chunk.unsafeFromArray(streamParts(reader, Chunk.toReadonlyArray(events), usageOf)))
            ),
            Stream.concat(Stream.suspend(() => (reader.finished ? Stream.empty : Stream.fail(missingFinalResult()))))
          )
      ).pipe(
        Stream.provideService(ModelAdapter.ModelAdapter, model),
        Stream.mapError((error) => toAiError(model, "streamText", error))
      )
  })

/**
 * A `LanguageModel` that calls the `ModelAdapter` beneath it. The caller's ledger, budget and run see each call. It is
 * built anew wherever it is used, so it can serve several models in one program.
 */
export const layer: Layer.Layer<LanguageModel.LanguageModel, never, ModelAdapter.ModelAdapter> = Layer.fresh(
  Layer.effect(LanguageModel.LanguageModel, Effect.flatMap(ModelAdapter.ModelAdapter, make))
)
