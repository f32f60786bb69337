// The Messages request. `Head` is all that a request needs to pass through, and the rest is read only to translate it.
import { Array as List, Boolean as Flag, Literal, String as Text, Struct, Union, Unknown } from "effect/Schema"
import { matching } from "../../../../schema/internal/decodeInput.js"
import { JsonObject } from "../../../../schema/internal/json.js"
import {
  atLeastOne,
  atMost,
  between,
  Control,
  Effort,
  from,
  MAX_MESSAGES,
  MAX_TOOLS,
  maybe,
  Name,
  wholeFrom
} from "../fields.js"

export const CountingHead = Struct({
  model: Name,
  messages: atLeastOne("message", atMost(MAX_MESSAGES, "messages", Unknown)),
  tools: maybe(atMost(MAX_TOOLS, "tools", Unknown)),
  stream: maybe(Flag)
})

export const Head = Struct({ ...CountingHead.fields, max_tokens: wholeFrom(0) })

/** Each block is read once its type is known. */
const Content = Union(Text, List(Unknown))
export type Content = typeof Content.Type

export const Block = Struct({ type: Text, cache_control: maybe(Control) })

export const TextBlock = Struct({ text: Text })

export const MediaBlock = Struct({
  source: Struct({
    type: Text,
    media_type: maybe(matching(/^[\w.+-]{1,60}\/[\w.+-]{1,60}$/, 'a media type such as "image/png"')),
    data: maybe(Text),
    url: maybe(Text),
    content: maybe(Content)
  }),
  title: maybe(Text),
  context: maybe(Text),
  citations: maybe(Struct({ enabled: maybe(Flag) }))
})
export type MediaBlock = typeof MediaBlock.Type

export const ThinkingBlock = Struct({ thinking: maybe(Text), signature: maybe(Text), data: maybe(Text) })

export const ToolUseBlock = Struct({ id: Text, name: Text, input: JsonObject })

export const ToolResultBlock = Struct({ tool_use_id: Text, content: maybe(Content), is_error: maybe(Flag) })

export const ToolReferenceBlock = Struct({ tool_name: Text })

const Message = Struct({ role: Literal("user", "assistant", "system"), content: Content })
export type Message = typeof Message.Type

const Tool = Struct({
  type: maybe(Text),
  name: maybe(Name),
  description: maybe(Text),
  input_schema: maybe(JsonObject),
  input_examples: maybe(List(JsonObject)),
  strict: maybe(Flag),
  cache_control: maybe(Control)
})

const Format = maybe(Struct({ type: Literal("json_schema"), schema: JsonObject }))

export const OutputConfig = Struct({ effort: Effort, format: Format })

export const Body = Struct({
  model: Name,
  stream: maybe(Flag),
  max_tokens: from(0),
  system: maybe(Content),
  messages: List(Message),
  temperature: between(0, 2),
  top_p: between(0, 1),
  top_k: from(0),
  stop_sequences: maybe(List(Text)),
  tools: maybe(List(Tool)),
  tool_choice: maybe(
    Struct({ type: Literal("auto", "any", "tool", "none"), name: maybe(Name), disable_parallel_tool_use: maybe(Flag) })
  ),
  thinking: maybe(
    Struct({
      type: Literal("enabled", "adaptive", "between_tools", "disabled"),
      budget_tokens: from(0),
      display: maybe(Text)
    })
  ),
  output_config: maybe(OutputConfig),
  output_format: Format,
  cache_control: maybe(Control),
  metadata: maybe(Struct({ user_id: maybe(Text) }))
})
export type Body = typeof Body.Type
