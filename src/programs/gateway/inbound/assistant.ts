// An assistant's message as clients of Messages and Responses send it back, with the envelopes of `Blocks` among its parts.
import type { Assistant } from "../../../schema/Message.js"
import type * as Part from "../../../schema/Part.js"
import { type Envelope, reasoningIn, signed, type Slot } from "./envelope.js"

export type Piece = Assistant["parts"][number] | Envelope

const isReasoning = ({ type }: Part.Part): boolean => type === "thinking" || type === "opaque"

/** Reasoning that no provider has signed, as local servers give it. */
export const unsignedThinking = (text: string): ReadonlyArray<Part.Thinking> =>
  text === "" ? [] : [{ type: "thinking", text, providerData: { "openai-chat": { field: "reasoning_content" } } }]

/** A carrier ends its reply, though the reasoning in it came before the answer. */
const withReasoningFirst = (parts: Assistant["parts"]): Assistant["parts"] => {
  const isAnswer = (part: Part.Part): boolean => !isReasoning(part) && part.type !== "cachePoint"
  const [first, last] = [parts.findIndex(isAnswer), parts.findLastIndex(isAnswer)]
  const after = parts.slice(last + 1)
  if (first < 0 || !after.some(isReasoning)) return parts
  const points = after.filter((part) => !isReasoning(part))
  return [...parts.slice(0, first), ...after.filter(isReasoning), ...parts.slice(first, last + 1), ...points]
}

export const assistantOf = (pieces: ReadonlyArray<Piece>): Assistant => {
  const maker = pieces.findLast((piece) => "slots" in piece)
  if (maker === undefined) return { role: "assistant", parts: pieces as Assistant["parts"] }
  const { provider, model, protocol } = maker
  const slotsIn = (piece: Piece): ReadonlyArray<Slot> =>
    "slots" in piece && piece.provider === provider && piece.protocol === protocol ? piece.slots : []
  const slots = pieces.flatMap(slotsIn)
  const ofCalls = new Map(slots.flatMap((slot) => (slot.type === "toolCall" ? [[slot.id, slot]] : [])))
  const ofTexts = new Map(slots.flatMap((slot) => (slot.type === "text" ? [[slot.length, slot]] : [])))
  const lastText = pieces.findLast((piece) => "type" in piece && piece.type === "text")
  const parts = pieces.flatMap((piece): Assistant["parts"] => {
    if ("slots" in piece) return slotsIn(piece).flatMap((slot) => reasoningIn(slot, protocol))
    // A text is known by its length. Gemini may sign an empty one, which no block holds.
    const ofText = piece.type === "text" && (ofTexts.get(piece.text.length) ?? (piece === lastText && ofTexts.get(0)))
    const slot = piece.type === "toolCall" ? ofCalls.get(piece.id) : ofText
    return [slot ? signed(piece, slot, protocol) : piece]
  })
  return { role: "assistant", parts: withReasoningFirst(parts), providerName: provider, modelName: model }
}
