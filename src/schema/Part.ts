import * as Schema from "effect/Schema"
import { NonNegativeInt, optional } from "effect/Schema"
import { Json, JsonObject } from "./internal/json.js"

export type { Json, JsonObject } from "./internal/json.js"

const common = {
  /** What a provider needs to see again, such as signatures and item ids, under the name of its protocol. */
  providerData: optional(Schema.Record({ key: Schema.String, value: JsonObject }))
}

/** A source for the passage `text.slice(start, end)`. One that belongs to no passage is empty, at the end of its part. */
export const Citation = Schema.Struct({
  start: NonNegativeInt,
  end: NonNegativeInt,
  url: optional(Schema.String),
  title: optional(Schema.String),
  /** The source's own words. */
  citedText: optional(Schema.String),
  /** Which document of the request is cited, counted from 0 through all its messages. */
  documentIndex: optional(NonNegativeInt),
  /** The pages of a PDF, counted from 1. */
  pages: optional(Schema.Struct({ first: NonNegativeInt, last: NonNegativeInt })),
  /** The place in a text document, in code points. `end` is exclusive. */
  characters: optional(Schema.Struct({ start: NonNegativeInt, end: NonNegativeInt })),
  /** A file that the provider stores. */
  fileId: optional(Schema.String)
})
export interface Citation extends Schema.Schema.Type<typeof Citation> {}

/** Visible text. */
export const Text = Schema.Struct({
  type: Schema.Literal("text"),
  text: Schema.String,
  /** Their offsets are in this part's text. */
  citations: optional(Schema.Array(Citation)),
  ...common
})
export interface Text extends Schema.Schema.Type<typeof Text> {}

/** An image, a document or other media. Bytes travel as a `data:` URL; heddle never fetches a URL. */
export const File = Schema.Struct({
  type: Schema.Literal("file"),
  url: Schema.NonEmptyString,
  mediaType: Schema.NonEmptyString,
  /** What citations call this document. */
  title: optional(Schema.String),
  /** Asks the model to cite the passages of this document that it relies on. */
  citations: optional(Schema.Boolean),
  ...common
})
export interface File extends Schema.Schema.Type<typeof File> {}

/** The end of a prefix worth caching. It applies to the part before it, and the model never sees it. */
export const CachePoint = Schema.Struct({
  type: Schema.Literal("cachePoint"),
  ttl: optional(Schema.String),
  ...common
})
export interface CachePoint extends Schema.Schema.Type<typeof CachePoint> {}

/** The model's reasoning, or its summary. The text is empty when the provider withholds it. */
export const Thinking = Schema.Struct({ type: Schema.Literal("thinking"), text: Schema.String, ...common })
export interface Thinking extends Schema.Schema.Type<typeof Thinking> {}

/** The model asks for a tool to be run. */
export const ToolCall = Schema.Struct({
  type: Schema.Literal("toolCall"),
  id: Schema.String,
  name: Schema.String,
  /** A number that would lose whole units, such as an id of 19 digits, is here as the string of its digits. */
  arguments: Json,
  /** The arguments as JSON text, if a number in them has more digits than JavaScript keeps. Providers get this. */
  raw: optional(Schema.String),
  ...common
})
export interface ToolCall extends Schema.Schema.Type<typeof ToolCall> {}

/** A call that must not be run, because its arguments were cut off or are not JSON. `raw` is what arrived. */
export const InvalidToolCall = Schema.Struct({
  type: Schema.Literal("invalidToolCall"),
  id: Schema.String,
  name: Schema.String,
  raw: Schema.String,
  error: Schema.String,
  ...common
})
export interface InvalidToolCall extends Schema.Schema.Type<typeof InvalidToolCall> {}

/** The answer to a tool call. A string is sent as it is, any other content as JSON text. */
export const ToolResult = Schema.Struct({
  type: Schema.Literal("toolResult"),
  toolCallId: Schema.String,
  name: Schema.String,
  content: Json,
  isError: optional(Schema.Boolean),
  files: optional(Schema.Array(File)),
  ...common
})
export interface ToolResult extends Schema.Schema.Type<typeof ToolResult> {}

/** The provider ran one of its own tools. There is nothing for you to run or to answer. */
export const ProviderToolCall = Schema.Struct({
  type: Schema.Literal("providerToolCall"),
  id: Schema.String,
  /** `webSearch`, `webFetch`, `codeExecution` or `toolSearch`. More may be added. */
  name: Schema.String,
  /** Such as `query`, `url` or `code`. */
  arguments: Json,
  /** The provider's block as JSON text, if a number in it has more digits than JavaScript keeps. */
  raw: optional(Schema.String),
  ...common
})
export interface ProviderToolCall extends Schema.Schema.Type<typeof ProviderToolCall> {}

/** What a provider's tool gave, as far as the provider shows it. After a pause it comes in the next reply. */
export const ProviderToolResult = Schema.Struct({
  type: Schema.Literal("providerToolResult"),
  toolCallId: Schema.String,
  name: Schema.String,
  /** The pages that were found or read. */
  sources: optional(Schema.Array(Schema.Struct({ url: Schema.String, title: optional(Schema.String) }))),
  /** The text of a page, or what the code printed. */
  output: optional(Schema.String),
  /** The names of the tools that a tool search found. */
  tools: optional(Schema.Array(Schema.String)),
  /** The provider's ids of the files that the code wrote. */
  fileIds: optional(Schema.Array(Schema.String)),
  /** Why it failed, such as `max_uses_exceeded` or `exit code 1`. */
  error: optional(Schema.String),
  /** The provider's block as JSON text, if a number in it has more digits than JavaScript keeps. */
  raw: optional(Schema.String),
  ...common
})
export interface ProviderToolResult extends Schema.Schema.Type<typeof ProviderToolResult> {}

/** A correction from the runtime: sent as user text, or as the failed result of the call that it names. */
export const RetryPrompt = Schema.Struct({
  type: Schema.Literal("retryPrompt"),
  text: Schema.String,
  toolCallId: optional(Schema.String),
  ...common
})
export interface RetryPrompt extends Schema.Schema.Type<typeof RetryPrompt> {}

/** Content that only its provider understands. It is kept whole in `providerData` and replayed to that provider. */
export const Opaque = Schema.Struct({
  type: Schema.Literal("opaque"),
  /** `redactedThinking`, or else the provider's own name for the block. */
  kind: Schema.String,
  /** The block as JSON text, if a number in it has more digits than JavaScript keeps. */
  raw: optional(Schema.String),
  ...common
})
export interface Opaque extends Schema.Schema.Type<typeof Opaque> {}

/** A piece of a message. More kinds may be added: keep a default branch when you switch on `type`. */
export type Part =
  | Text
  | File
  | CachePoint
  | Thinking
  | ToolCall
  | InvalidToolCall
  | ToolResult
  | ProviderToolCall
  | ProviderToolResult
  | RetryPrompt
  | Opaque
export const Part: Schema.Schema<Part> = Schema.Union(
  Text,
  File,
  CachePoint,
  Thinking,
  ToolCall,
  InvalidToolCall,
  ToolResult,
  ProviderToolCall,
  ProviderToolResult,
  RetryPrompt,
  Opaque
)

/** A text part. The `Message` constructors also take plain strings. */
export const text = (text: string): Text => ({ type: "text", text })

/** A file from its bytes, or from an `https:` or `data:` URL. */
export const file = (
  source: string | URL | Uint8Array,
  mediaType: string,
  options?: Pick<File, "title" | "citations">
): File => ({
  type: "file",
  url:
    source instanceof Uint8Array
      ? `data:${mediaType};base64,${Buffer.from(source).toString("base64")}`
      : String(source),
  mediaType,
  ...options
})

/** Marks everything up to here as worth caching. Claude's lifetimes are 5m and 1h, and GPT's 30m and 12h. */
export const cachePoint = (options?: { readonly ttl?: "5m" | "1h" | "30m" | "12h" | undefined }): CachePoint =>
  options?.ttl === undefined ? { type: "cachePoint" } : { type: "cachePoint", ttl: options.ttl }

/** A tool call, for scripted replies and hand-built history. */
export const toolCall = (call: Omit<ToolCall, "type">): ToolCall => ({ type: "toolCall", ...call })

/** The result of `call`. */
export const toolResult = (
  call: { readonly id: string; readonly name: string },
  content: Json,
  options?: Pick<ToolResult, "isError" | "files">
): ToolResult => ({ type: "toolResult", toolCallId: call.id, name: call.name, content, ...options })
