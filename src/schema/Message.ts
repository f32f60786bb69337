import * as Schema from "effect/Schema"
import { REPLY_PARTS } from "./internal/replyParts.js"
import * as Part from "./Part.js"
import { Usage } from "./Usage.js"

/** Standing instructions, stored with the history. */
export const System = Schema.Struct({
  role: Schema.Literal("system"),
  parts: Schema.Array(Schema.Union(Part.Text, Part.CachePoint))
})
export interface System extends Schema.Schema.Type<typeof System> {}

/** What the user said or attached. */
export const User = Schema.Struct({
  role: Schema.Literal("user"),
  parts: Schema.Array(Schema.Union(Part.Text, Part.File, Part.CachePoint, Part.RetryPrompt))
})
export interface User extends Schema.Schema.Type<typeof User> {}

/** What a model answered. */
export const Assistant = Schema.Struct({
  role: Schema.Literal("assistant"),
  parts: Schema.Array(Schema.Union(...REPLY_PARTS, Part.CachePoint)),
  /** Who made it. Reasoning and other provider data are replayed to this provider alone. */
  providerName: Schema.optional(Schema.String),
  modelName: Schema.optional(Schema.String),
  /** The provider's own count of the conversation up to here, and what that count depends on. */
  contextAnchor: Schema.optional(
    Schema.Struct({
      usage: Usage,
      requestFingerprint: Schema.String,
      prefixFingerprint: Schema.String,
      contentBlocks: Schema.NonNegativeInt
    })
  )
})
export interface Assistant extends Schema.Schema.Type<typeof Assistant> {}

/** The results of the tool calls in the assistant message before it. */
export const Tool = Schema.Struct({
  role: Schema.Literal("tool"),
  parts: Schema.Array(Schema.Union(Part.ToolResult, Part.RetryPrompt, Part.CachePoint))
})
export interface Tool extends Schema.Schema.Type<typeof Tool> {}

/** One entry of a conversation. It is plain JSON, so history can be stored and loaded as it is. */
export type Message = System | User | Assistant | Tool
export const Message: Schema.Schema<Message> = Schema.Union(System, User, Assistant, Tool)

type Content<M extends Message> = ReadonlyArray<string | M["parts"][number]>

const toParts = <P extends Part.Part>(content: ReadonlyArray<string | P>): ReadonlyArray<Part.Text | P> =>
  content.map((item) => (typeof item === "string" ? Part.text(item) : item))

/** A system message. Strings become text parts. */
export const system = (...content: Content<System>): System => ({ role: "system", parts: toParts(content) })

/** A user message. Strings become text parts. */
export const user = (...content: Content<User>): User => ({ role: "user", parts: toParts(content) })

/** An assistant message written by hand. For a model's reply use `ModelResponse.toMessage`. */
export const assistant = (...content: Content<Assistant>): Assistant => ({ role: "assistant", parts: toParts(content) })

/** A message of tool results. */
export const tool = (...parts: Tool["parts"]): Tool => ({ role: "tool", parts })

/** The text of the newest user prompt or retry prompt, one line for each part. */
export const latestUserText = (messages: ReadonlyArray<Message>): string | undefined => {
  for (const { role, parts } of messages.toReversed()) {
    const texts = parts.flatMap((part) =>
      part.type === "retryPrompt" || (part.type === "text" && role === "user") ? [part.text] : []
    )
    if (texts.length > 0) return texts.join("\n")
  }
  return undefined
}
