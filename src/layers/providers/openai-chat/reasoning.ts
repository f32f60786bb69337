import type { JsonObject } from "../../../schema/internal/json.js"
import { isPresent, objectsOf, textOf } from "../../../schema/internal/wire.js"
import { REDACTED_THINKING } from "../../../schema/request/signals.js"
import type { Draft } from "../shared/reply/draft.js"
import type { Reply } from "../shared/reply/reply.js"

export interface ReasoningReader {
  readonly read: (delta: JsonObject, whole: boolean) => void
  /** Something else has begun. Later reasoning is a new part. */
  readonly pause: () => void
  readonly finish: () => void
}

const detailsText = (details: ReadonlyArray<JsonObject>): string =>
  details.map(({ text, summary }) => textOf(text) ?? textOf(summary) ?? "").join("")

const contentThinking = (delta: JsonObject): string =>
  objectsOf(delta.content)
    .filter(({ type }) => type === "thinking")
    .map(({ thinking }) => textOf(thinking) ?? detailsText(objectsOf(thinking)))
    .join("")

/** Streamed details come in fragments, and the provider wants each back whole, with its signature. */
const continues = (last: JsonObject, next: JsonObject): boolean =>
  last.type === next.type &&
  last.index === next.index &&
  next.type !== "reasoning.encrypted" &&
  textOf(last.signature) === undefined

const join = (last: JsonObject, next: JsonObject): JsonObject => {
  const field = next.type === "reasoning.summary" ? "summary" : "text"
  const stated = Object.fromEntries(Object.entries(next).filter(([, value]) => isPresent(value) && value !== ""))
  return { ...last, ...stated, [field]: (textOf(last[field]) ?? "") + (textOf(next[field]) ?? "") }
}

/** Vendors put reasoning in one of four places, and some in two at once. */
export const makeReasoningReader = (reply: Reply): ReasoningReader => {
  const details: Array<JsonObject> = []
  let first: Draft | undefined
  let current: Draft | undefined

  const think = (field: string, text: string | undefined): boolean => {
    if (!text) return false
    if (current === undefined) {
      current = reply.open("thinking")
      current.providerData = { field }
      first ??= current
    }
    reply.append(current, text)
    return true
  }

  return {
    read: (delta, whole) => {
      const fragments = objectsOf(delta.reasoning_details)
      for (const fragment of fragments) {
        const last = details.at(-1)
        if (!whole && last !== undefined && continues(last, fragment))
          details[details.length - 1] = join(last, fragment)
        else details.push(fragment)
      }
      if (think("reasoning_content", textOf(delta.reasoning_content)) || think("reasoning", textOf(delta.reasoning)))
        return
      if (fragments.length > 0 && think("reasoning_details", detailsText(fragments))) return
      if (typeof delta.content === "object") think("content", contentThinking(delta))
    },
    pause: () => {
      if (current !== undefined) reply.end(current)
      current = undefined
    },
    finish: () => {
      if (details.length === 0) return
      // Encrypted reasoning may come before or after the text. Putting it last makes a stream equal a plain reply.
      const holder = first ?? Object.assign(reply.open("opaque"), { name: REDACTED_THINKING })
      holder.providerData = { ...holder.providerData, reasoning_details: details }
    }
  }
}
