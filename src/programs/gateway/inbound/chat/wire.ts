// The Chat Completions request as clients send it. A message and a part are each one struct, so that an error names
// the field at fault and not the nearest member of a union.
import * as Schema from "effect/Schema"
import { Array as List, Boolean as Flag, Literal, String as Text, Struct, Union, Unknown } from "effect/Schema"
import { matching } from "../../../../schema/internal/decodeInput.js"
import { JsonObject } from "../../../../schema/internal/json.js"
import {
  atLeastOne,
  atMost,
  between,
  Breakpoint,
  Control,
  Effort,
  FormatName,
  from,
  MAX_MESSAGES,
  MAX_TOOLS,
  maybe,
  Name,
  number
} from "../fields.js"

const Names = maybe(atMost(64, "names", Name))

const Part = Struct({
  type: Text,
  text: maybe(Text),
  refusal: maybe(Text),
  image_url: maybe(Union(Struct({ url: Schema.NonEmptyString, detail: maybe(Name) }), Text)),
  file: maybe(Struct({ file_data: maybe(Text), file_id: maybe(Text), filename: maybe(Text) })),
  document_url: maybe(Text),
  input_audio: maybe(Struct({ data: Text, format: matching(/^\w{1,16}$/, 'a format such as "wav" or "mp3"') })),
  cache_control: maybe(Control),
  prompt_cache_breakpoint: maybe(Breakpoint)
})
export type Part = typeof Part.Type

export const Message = Struct({
  role: Literal("system", "developer", "user", "assistant", "tool"),
  content: maybe(Union(Text, List(Part))),
  name: maybe(Text),
  tool_call_id: maybe(Text),
  tool_calls: maybe(List(Struct({ id: Text, function: Struct({ name: Text, arguments: maybe(Text) }) }))),
  refusal: maybe(Text),
  reasoning: maybe(Text),
  reasoning_content: maybe(Text),
  reasoning_details: maybe(List(JsonObject)),
  cache_control: maybe(Control)
})
export type Message = typeof Message.Type

const Tool = Struct({
  type: maybe(Text),
  function: maybe(Struct({ name: Name, description: maybe(Text), parameters: maybe(JsonObject), strict: maybe(Flag) })),
  cache_control: maybe(Control)
})

const ToolChoice = Union(
  Literal("auto", "none", "required", "any"),
  Struct({ type: maybe(Literal("function")), function: Struct({ name: Name }) })
)

const ResponseFormat = Struct({
  type: Literal("text", "json_object", "json_schema"),
  json_schema: maybe(
    Struct({
      name: FormatName,
      description: maybe(Text),
      schema: JsonObject,
      strict: maybe(Flag)
    })
  )
})

const Price = maybe(
  Union(
    number("US dollars per million tokens, zero or more", (n) => n >= 0),
    matching(/^\d+(\.\d+)?$/, "US dollars per million tokens, zero or more")
  )
)

const Sort = Literal("price", "latency", "throughput")

export const Preferences = Struct({
  order: Names,
  only: Names,
  ignore: Names,
  allow_fallbacks: maybe(Flag),
  sort: maybe(Union(Sort, Struct({ by: maybe(Sort) }))),
  max_price: maybe(Struct({ prompt: Price, completion: Price })),
  zdr: maybe(Flag),
  data_collection: maybe(Literal("allow", "deny"))
})

export const Body = Struct({
  model: maybe(Name),
  models: Names,
  route: maybe(Literal("fallback")),
  provider: maybe(Preferences),
  messages: atLeastOne("message", atMost(MAX_MESSAGES, "messages", Unknown)),
  stream: maybe(Flag),
  stream_options: maybe(Struct({ include_usage: maybe(Flag) })),
  temperature: between(0, 2),
  top_p: between(0, 1),
  top_k: from(0),
  presence_penalty: between(-2, 2),
  frequency_penalty: between(-2, 2),
  max_tokens: from(1),
  max_completion_tokens: from(1),
  n: from(1),
  seed: maybe(number("a whole number within ±2^53", Number.isSafeInteger)),
  stop: maybe(Union(Text, List(Text))),
  logprobs: maybe(Flag),
  top_logprobs: from(0),
  logit_bias: maybe(Schema.Record({ key: Text, value: Schema.Finite })),
  tools: maybe(atMost(MAX_TOOLS, "tools", Tool)),
  tool_choice: maybe(ToolChoice),
  parallel_tool_calls: maybe(Flag),
  response_format: maybe(ResponseFormat),
  modalities: maybe(List(Unknown)),
  reasoning: maybe(Struct({ effort: Effort, max_tokens: from(0), enabled: maybe(Flag), exclude: maybe(Flag) })),
  reasoning_effort: Effort,
  cache_control: maybe(Control),
  user: maybe(Text),
  session_id: maybe(Text),
  prompt_cache_key: maybe(Text)
})
export type Body = typeof Body.Type

/** `/api/v1` speaks OpenRouter's, and `/v1` OpenAI's. */
export type Flavor = "openrouter" | "openai"
