/** heddle as the `LanguageModel` of Effect 4. Only plain data and promises pass between it and heddle's Effect 3. */
import * as AiError from "effect4/ai/AiError"
import * as LanguageModel from "effect4/ai/LanguageModel"
import * as Tool from "effect4/ai/Tool"
import * as Duration from "effect4/Duration"
import * as Effect from "effect4/Effect"
import * as Layer from "effect4/Layer"
import * as Schema from "effect4/Schema"
import * as Stream from "effect4/Stream"
import { type Client, createClient } from "../promise/client.js"
import type { ClientOptions } from "../promise/options.js"
import { type Failure, failureOf, withCause } from "./effect/failure.js"
import { streamParts, wholeParts } from "./effect/parts.js"
import { type EffectTool, toCall } from "./effect/request.js"
import { countsOf } from "./reply/pieces.js"
import { type Call, ReplyReader } from "./reply/reader.js"

/**
 * The JSON Schema describes a value's JSON form, such as a string for a date, so that form is what is decoded. By
 * default Effect allows further keys in a struct, and no provider could enforce that.
 */
const codecTransformer: LanguageModel.CodecTransformer = (schema) => {
  const { schema: root, definitions } = Schema.toJsonSchemaDocument(schema, { onExcessProperty: "error" })
  // Providers want an object at the root, where a class has a reference.
  const { $ref, ...own } = root
  const name = Object.keys(definitions).find((name) => $ref === `#/$defs/${name}`)
  const inlined = name === undefined ? root : { ...definitions[name], ...own }
  const jsonSchema = JSON.stringify(inlined).includes('"$ref"') ? { ...inlined, $defs: definitions } : inlined
  return { codec: Schema.toCodecJson(schema), jsonSchema }
}

const describe = (tool: Tool.Any): EffectTool => {
  const name = String(tool.name)
  if (Tool.isProviderDefined(tool)) return { name, id: tool.id, args: tool.args as unknown }
  const parameters = Tool.getJsonSchema(tool, { transformer: codecTransformer })
  return { name, description: Tool.getDescription(tool), parameters, strict: Tool.getStrictMode(tool) }
}

const prepare = ({ prompt, tools, toolChoice, responseFormat }: LanguageModel.ProviderOptions): Call =>
  toCall({
    prompt: prompt.content,
    tools: tools.map(describe),
    toolChoice,
    output:
      responseFormat.type === "json"
        ? { name: responseFormat.objectName, schema: codecTransformer(responseFormat.schema).jsonSchema }
        : undefined
  })

const reasonOf = ({ kind, description, api }: Failure, model: string): AiError.AiErrorReason => {
  const status = api?.statusCode
  const metadata = { heddle: { message: description } }
  const context = { metadata, ...(status !== undefined && { http: { response: { status, headers: {} } } }) }
  switch (kind) {
    case "rate_limit":
    case "busy":
      return new AiError.RateLimitError({
        ...context,
        ...(api?.retryAfter !== undefined && { retryAfter: Duration.millis(api.retryAfter) })
      })
    case "billing":
    case "budget":
      return new AiError.QuotaExhaustedError(context)
    case "authentication":
      return new AiError.AuthenticationError({ ...context, description, kind: "InvalidKey" })
    case "permission":
      return new AiError.AuthenticationError({ ...context, description, kind: "InsufficientPermissions" })
    case "badInput":
    case "invalid_request":
    case "not_found":
    case "request_too_large":
      return new AiError.InvalidRequestError({ ...context, description })
    case "transport":
    case "timeout":
      // The model stands for the URL, which may hold a key.
      return new AiError.NetworkError({ reason: "TransportError", method: "POST", url: model, description })
    case "badOutput":
      return new AiError.InvalidOutputError({ metadata, description })
    case "badResponse":
      return new AiError.InvalidResponseError({ ...context, description })
    default:
      return api?.retryable
        ? new AiError.InternalProviderError({ ...context, description })
        : new AiError.UnknownError({ ...context, description })
  }
}

const make = (client: Client): Effect.Effect<LanguageModel.LanguageModel> => {
  const failIn = (method: string) => (error: unknown) =>
    AiError.make({ module: "heddle", method, reason: withCause(reasonOf(failureOf(error), client.model), error) })
  const [generateFailed, streamFailed] = [failIn("generateText"), failIn("streamText")]

  const stream = (call: Call) => {
    const reader = new ReplyReader(call)
    return Stream.fromAsyncIterable(client.stream(call.request), streamFailed).pipe(
      Stream.mapEffect((event) =>
        Effect.try({ try: () => streamParts(reader, [event], countsOf), catch: streamFailed })
      ),
      Stream.flattenIterable
    )
  }

  return LanguageModel.make({
    codecTransformer,
    generateText: (options) =>
      Effect.tryPromise({
        try: async (signal) => {
          const call = prepare(options)
          return wholeParts(new ReplyReader(call), await client.request(call.request, { signal }), countsOf)
        },
        catch: generateFailed
      }),
    streamText: (options) => Stream.unwrap(Effect.try({ try: () => stream(prepare(options)), catch: streamFailed }))
  })
}

/**
 * A `LanguageModel` that calls heddle. Given options, it makes a client and closes it with the layer's scope. Given a
 * client, it leaves that open. Options that are not valid fail the first call.
 */
export const layer = (source: ClientOptions | Client): Layer.Layer<LanguageModel.LanguageModel> => {
  const client =
    "request" in source
      ? Effect.succeed(source)
      : Effect.acquireRelease(
          Effect.sync(() => createClient(source)),
          (made) => Effect.promise(() => made.close())
        )
  return Layer.effect(LanguageModel.LanguageModel, Effect.flatMap(client, make))
}
