import type { ModelResponse } from "../ModelResponse.js"
import type { PartStart, StreamEvent } from "../StreamEvent.js"

type Signal = { readonly type: "text"; readonly index: number; readonly text: string } | { readonly type: "thinking" }

interface SignalReader {
  readonly read: (events: Iterable<StreamEvent>) => ReadonlyArray<Signal>
  readonly response: () => ModelResponse | undefined
}

/** The `kind` of an opaque part that holds encrypted reasoning. */
export const REDACTED_THINKING = "redactedThinking"

export const startsReasoning = ({ partKind, opaqueKind }: PartStart): boolean =>
  partKind === "thinking" || opaqueKind === REDACTED_THINKING

const showsThinking = (event: StreamEvent): boolean =>
  event.type === "partStart" ? startsReasoning(event) : event.type === "partDelta" && event.delta.type === "thinking"

/** Reduces the events of one stream to those that reveal neither reasoning nor tool arguments. */
export const makeSignalReader = (): SignalReader => {
  let thinkingSignalled = false
  let textSignalled = false
  let response: ModelResponse | undefined

  const read = (events: Iterable<StreamEvent>): ReadonlyArray<Signal> => {
    const signals: Array<Signal> = []
    const signalText = (index: number, text: string): void => {
      if (text === "") return
      textSignalled = true
      signals.push({ type: "text", index, text })
    }
    for (const event of events) {
      if (event.type === "partDelta" && event.delta.type === "text") {
        signalText(event.index, event.delta.text)
      } else if (event.type === "finalResult") {
        response = event.response
        if (!textSignalled)
          response.parts.forEach((part, index) => part.type === "text" && signalText(index, part.text))
      } else if (!thinkingSignalled && showsThinking(event)) {
        thinkingSignalled = true
        signals.push({ type: "thinking" })
      }
    }
    return signals
  }

  return { read, response: () => response }
}
