// What Effect 3's and Effect 4's `LanguageModel` ask of a provider. Only plain data comes here, from either version.
import type { ToolDefinition } from "../../../schema/ModelRequest.js"
import type { Call } from "../reply/reader.js"
import { toMessages, type Turn } from "../request/messages.js"
import { Ignored } from "../request/options.js"
import { withWholeOutput } from "../request/outputLimit.js"
import { toOutput, toProviderTool } from "../request/tools.js"

/** A tool of the app's with its JSON Schema, or a vendor's own. */
export type EffectTool = ToolDefinition | { readonly name: string; readonly id: string; readonly args: unknown }

/** A call, with its schemas as JSON Schema. */
export interface EffectCall {
  readonly prompt: ReadonlyArray<Turn>
  readonly tools: ReadonlyArray<EffectTool>
  /** Effect has already left out the tools that `oneOf` does not name. */
  readonly toolChoice:
    | "auto"
    | "none"
    | "required"
    | { readonly tool: string }
    | { readonly mode?: "auto" | "required" }
  readonly output: { readonly name: string; readonly schema: object } | undefined
}

/** How each version writes an empty struct. Providers take only an object with `properties`. */
const EMPTY_STRUCTS = [
  '{"anyOf":[{"type":"object"},{"type":"array"}]}',
  '{"not":{"type":"null"}}',
  '{"type":"object","additionalProperties":false}'
]

const asObject = (schema: object): object =>
  EMPTY_STRUCTS.includes(JSON.stringify({ ...schema, $id: undefined, description: undefined }))
    ? { type: "object", properties: {}, additionalProperties: false }
    : schema

/** Throws a `MappingError` for what heddle cannot send. */
export const toCall = ({ prompt, tools: given, toolChoice, output }: EffectCall): Call => {
  const ignored = new Ignored()
  const tools = given.map((tool) =>
    "id" in tool ? toProviderTool(tool.id, tool.args, ignored) : { ...tool, parameters: asObject(tool.parameters) }
  )
  const choice =
    typeof toolChoice === "string"
      ? toolChoice
      : "tool" in toolChoice
        ? [tools[given.findIndex(({ name }) => name === toolChoice.tool)]?.name ?? toolChoice.tool]
        : (toolChoice.mode ?? "auto")
  const request = {
    messages: toMessages(prompt, ignored),
    ...(tools.length > 0 && { tools, ...(choice !== "auto" && { settings: { toolChoice: choice } }) }),
    ...(output && { output: toOutput(output, tools) })
  }
  return { request: withWholeOutput(request), diagnostics: ignored.diagnostics, showsProviderTools: false }
}
