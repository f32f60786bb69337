// The frameworks parse a reply's whole text as its JSON, however the model was asked for it.
import type { Output } from "../../../schema/ModelRequest.js"
import type { ModelResponse } from "../../../schema/ModelResponse.js"
import * as Part from "../../../schema/Part.js"
import { closingTexts } from "../../../schema/request/providerParts.js"
import { writtenArguments } from "../../../schema/request/toolText.js"
import { unfence } from "../../agent/output/parse.js"
import type { ReplyPart } from "../marks.js"

const isCall = (part: ReplyPart): part is Part.ToolCall | Part.InvalidToolCall =>
  part.type === "toolCall" || part.type === "invalidToolCall"

/** A reply whose answer is text. */
export interface Answered {
  readonly response: ModelResponse
  /** The texts beside the JSON. They are shown as reasoning, so that the JSON still parses. */
  readonly asides: ReadonlySet<ReplyPart>
}

/** Turns a call of the output tool into text, and takes JSON out of its code fence. Each part keeps its index. */
export const withAnswerAsText = (response: ModelResponse, output: Output | undefined): Answered => {
  const calls = response.parts.filter(isCall)
  const answers = calls.filter(({ name }) => name === output?.name)
  if (output === undefined || (answers.length === 0 && calls.length > 0)) return { response, asides: new Set() }

  const texts: ReadonlyArray<ReplyPart> = answers.length > 0 ? answers.slice(0, 1) : closingTexts(response.parts)
  const asides = new Set<ReplyPart>()
  const parts = response.parts.map((part) => {
    const text = isCall(part) && answers.includes(part) ? Part.text(writtenArguments(part)) : part
    if (text.type !== "text") return part
    if (!texts.includes(part)) asides.add(text)
    else if (texts.length === 1 && text.text.trimStart().startsWith("`"))
      return { ...text, text: unfence(text.text.trim()) }
    return text
  })
  const isDone = response.finishReason === "toolCalls" && answers.length === calls.length
  return { response: { ...response, parts, finishReason: isDone ? "stop" : response.finishReason }, asides }
}
