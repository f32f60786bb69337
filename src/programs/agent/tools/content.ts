import * as Cause from "effect/Cause"
import * as Either from "effect/Either"
import * as Exit from "effect/Exit"
import * as Iterable from "effect/Iterable"
import * as Option from "effect/Option"
import * as ParseResult from "effect/ParseResult"
import * as Predicate from "effect/Predicate"
import * as Runtime from "effect/Runtime"
import * as Schema from "effect/Schema"
import { redactJson, redactText } from "../../../schema/audit/redact/json.js"
import { isSecretName } from "../../../schema/audit/redact/secrets.js"
import { isJson, isPlainObject, type Json, MAX_JSON_DEPTH } from "../../../schema/internal/json.js"
import * as Part from "../../../schema/Part.js"

export class WithFiles {
  constructor(
    readonly content: unknown,
    readonly files: ReadonlyArray<Part.File>
  ) {}
}

/** A generator may never end. */
const MAX_ITEMS = 1_000_000

const kindOf = (value: unknown): string => Object.prototype.toString.call(value).slice("[object ".length, -1)

/** One from another realm, such as a `vm` context, is no instance of this one's `Error`. */
const isError = (value: unknown): value is Error =>
  value instanceof Error || kindOf(Cause.originalError(value)) === "Error"

const textField = (value: unknown, name: string): string | undefined =>
  Predicate.hasProperty(value, name) && Predicate.isString(value[name]) ? value[name] : undefined

/** An issue quotes the value that it is about. */
const issueText = ({ path, message }: ParseResult.ArrayFormatterIssue): string => {
  const keys = path.map(String)
  return keys.some((key) => isSecretName(key))
    ? `${keys.join(".")} is not valid`
    : keys.length > 0
      ? `${message} at ${keys.join(".")}`
      : message
}

/** Summarises an HTTP response or its body, which some clients reject with. */
const summaryOf = (value: unknown): string =>
  ["status", "code", "error"]
    .map((name) => Predicate.hasProperty(value, name) && value[name])
    .filter((field) => Predicate.isString(field) || Predicate.isNumber(field))
    .join(" ")

/** A `Schema.TaggedError` with no message of its own prints all its fields as one, so that is dropped. */
const writtenMessage = (error: unknown): string => {
  if (ParseResult.isParseError(error))
    return ParseResult.ArrayFormatter.formatErrorSync(error).map(issueText).join("; ")
  const message = textField(error, "message") ?? (isError(error) ? "" : summaryOf(error))
  return isError(error) && Schema.isSchema(error.constructor) && /^\{ .* \}$/s.test(message) ? "" : message
}

/** What `Effect.tryPromise` and `Effect.runPromise` wrap around an error says nothing itself. */
const unwrap = (error: unknown): unknown => {
  if (Runtime.isFiberFailure(error)) return unwrap(Cause.squash(error[Runtime.FiberFailureCauseId]))
  const isWrapper = Cause.isUnknownException(error) && error.message.startsWith("An unknown error occurred")
  return isWrapper ? unwrap(error.error) : error
}

/** An error's tag and message. Its other fields may hold a whole request, keys included. */
const describe = (thrown: unknown): string => {
  const error = unwrap(thrown)
  if (Predicate.isString(error) || Predicate.isNumber(error)) return redactText(String(error))
  const tag = textField(error, "_tag") ?? textField(error, "name") ?? "Error"
  const message =
    writtenMessage(error) || (error instanceof AggregateError ? error.errors.map(describe).join("; ") : "")
  return redactText(message === "" ? tag : tag === "Error" ? message : `${tag}: ${message}`)
}

const itemsOf = (iterable: Iterable<unknown>): ReadonlyArray<unknown> => {
  const items = [...Iterable.take(iterable, MAX_ITEMS + 1)]
  if (items.length > MAX_ITEMS) throw new RangeError("Too many items.")
  return items
}

/** As an object, unless that would lose a key or merge two. */
const fromEntries = (entries: ReadonlyArray<readonly [unknown, unknown]>): unknown => {
  if (!entries.every(([key]) => Predicate.isString(key) || Predicate.isNumber(key))) return entries
  const object = Object.fromEntries(entries) as object
  return Object.keys(object).length === entries.length ? object : entries
}

/** The `toJSON` of Effect's containers calls that of an error inside them, so they are opened here. */
const openContainer = (value: object, json: unknown): unknown => {
  const _id = textField(json, "_id")
  if (Option.isOption(value)) return Option.isSome(value) ? { _id, _tag: value._tag, value: value.value } : json
  if (Either.isEither(value))
    return { _id, _tag: value._tag, ...(Either.isLeft(value) ? { left: value.left } : { right: value.right }) }
  if (Exit.isExit(value))
    return { _id, _tag: value._tag, ...(Exit.isFailure(value) ? { cause: value.cause } : { value: value.value }) }
  if (Cause.isCause(value))
    return { _id, _tag: value._tag, errors: [...Cause.failures(value), ...Cause.defects(value)] }
  if (_id === undefined) return json
  if (Predicate.isIterable(value) && Predicate.hasProperty(json, "values")) return { _id, values: [...value] }
  if (!_id.startsWith("@effect/platform/")) return json
  // An HTTP request or response, where any header or parameter may be the key.
  return redactJson(
    JSON.parse(JSON.stringify(json)) as Json,
    (name) => name === "headers" || name === "urlParams" || isSecretName(name)
  )
}

/** What `JSON.stringify` would refuse, or write as `null` or `{}`. `json` is what the value's `toJSON` gave, if any. */
const toSerializable = (value: unknown, json: unknown): unknown => {
  if (typeof value === "bigint" || typeof value === "symbol") return String(value)
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value)
  if (typeof value !== "object" || value === null) return json
  if (isError(value)) return describe(value)
  if (value instanceof RegExp || (value instanceof Date && json === null)) return String(value)
  if (json !== value) {
    const opened = openContainer(value, json)
    return toSerializable(opened, opened)
  }
  if (Array.isArray(value) || isPlainObject(value)) return value
  if (value instanceof Map || value instanceof Headers || value instanceof URLSearchParams)
    return fromEntries([...value])
  if (value instanceof Number || value instanceof String || value instanceof Boolean) return value
  if (value instanceof ArrayBuffer) return [...new Uint8Array(value)]
  if (Predicate.isIterable(value)) return itemsOf(value)
  return Object.keys(value).length > 0 ? value : `[${kindOf(value)}]`
}

function replacer(this: Record<string, unknown>, key: string, json: unknown): unknown {
  return toSerializable(this[key], json)
}

/** A copy as plain JSON, so that the history neither changes with the value nor differs after it has been stored. */
export const toContent = (value: unknown, toolName: string): Json => {
  if (typeof value === "string") return value
  try {
    const copy: unknown = JSON.parse(JSON.stringify(value, replacer) ?? "null")
    if (isJson(copy)) return copy
  } catch {
    // Reported below, with the name of the tool.
  }
  throw new TypeError(
    `The tool ${toolName} gave a value with a cycle, an endless iterator, or more than ${MAX_JSON_DEPTH} levels. Return plain data.`
  )
}

/** A failure is rarely written with the model in mind, so it is searched for credentials even if it is plain data. */
export const failureContent = (failure: unknown, toolName: string): Json => {
  const thrown = Cause.originalError(failure)
  return Either.getOrElse(
    Either.try(() => redactJson(toContent(thrown, toolName))),
    () => describe(thrown)
  )
}

export const toResult = (call: Part.ToolCall, value: unknown): Part.ToolResult =>
  value instanceof WithFiles
    ? Part.toolResult(call, toContent(value.content, call.name), { files: value.files })
    : Part.toolResult(call, toContent(value, call.name))

export const errorResult = (call: Part.ToolCall | Part.InvalidToolCall, failure: unknown): Part.ToolResult =>
  Part.toolResult(call, failureContent(failure, call.name), { isError: true })
