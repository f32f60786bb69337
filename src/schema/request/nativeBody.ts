// What a body in Anthropic's or OpenAI's own format has the provider do beside answering it.
import { isList, isObject, type Json, type JsonObject } from "../internal/json.js"
import { countOf, isPresent, listOf, objectOf, objectsOf, textOf } from "../internal/wire.js"

/** The vendors define some tools that the caller runs. */
const CLIENT_TOOL = /^(function|custom|namespace|local_shell|apply_patch|(bash|text_editor|computer|memory)_\d.*)$/

export const runsAtProvider = ({ type }: JsonObject): boolean => !CLIENT_TOOL.test(textOf(type) ?? "custom")

/** Those of `tools`, and those that the conversation adds. */
export const toolsIn = ({ tools, messages, input }: JsonObject): ReadonlyArray<JsonObject> => [
  ...objectsOf(tools),
  ...objectsOf(input).flatMap((item) => (item.type === "additional_tools" ? objectsOf(item.tools) : [])),
  ...objectsOf(messages)
    .flatMap(({ content }) => objectsOf(content))
    .flatMap((block) => [block, ...objectsOf(block.tool_changes)])
    .map(({ tool }) => objectOf(tool).definition)
    .filter(isObject)
]

/** A model that the provider may call beside the request's own. */
export interface OtherModel {
  /** Absent where the provider chooses it. */
  readonly name: string | undefined
  readonly field: "tools" | "fallbacks" | "models"
  readonly maxTokens: number | undefined
  readonly calls: number
}

/** Advisors, Anthropic's fallbacks and OpenRouter's. */
export const otherModelsIn = (body: JsonObject): ReadonlyArray<OtherModel> => {
  const read = (field: OtherModel["field"], entries: ReadonlyArray<Json>, limit?: Json): ReadonlyArray<OtherModel> =>
    entries.flatMap((entry) => {
      const { model = entry, max_tokens: maxTokens, max_uses: calls } = objectOf(entry)
      if (typeof model !== "string") return []
      return [{ name: model, field, maxTokens: countOf(maxTokens ?? limit), calls: countOf(calls) || 1 }]
    })
  const { fallbacks, models } = body
  const limit = body.max_tokens ?? body.max_output_tokens
  const chosen: OtherModel = { name: undefined, field: "fallbacks", maxTokens: countOf(limit), calls: 1 }
  return [
    ...read("tools", toolsIn(body)),
    ...(isPresent(fallbacks) && !isList(fallbacks) ? [chosen] : read("fallbacks", listOf(fallbacks), limit)),
    ...read("models", listOf(models), limit)
  ]
}

/** On Responses, the provider may hold the earlier turns. */
export const hasStoredHistory = (body: JsonObject = {}): boolean =>
  isPresent(body.previous_response_id ?? body.conversation)
