import { estimateMessage, sumBy } from "../../../schema/context/estimate.js"
import type { Message, User } from "../../../schema/Message.js"
import type { Text } from "../../../schema/Part.js"
import type { History } from "../run/state.js"

/** A stored format. The mark is data that no provider is sent, so no text that a user types can pass for it. */
export const summaryPart = (text: string): Text => ({ type: "text", text, providerData: { heddle: { summary: true } } })

/** Whether the message stands for steps that a compaction removed. */
export const isSummary = (message: Message): message is User =>
  message.role === "user" && message.parts[0]?.providerData?.heddle?.summary === true

export const isPrompt = (message: Message): boolean =>
  message.role === "user" && message.parts[0]?.type !== "retryPrompt" && !isSummary(message)

/** Messages that stay or go together. A `reply` includes its tool results, or the prompt to try it again. */
export interface Step {
  readonly kind: "system" | "prompt" | "summary" | "reply"
  readonly messages: History
}

const kindOf = (message: Message): Step["kind"] => {
  if (message.role === "system") return "system"
  return isSummary(message) ? "summary" : isPrompt(message) ? "prompt" : "reply"
}

export const stepsOf = (history: History): ReadonlyArray<Step> => {
  const steps: Array<{ kind: Step["kind"]; messages: Array<Message> }> = []
  history.forEach((message, at) => {
    const [kind, last] = [kindOf(message), steps.at(-1)]
    // Replies in a row are one reply that the provider paused.
    const continues = kind === "reply" && (message.role !== "assistant" || history[at - 1]?.role === "assistant")
    if (last && continues) last.messages.push(message)
    else steps.push({ kind, messages: [message] })
  })
  return steps
}

export const messagesOf = (steps: ReadonlyArray<Step>): History => steps.flatMap(({ messages }) => messages)

export const tokensOf = (steps: ReadonlyArray<Step>): number => sumBy(messagesOf(steps), estimateMessage)
