import type { Json, JsonObject } from "../../../schema/internal/json.js"
import { objectOf, objectsOf } from "../../../schema/internal/wire.js"
import * as Part from "../../../schema/Part.js"
import { resultText, writtenArguments } from "../../../schema/request/toolText.js"
import { cacheControl } from "../shared/claude/cache.js"
import { breakpoint, plainText } from "../shared/openai/cache.js"
import {
  encodeCommonFields,
  encodeFormat,
  encodeToolChoice,
  fileNameOf,
  oneSystemTurn
} from "../shared/openai/encode.js"
import type { AssistantTurn, Marked, Point, Prompt, SystemTurn, ToolTurn, UserTurn } from "../shared/protocol.js"
import { decodeText, encodeFile, isBlank, type Media, nonEmpty } from "../shared/request/content.js"
import type { Report } from "../shared/request/report.js"

const AUDIO_FORMATS = new Map([
  ["audio/wav", "wav"],
  ["audio/x-wav", "wav"],
  ["audio/mpeg", "mp3"],
  ["audio/mp3", "mp3"]
])

const ownData = (part: Part.Part | undefined): JsonObject => objectOf(part?.providerData?.["openai-chat"])

/** A message's `name` is kept on its first text or file. */
const nameOf = (parts: ReadonlyArray<Part.Part>): Json | undefined =>
  ownData(parts.find(({ type }) => type === "text" || type === "file")).name

const mediaBlock = (media: Media, { detail, filename }: JsonObject, { quirks }: Prompt): JsonObject | undefined => {
  const { kind, url, base64 } = media
  if (kind === "image") return { type: "image_url", image_url: { url, detail } }
  if (kind === "video") return undefined
  if (kind === "audio") {
    const format = AUDIO_FORMATS.get(media.type)
    return format === undefined || base64 === undefined
      ? undefined
      : { type: "input_audio", input_audio: { data: base64, format } }
  }
  if (kind === "text" && base64 !== undefined) return { type: "text", text: decodeText(base64) }
  if (quirks.documents === "documentUrl") return { type: "document_url", document_url: url }
  if (base64 === undefined && quirks.documents !== "fileOrUrl") return undefined
  return { type: "file", file: { filename: filename ?? fileNameOf(media), file_data: url } }
}

const markOf = (point: Point | undefined, { profile }: Prompt): JsonObject | undefined =>
  point && (profile.cacheBreakpoints === true ? breakpoint(point) : { cache_control: cacheControl(point) })

const encodeBlocks = (parts: UserTurn["parts"], prompt: Prompt, report: Report): ReadonlyArray<JsonObject> =>
  parts.map((part) => ({
    ...(part.type === "text"
      ? { type: "text", text: part.text }
      : encodeFile(part, prompt, report, (media) => mediaBlock(media, ownData(part), prompt))),
    ...markOf(part.cachePoint, prompt)
  }))

/** A plain string is the one form that every compatible server takes. A cache point needs a block to sit on. */
const encodeTexts = (
  parts: ReadonlyArray<Marked<Part.Text>>,
  separator: string,
  prompt: Prompt,
  report: Report
): Json =>
  parts.some(({ cachePoint }) => cachePoint)
    ? encodeBlocks(parts, prompt, report)
    : parts.map(({ text }) => text).join(separator)

const encodeContent = (parts: UserTurn["parts"], prompt: Prompt, report: Report): Json =>
  plainText(parts, prompt) ?? encodeBlocks(parts, prompt, report)

const encodeSystem = ({ parts }: SystemTurn, prompt: Prompt, report: Report): JsonObject => ({
  role: "system",
  name: nameOf(parts),
  content:
    prompt.automaticPoints?.mayMarkInstructions && !parts.some(isBlank)
      ? encodeBlocks(parts, prompt, report)
      : encodeTexts(parts, "\n\n", prompt, report)
})

const encodeUser = ({ parts }: UserTurn, prompt: Prompt, report: Report): JsonObject => ({
  role: "user",
  name: nameOf(parts),
  content: encodeContent(parts, prompt, report)
})

const isBareText = (part: AssistantTurn["parts"][number]): part is Marked<Part.Text> =>
  part.type === "text" && part.providerData === undefined

/** Reasoning goes back in the field that it came in. */
const encodeAssistant = ({ parts }: AssistantTurn, prompt: Prompt, report: Report): JsonObject => {
  if (parts.every(isBareText) && !prompt.quirks.reasoningContentRequired)
    return { role: "assistant", content: encodeTexts(parts, "", prompt, report) }
  const thoughtsIn = (field: string): string | undefined =>
    parts.map((part) => (part.type === "thinking" && ownData(part).field === field ? part.text : "")).join("") ||
    undefined
  const details = parts.flatMap((part) => objectsOf(ownData(part).reasoning_details))
  const texts = parts.filter((part) => part.type === "text")
  const calls = parts.filter((part) => part.type === "toolCall")
  const inContent = thoughtsIn("content")
  const plainContent = texts.length === 0 && calls.length > 0 ? null : encodeTexts(texts, "", prompt, report)
  return {
    role: "assistant",
    name: nameOf(parts),
    content:
      inContent === undefined
        ? plainContent
        : [{ type: "thinking", thinking: [{ type: "text", text: inContent }] }, ...encodeBlocks(texts, prompt, report)],
    reasoning_content: thoughtsIn("reasoning_content") ?? (prompt.quirks.reasoningContentRequired ? "" : undefined),
    reasoning: details.length > 0 ? undefined : thoughtsIn("reasoning"),
    reasoning_details: nonEmpty(details),
    tool_calls: nonEmpty(calls)?.map((call) => ({
      id: call.id,
      type: "function",
      function: { name: call.name, arguments: writtenArguments(call) },
      ...ownData(call)
    }))
  }
}

/** A tool message holds text only, so the files of the results follow in a user message. */
const encodeResults = ({ parts }: ToolTurn, prompt: Prompt, report: Report): ReadonlyArray<JsonObject> => {
  const results = parts.map((result) => ({
    role: "tool",
    tool_call_id: result.toolCallId,
    content: encodeContent([{ ...Part.text(resultText(result)), cachePoint: result.cachePoint }], prompt, report)
  }))
  const files = parts.flatMap(({ toolCallId, files = [] }) =>
    files.length === 0 ? [] : [Part.text(`Files from the tool call ${toolCallId}:`), ...files]
  )
  if (files.length === 0) return results
  report.historyRepaired("resultFilesMoved", "the files of a tool result were sent in a user message")
  return [...results, encodeUser({ role: "user", parts: files }, prompt, report)]
}

const encodeMessages = (prompt: Prompt, report: Report): ReadonlyArray<JsonObject> => {
  const messages: Array<JsonObject> = []
  for (const turn of [...oneSystemTurn(prompt), ...prompt.turns]) {
    if (turn.role === "system") messages.push(encodeSystem(turn, prompt, report))
    else if (turn.role === "user") messages.push(encodeUser(turn, prompt, report))
    else if (turn.role === "assistant") messages.push(encodeAssistant(turn, prompt, report))
    else for (const message of encodeResults(turn, prompt, report)) messages.push(message)
  }
  if (prompt.quirks.assistantAfterResults !== true) return messages
  return messages.flatMap((message, at) => {
    if (message.role !== "user" || messages[at - 1]?.role !== "tool") return [message]
    report.historyRepaired("turnInserted", "a short assistant turn was put between a tool result and the user")
    return [{ role: "assistant", content: "OK" }, message]
  })
}

const tagged = (type: string, fields: JsonObject): JsonObject => ({ type, [type]: fields })

export const encode = (prompt: Prompt, report: Report): JsonObject => {
  const { settings, quirks, tools, stream } = prompt
  return {
    model: prompt.modelName,
    stream: stream || undefined,
    stream_options: stream && !quirks.noStreamOptions ? { include_usage: true } : undefined,
    [quirks.maxCompletionTokens ? "max_completion_tokens" : "max_tokens"]: settings.maxTokens,
    temperature: settings.temperature,
    top_p: settings.topP,
    top_k: settings.topK,
    [quirks.seedField ?? "seed"]: settings.seed,
    presence_penalty: settings.presencePenalty,
    frequency_penalty: settings.frequencyPenalty,
    logit_bias: settings.logitBias,
    stop: nonEmpty(settings.stopSequences),
    service_tier: settings.serviceTier,
    reasoning_effort: settings.thinking?.effort,
    ...encodeCommonFields(settings.openAiChat),
    response_format: encodeFormat(prompt, tagged),
    modalities: prompt.output?.mode === "image" ? ["image", "text"] : undefined,
    parallel_tool_calls: tools.length > 0 ? settings.parallelToolCalls : undefined,
    tool_choice: encodeToolChoice(prompt, tagged),
    tools: nonEmpty(tools)?.map(({ name, description, parameters, strict }) =>
      tagged("function", { name, description, parameters, strict: strict ?? (quirks.statesStrict ? false : undefined) })
    ),
    messages: encodeMessages(prompt, report)
  }
}
