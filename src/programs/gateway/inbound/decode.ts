// The steps of reading a body that all protocols take. They throw a `GatewayError`, which `catching` catches.
import * as Either from "effect/Either"
import type * as Schema from "effect/Schema"
import { sha256 } from "../../../schema/internal/digest.js"
import { findProblem } from "../../../schema/internal/findProblem.js"
import { isList, isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { isPresent, listOf, objectOf, textOf } from "../../../schema/internal/wire.js"
import { excessOf } from "../../../schema/jsonSchema/dialect/translate.js"
import type { ModelRequest, ToolDefinition } from "../../../schema/ModelRequest.js"
import type { ModelSettings } from "../../../schema/ModelSettings.js"
import { badField, GatewayError } from "../error.js"
import type { BoundedParse } from "./boundedJson.js"
import type { RequestHeaders } from "./protocol.js"

export const catching = <A>(read: () => A): Either.Either<A, GatewayError> =>
  Either.try({
    try: read,
    catch: (error) => {
      if (error instanceof GatewayError) return error
      throw error
    }
  })

export const badBody = (problem: string): GatewayError =>
  new GatewayError({ status: 400, message: `The body ${problem}` })

export const need = <A>(value: A | null | undefined, param: string): A => {
  if (value === undefined || value === null) throw badField(param, "is missing.")
  return value
}

/** The numbers under `exactKeys` reach the provider digit for digit. */
export const parseBody = (text: string, parse: BoundedParse, exactKeys: ReadonlySet<string>): JsonObject => {
  const json = Either.getOrThrowWith(parse(text, exactKeys), badBody)
  if (!isObject(json)) throw badBody(json === undefined ? "is not valid JSON." : "must be one JSON object.")
  return json
}

/** Checks the value at the path `at`, or else the whole body. It is not copied, so it keeps fields that the schema lacks. */
export const reader = <A>(schema: Schema.Schema<A>): ((json: unknown, at?: string) => A) => {
  const problemIn = findProblem(schema, "ignore")
  return (json, at = "") => {
    const problem = problemIn(json, () => at)
    if (problem === undefined) return json as A
    const { path, message } = problem
    throw path === ""
      ? badBody(message.trim())
      : badField(path.replace(/^\./, ""), message.slice(path.length + 1).replace(/(,| or) null\./, "."))
  }
}

/** The names of the fields that say something, and that are not among `known`. */
export const otherFields = (given: JsonObject, known: object, prefix = ""): ReadonlyArray<string> =>
  Object.keys(given).flatMap((name) => (isPresent(given[name]) && !Object.hasOwn(known, name) ? prefix + name : []))

export const NO_PARAMETERS: JsonObject = { type: "object", properties: {} }

export const checkToolNames = (tools: ReadonlyArray<ToolDefinition>, paramOf: (at: number) => string): void => {
  const names = new Set<string>()
  const at = tools.findIndex(({ name }) => names.size === names.add(name).size)
  if (at >= 0) throw badField(paramOf(at), "repeats that of an earlier tool.")
}

/** The choice of the tool `name`, which stands at `param`, or else of any tool. */
export const forcedTool = (
  tools: ModelRequest["tools"],
  name: string | undefined,
  param: string
): ModelSettings["toolChoice"] => {
  if (tools === undefined) throw badField("tool_choice", "asks for a tool call, but there are no tools.")
  if (name === undefined) return "required"
  if (tools.some((tool) => tool.name === name)) return [name]
  throw badField(param, "names no tool of this request.")
}

/** `formatParam` is the protocol's field for the output's schema. */
export const checkSchemas = ({ tools, output }: ModelRequest, formatParam: string): void => {
  const excess = excessOf([...(tools ?? []).map(({ parameters }) => parameters), output?.schema ?? []].flat())
  if (excess !== undefined)
    throw badField(tools ? "tools" : formatParam, `${excess} once its schemas' references are followed.`)
}

/** Claude Code's, Codex's in its two spellings, and opencode's. */
const SESSION_HEADERS = [
  "x-claude-code-session-id",
  ...["session-id", "session_id", "thread-id", "thread_id"],
  ...["x-session-affinity", "x-session-id"]
]

const LONGEST_SESSION_ID = 256

/** It is stored with each attempt, so a long one gives way to its hash. */
export const sessionIdOf = (headers: RequestHeaders, inBody?: string | null): string | undefined => {
  const given = inBody || textOf(headers[SESSION_HEADERS.find((name) => headers[name]) ?? ""])
  return given && given.length > LONGEST_SESSION_ID ? sha256(given) : given
}

/** Fields in which two forms of one message differ, and marks that move from turn to turn. */
const FORM_FIELDS = ["type", "role", "cache_control", "prompt_cache_breakpoint"]

const textsIn = (value: Json | undefined): ReadonlyArray<string> => {
  if (typeof value === "string") return [value]
  if (isList(value)) return value.flatMap(textsIn)
  return Object.entries(objectOf(value)).flatMap(([key, inner]) => (FORM_FIELDS.includes(key) ? [] : textsIn(inner)))
}

/** The texts up to the end of the first user message. `messages` may be one text. */
export const openingOf = (system: Json | undefined, messages: Json | undefined): ReadonlyArray<string> => {
  const first = listOf(messages).findIndex((message) => objectOf(message).role === "user")
  return textsIn([system ?? null, isList(messages) ? messages.slice(0, Math.max(first, 0) + 1) : (messages ?? null)])
}

/** The library counts a cache point as a part, so its numbers for parts are left out. */
export const renameFields = (message: string, stopField: string): string =>
  message
    .replace(/\.parts\[\d+\](\.files\[\d+\])?/g, "")
    .replace(/settings\.toolChoice/g, "tool_choice")
    .replace(/settings\.stopSequences/g, stopField)
    .replace(/settings\.\w+CacheToolDefinitions/g, "tools")
    .replace(/(settings\.anthropicCache|extraBody\.cache_control)\b/g, "cache_control")
    .replace(/\brequest\.(?=\w)/g, "")
