// The Responses request. `Head` is all that a request needs to pass through, and the rest is read only to translate it.
import { Array as List, Boolean as Flag, Literal, String as Text, Struct, Union, Unknown } from "effect/Schema"
import { JsonObject } from "../../../../schema/internal/json.js"
import {
  atLeastOne,
  atMost,
  between,
  Breakpoint,
  Effort,
  FormatName,
  from,
  MAX_MESSAGES,
  MAX_TOOLS,
  maybe,
  Name
} from "../fields.js"

export const Head = Struct({
  model: Name,
  input: maybe(Union(Text, atMost(MAX_MESSAGES, "items", Unknown))),
  tools: maybe(atMost(MAX_TOOLS, "tools", Unknown)),
  stream: maybe(Flag),
  store: maybe(Flag),
  background: maybe(Flag)
})

const Part = Struct({
  type: Text,
  text: maybe(Text),
  refusal: maybe(Text),
  image_url: maybe(Text),
  detail: maybe(Name),
  file_id: maybe(Text),
  file_url: maybe(Text),
  file_data: maybe(Text),
  filename: maybe(Text),
  prompt_cache_breakpoint: maybe(Breakpoint)
})
export type Part = typeof Part.Type

const Content = Union(Text, List(Part))
export type Content = typeof Content.Type

/** Each item and each tool is read once its type is known. */
export const Typed = Struct({ type: maybe(Text) })

export const MessageItem = Struct({ role: Literal("user", "assistant", "system", "developer"), content: Content })

const Texts = maybe(List(Struct({ type: Text, text: Text })))

export const ReasoningItem = Struct({ summary: Texts, content: Texts, encrypted_content: maybe(Text) })

export const CallItem = Struct({
  call_id: Text,
  name: Text,
  namespace: maybe(Text),
  arguments: maybe(Text),
  input: maybe(Text)
})

export const OutputItem = Struct({ call_id: Text, output: Content })

export const ToolList = Struct({ tools: List(Unknown) })

export const Tool = Struct({
  name: Name,
  description: maybe(Text),
  parameters: maybe(JsonObject),
  strict: maybe(Flag),
  format: maybe(Struct({ syntax: maybe(Name), definition: maybe(Text) }))
})
export type Tool = typeof Tool.Type

const Chosen = Struct({ type: Text, name: maybe(Name), namespace: maybe(Name) })
export type Chosen = typeof Chosen.Type

const ToolChoice = Union(
  Literal("auto", "none", "required"),
  Struct({ ...Chosen.fields, mode: maybe(Literal("auto", "required")), tools: maybe(List(Chosen)) })
)

export const TextConfig = Struct({
  format: maybe(
    Struct({
      type: Literal("text", "json_object", "json_schema"),
      name: maybe(FormatName),
      description: maybe(Text),
      schema: maybe(JsonObject),
      strict: maybe(Flag)
    })
  )
})

export const ReasoningConfig = Struct({ effort: Effort, summary: maybe(Text) })

export const Body = Struct({
  ...Head.fields,
  input: Union(Text, atLeastOne("item", List(Unknown))),
  instructions: maybe(Text),
  max_output_tokens: from(1),
  temperature: between(0, 2),
  top_p: between(0, 1),
  tool_choice: maybe(ToolChoice),
  parallel_tool_calls: maybe(Flag),
  text: maybe(TextConfig),
  reasoning: maybe(ReasoningConfig),
  include: maybe(List(Text)),
  metadata: maybe(JsonObject),
  user: maybe(Text),
  prompt_cache_key: maybe(Text)
})
export type Body = typeof Body.Type
