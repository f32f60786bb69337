// What Chat Completions and Responses share. Chat nests a tool's fields in `function` and a format's in `json_schema`.
import type { Json, JsonObject } from "../../../../schema/internal/json.js"
import { isPresent, objectOf, objectsOf, textOf } from "../../../../schema/internal/wire.js"
import { type Answer, type Demands, numberOf, type Received, type Refusal } from "../endpoint.js"

/** Other vendors on these protocols are more lenient, each in its own way, so they are spared OpenAI's own rules. */
export const isOpenAi = ({ outline: { provider = "openai", model } }: Received): boolean =>
  provider === "openai" && /^(gpt-(?!oss)|chatgpt-|o\d)/.test(model)

export const unnest = (holder: Json | undefined, field: string): JsonObject => ({
  ...objectOf(holder),
  ...objectOf(objectOf(holder)[field])
})

export const functionsOf = (tools: Json | undefined): ReadonlyArray<{ tool: JsonObject; path: string }> =>
  objectsOf(tools).flatMap((tool, at) =>
    tool.type === "function"
      ? [{ tool: unnest(tool, "function"), path: `tools[${at}]${isPresent(tool.function) ? ".function" : ""}` }]
      : []
  )

export const formatOf = (body: JsonObject): JsonObject =>
  unnest(body.response_format ?? objectOf(body.text).format, "json_schema")

export const maxTokensOf = (body: JsonObject): number | undefined =>
  numberOf(body.max_output_tokens ?? body.max_completion_tokens ?? body.max_tokens)

export const forcedIn = (toolChoice: Json | undefined): Demands["forced"] => {
  const choice = unnest(toolChoice, "allowed_tools")
  const { type, name } = unnest(choice.mode === "required" ? objectsOf(choice.tools)[0] : choice, "function")
  return (type === "function" ? textOf(name) : undefined) ?? toolChoice === "required"
}

export const demands = (body: JsonObject): Demands => {
  const format = formatOf(body)
  return {
    tools: functionsOf(body.tools).map(({ tool }) => ({ name: textOf(tool.name) ?? "", parameters: tool.parameters })),
    forced: forcedIn(body.tool_choice),
    schema: format.type === "json_object" ? { type: "object" } : format.schema,
    maxTokens: objectOf(body.prompt_cache_options).prewarm === true ? 0 : (maxTokensOf(body) ?? Infinity)
  }
}

export const errorOf = ({ status = 400, type, message, param, code }: Refusal): JsonObject => ({
  message,
  type: type ?? (status === 429 ? "rate_limit_error" : status < 500 ? "invalid_request_error" : "server_error"),
  param: param ?? null,
  code: code ?? null
})

export const usageOf = (answer: Answer, input: "prompt" | "input", output: "completion" | "output"): JsonObject => {
  const { cache, outputTokens, reasoningTokens } = answer
  const { "30m": ttl_30m_tokens = 0, "12h": ttl_12h_tokens = 0 } = cache.writeTokensByTtl
  return {
    [`${input}_tokens`]: cache.inputTokens,
    [`${input}_tokens_details`]: {
      cached_tokens: cache.readTokens,
      cache_write_tokens: cache.writeTokens,
      cache_write_tokens_details: input === "input" ? { ttl_30m_tokens, ttl_12h_tokens } : undefined
    },
    [`${output}_tokens`]: outputTokens,
    [`${output}_tokens_details`]: { reasoning_tokens: reasoningTokens },
    total_tokens: cache.inputTokens + outputTokens
  }
}
