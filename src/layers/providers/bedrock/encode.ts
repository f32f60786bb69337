import type { JsonObject } from "../../../schema/internal/json.js"
import { arrangeTurns } from "../shared/claude/messages.js"
import type { Prompt, Turn } from "../shared/protocol.js"
import { unlessEmpty } from "../shared/request/content.js"
import type { Report } from "../shared/request/report.js"
import { makeBlockEncoder } from "./blocks.js"
import { cachePointBlocks, optionBlocks } from "./cache.js"
import { fitHistory } from "./history.js"
import { encodeModelFields } from "./modelFields.js"

type Blocks = ReadonlyArray<JsonObject>

/** The option's point goes after the last block, unless there is none or that is a point already. */
const withPoint = (blocks: Blocks, point: () => Blocks): Blocks =>
  blocks.length === 0 || blocks.at(-1)?.cachePoint !== undefined ? blocks : [...blocks, ...point()]

/** A history with tool blocks is refused unless the request has tools. */
const standInTools = (turns: ReadonlyArray<Turn>, report: Report): Prompt["tools"] => {
  const names = new Set(turns.flatMap((turn) => (turn.role === "tool" ? turn.parts.map(({ name }) => name) : [])))
  if (names.size > 0)
    report.historyRepaired("toolsDeclared", "messages", "the tools of earlier calls were declared as unavailable")
  return [...names].map((name) => ({
    name,
    description: "No longer available. Do not call it.",
    parameters: { type: "object", properties: {} }
  }))
}

export const encodeToolChoice = ({ toolChoice }: Prompt): JsonObject | undefined => {
  if (typeof toolChoice === "object") return { tool: { name: toolChoice.names[0] } }
  return toolChoice && { [toolChoice === "required" ? "any" : "auto"]: {} }
}

const encodeToolConfig = (prompt: Prompt, report: Report): JsonObject | undefined => {
  const tools = prompt.tools.length > 0 ? prompt.tools : standInTools(prompt.turns, report)
  if (tools.length === 0 || prompt.toolChoice === "none") return undefined
  const specs = tools.map(({ name, description, parameters, strict }) => ({
    toolSpec: {
      name,
      description: description || undefined,
      inputSchema: { json: parameters },
      strict: strict || undefined
    }
  }))
  return {
    tools: [
      ...specs,
      ...optionBlocks("bedrockCacheToolDefinitions", prompt, report),
      ...cachePointBlocks(prompt.automaticPoints?.tools, prompt, report)
    ],
    toolChoice: encodeToolChoice(prompt)
  }
}

const encodeTextFormat = ({ output }: Prompt): JsonObject | undefined => {
  if (output?.mode !== "nativeJsonSchema") return undefined
  const { name, description, schema } = output
  return { type: "json_schema", structure: { jsonSchema: { name, description, schema: JSON.stringify(schema) } } }
}

/** Tools and system come before the messages, so that consecutive turns share the front of their bytes. */
export const encode = (prompt: Prompt, report: Report): JsonObject => {
  const { maxTokens, temperature, topP, stopSequences, serviceTier = "auto" } = prompt.settings
  const blocksOf = makeBlockEncoder(prompt, report)
  const { messages, hoisted } = arrangeTurns({ ...prompt, turns: fitHistory(prompt, report) }, blocksOf, report)
  const fixed = [...prompt.system.filter(({ dynamic }) => !dynamic), ...hoisted].flatMap(blocksOf)
  const system = [
    ...withPoint(fixed, () => optionBlocks("bedrockCacheInstructions", prompt, report)),
    ...prompt.system.filter(({ dynamic }) => dynamic).flatMap(blocksOf)
  ]
  const { own, effort } = encodeModelFields(prompt, report)
  return {
    inferenceConfig: unlessEmpty({
      maxTokens,
      temperature,
      topP,
      stopSequences: stopSequences?.length ? stopSequences : undefined
    }),
    serviceTier: serviceTier === "auto" ? undefined : { type: serviceTier },
    outputConfig: unlessEmpty({ effort, textFormat: encodeTextFormat(prompt) }),
    additionalModelRequestFields: unlessEmpty(own),
    toolConfig: encodeToolConfig(prompt, report),
    system: system.length === 0 ? undefined : system,
    messages
  }
}
