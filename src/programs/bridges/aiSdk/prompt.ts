// The AI SDK's prompt, in the form that all the frameworks share.
import type {
  LanguageModelV4FilePart,
  LanguageModelV4Message,
  LanguageModelV4ToolResultOutput,
  LanguageModelV4ToolResultPart,
  SharedV4FileData,
  SharedV4ProviderOptions
} from "@ai-sdk/provider"
import { MappingError } from "../../../schema/ModelError.js"
import type { FileItem, Item, ResultItem, TextItem, Turn } from "../request/messages.js"
import type { Ignored } from "../request/options.js"

const dataOf = (data: SharedV4FileData): FileItem["data"] => {
  switch (data.type) {
    case "data":
      return data.data
    case "url":
      // `URL` rewrites some addresses, such as the name of a bucket's file.
      return data.originalUrl ?? data.url
    case "text":
      return new TextEncoder().encode(data.text)
    case "reference": {
      const message = "A file that was uploaded to a provider cannot be sent. Give its bytes or its URL."
      throw new MappingError({ reason: "unsupportedMedia", message })
    }
  }
}

const toFile = ({ data, mediaType, filename, providerOptions }: Omit<LanguageModelV4FilePart, "type">): FileItem => ({
  type: "file",
  data: dataOf(data),
  mediaType,
  fileName: filename,
  options: providerOptions
})

type Outcome = Pick<ResultItem, "result" | "isFailure" | "modelOutput">

const outcomeOf = (output: LanguageModelV4ToolResultOutput, ignored: Ignored): Outcome => {
  if (output.type === "execution-denied")
    return { result: output.reason ?? "The user did not allow this call.", isFailure: true }
  if (output.type !== "content") return { result: output.value, isFailure: output.type.startsWith("error") }
  const modelOutput = output.value.flatMap<TextItem | FileItem>((item) => {
    if (item.type === "text") return { type: "text", text: item.text, options: item.providerOptions }
    if (item.type === "file") return toFile(item)
    ignored.add("Custom content in a tool's result", "only its own provider can read it")
    return []
  })
  return { result: null, isFailure: false, modelOutput }
}

const joinOptions = (a: SharedV4ProviderOptions = {}, b: SharedV4ProviderOptions = {}): SharedV4ProviderOptions =>
  Object.fromEntries(Object.keys({ ...a, ...b }).map((vendor) => [vendor, { ...a[vendor], ...b[vendor] }]))

const toResult = (part: LanguageModelV4ToolResultPart, ignored: Ignored): ResultItem => ({
  type: "tool-result",
  id: part.toolCallId,
  name: part.toolName,
  ...outcomeOf(part.output, ignored),
  options: joinOptions(part.providerOptions, "providerOptions" in part.output ? part.output.providerOptions : undefined)
})

type SdkPart = Exclude<LanguageModelV4Message["content"], string>[number]

const toItems = (part: SdkPart, ignored: Ignored): ReadonlyArray<Item> => {
  const options = part.providerOptions
  switch (part.type) {
    case "text":
    case "reasoning":
      return [{ type: part.type, text: part.text, options }]
    case "file":
      return [toFile(part)]
    case "tool-call": {
      const { toolCallId: id, toolName: name, input: params, providerExecuted } = part
      return [{ type: "tool-call", id, name, params, providerExecuted, options }]
    }
    case "tool-result":
      return [toResult(part, ignored)]
    default:
      ignored.add(`A ${part.type} part of the history`, "only its own provider can read it")
      return []
  }
}

/** Throws a `MappingError` for a file that heddle cannot send. */
export const toTurn = ({ role, content, providerOptions }: LanguageModelV4Message, ignored: Ignored): Turn => ({
  role,
  content: typeof content === "string" ? content : content.flatMap((part) => toItems(part, ignored)),
  options: providerOptions
})
