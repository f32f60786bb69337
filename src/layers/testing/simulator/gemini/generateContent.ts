import { camelCased, itemsOf } from "../../../../schema/cache/gemini.js"
import { isList, isObject, type Json, type JsonObject } from "../../../../schema/internal/json.js"
import { entriesOf, isPresent, listOf, objectOf, textOf } from "../../../../schema/internal/wire.js"
import {
  type Answer,
  dataEvent,
  type Endpoint,
  numberOf,
  piecesOf,
  type Received,
  type Refusals,
  refuse,
  type Requirements
} from "../endpoint.js"
import { errorBody, gemini } from "./common.js"

const FUNCTION_NAME = /^[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}$/
const NEEDS_SIGNATURES = /^gemini-[3-9]/

const partsWith = (turn: JsonObject, field: string): ReadonlyArray<JsonObject> =>
  itemsOf(turn.parts).filter((part) => isPresent(part[field]))

function* checkContents(turns: ReadonlyArray<JsonObject>, model: string): Refusals {
  if (turns.length === 0) yield refuse("contents", "is not specified.")
  const lastQuestion = turns.findLastIndex((turn) => turn.role !== "model" && partsWith(turn, "text").length > 0)
  // The calls of several model turns in a row are answered together.
  let open = 0
  for (const [at, turn] of turns.entries()) {
    const path = `contents[${at}]`
    if (!/^(user|model|function)$/i.test(textOf(turn.role) ?? "user"))
      yield refuse(`${path}.role`, "must be 'user' or 'model'.")
    if (itemsOf(turn.parts).length === 0) yield refuse(`${path}.parts`, "must not be empty.")
    const calls = partsWith(turn, "functionCall")
    const results = partsWith(turn, "functionResponse")
    if (results.length > 0 && results.length !== open)
      yield refuse(path, "must have as many function responses as there are function calls before it.")
    open = turn.role === "model" ? open + calls.length : 0
    if (calls[0] && !isPresent(calls[0].thoughtSignature) && at > lastQuestion && NEEDS_SIGNATURES.test(model))
      yield refuse(path, "the function call is missing a thought_signature.")
  }
}

const functionsOf = (tools: Json | undefined): ReadonlyArray<JsonObject> =>
  itemsOf(tools).flatMap(({ functionDeclarations }) => itemsOf(functionDeclarations))

function* check({ body, outline, inputTokens, rules: { offering } }: Received): Refusals {
  const { contents, tools, generationConfig } = camelCased(body)
  yield* checkContents(itemsOf(contents), outline.model)
  const names = new Set<Json | undefined>()
  for (const { name } of functionsOf(tools)) {
    if (!FUNCTION_NAME.test(textOf(name) ?? ""))
      yield refuse("tools", `a function name must match ${FUNCTION_NAME.source}.`)
    if (names.has(name)) yield refuse("tools", "function names must be unique.")
    names.add(name)
  }
  const { responseSchema, responseJsonSchema, responseMimeType, temperature } = camelCased(generationConfig)
  if (isPresent(responseSchema ?? responseJsonSchema) && (responseMimeType ?? "text/plain") === "text/plain")
    yield refuse("generationConfig.responseMimeType", "a response schema cannot be used with 'text/plain'.")
  if (Number(temperature) < 0 || Number(temperature) > 2)
    yield refuse("generationConfig.temperature", "must be from 0 to 2.")
  const limit = offering?.maxInputTokens ?? offering?.contextWindow ?? Infinity
  if (inputTokens > limit)
    yield { message: `The input token count (${inputTokens}) exceeds the maximum number of tokens allowed (${limit}).` }
}

/** Google's own form of schema writes types in capitals, and counts as strings. */
const toJsonSchema = (schema: Json | undefined): Json | undefined => {
  if (!isObject(schema)) return undefined
  const fields = camelCased(schema)
  const { type, properties, items, anyOf } = fields
  const counts = entriesOf(fields).filter(([name]) => /^(min|max)(Items|Length)$/.test(name))
  return {
    ...fields,
    ...Object.fromEntries(counts.map(([name, count]) => [name, Number(count)])),
    type: textOf(type)?.toLowerCase(),
    properties:
      properties && Object.fromEntries(entriesOf(properties).map(([name, value]) => [name, toJsonSchema(value)])),
    items: toJsonSchema(items),
    ...(isList(anyOf) && { anyOf: anyOf.map((branch) => objectOf(toJsonSchema(branch))) })
  }
}

const requirements = (body: JsonObject): Requirements => {
  const { tools, toolConfig, generationConfig } = camelCased(body)
  const { mode, allowedFunctionNames } = camelCased(camelCased(toolConfig).functionCallingConfig)
  const { responseJsonSchema, responseSchema, responseMimeType, maxOutputTokens } = camelCased(generationConfig)
  return {
    tools: functionsOf(tools).map(({ name, parametersJsonSchema, parameters }) => ({
      name: textOf(name) ?? "",
      parameters: parametersJsonSchema ?? toJsonSchema(parameters)
    })),
    forced: mode === "ANY" && (textOf(listOf(allowedFunctionNames)[0]) ?? true),
    schema:
      responseMimeType === "application/json"
        ? (responseJsonSchema ?? toJsonSchema(responseSchema) ?? { type: "object" })
        : undefined,
    maxTokens: numberOf(maxOutputTokens) ?? Infinity
  }
}

const FINISH_REASONS = { stop: "STOP", toolCalls: "STOP", length: "MAX_TOKENS", contentFilter: "SAFETY" }

const partsOf = ({ id, thinking = "", text, toolCalls }: Answer, split: (text: string) => ReadonlyArray<string>) => [
  ...split(thinking).map((text) => ({ text, thought: true })),
  ...split(text).map((text) => ({ text })),
  ...toolCalls.map(({ id: callId, name, arguments: args }, at) => ({
    functionCall: { id: callId, name, args },
    thoughtSignature: at === 0 ? Buffer.from(`simulated.${id}`).toString("base64") : undefined
  }))
]

const responseOf = (answer: Answer, { outline }: Received, parts: ReadonlyArray<Json>, isLast: boolean): JsonObject => {
  const { id, finishReason, cache, outputTokens, reasoningTokens } = answer
  // Google leaves out a count of zero.
  const usageMetadata = {
    promptTokenCount: cache.inputTokens,
    cachedContentTokenCount: cache.readTokens || undefined,
    candidatesTokenCount: outputTokens - reasoningTokens || undefined,
    thoughtsTokenCount: reasoningTokens || undefined,
    totalTokenCount: cache.inputTokens + outputTokens
  }
  return {
    candidates: [
      { content: { role: "model", parts }, finishReason: isLast ? FINISH_REASONS[finishReason] : undefined, index: 0 }
    ],
    usageMetadata: isLast ? usageMetadata : undefined,
    modelVersion: outline.model,
    responseId: id
  }
}

export const generateContent: Endpoint = {
  ...gemini,
  protocol: "gemini",
  callIdPrefix: "",
  check,
  requirements,
  body: (answer, received) =>
    responseOf(
      answer,
      received,
      partsOf(answer, (text) => (text === "" ? [] : [text])),
      true
    ),
  stream: (answer, received, failure) =>
    [
      ...partsOf(answer, piecesOf).map((part) => responseOf(answer, received, [part], false)),
      failure === undefined ? responseOf(answer, received, [{ text: "" }], true) : errorBody(failure)
    ]
      .map(dataEvent)
      .join("")
}
