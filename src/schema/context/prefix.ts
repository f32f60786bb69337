import { digestJson, sha256 } from "../internal/digest.js"
import type { Message } from "../Message.js"
import { blocksOf, contentOf } from "./content.js"

/** A message as the provider sees it: assistant messages in a row are merged into one. */
export interface Turn {
  /** Where its messages lie in the conversation. `end` is exclusive. */
  readonly start: number
  readonly end: number
  /** At index n, the fingerprint of the conversation up to the end of this turn's first n blocks. */
  readonly prefixes: ReadonlyArray<string>
}

const EMPTY = sha256("")

/** Messages are immutable, so one that follows the same prefix as last time needs no hashing. */
const lastChains = new WeakMap<Message, { readonly before: string; readonly after: ReadonlyArray<string> }>()

// Each fingerprint is made from the one before it, so that one pass gives those of all prefixes.
const chain = (before: string, message: Message): ReadonlyArray<string> => {
  const last = lastChains.get(message)
  if (last?.before === before) return last.after
  let prefix = before
  const after = blocksOf(message).map((block) => (prefix = digestJson([prefix, message.role, contentOf(block)])))
  lastChains.set(message, { before, after })
  return after
}

export const turnsOf = (conversation: ReadonlyArray<Message>): ReadonlyArray<Turn> => {
  const turns: Array<Turn> = []
  let start = 0
  let prefixes = [EMPTY]
  conversation.forEach((message, at) => {
    for (const prefix of chain(prefixes.at(-1)!, message)) prefixes.push(prefix)
    if (message.role === "assistant" && conversation[at + 1]?.role === "assistant") return
    turns.push({ start, end: at + 1, prefixes })
    start = at + 1
    prefixes = prefixes.slice(-1)
  })
  return turns
}
