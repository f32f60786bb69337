// @effect/ai 0.37 builds a chat's history from the text and the calls of a reply, and drops its metadata. Signatures
// would be lost by the next step, so recent replies are kept here and put back when their text comes again.
import { LRUCache } from "lru-cache"
import { sha256 } from "../../../schema/internal/digest.js"
import type { Assistant, Message } from "../../../schema/Message.js"
import * as ModelResponse from "../../../schema/ModelResponse.js"
import type * as Part from "../../../schema/Part.js"

const MAX_CHARACTERS = 32_000_000

/** Not in the layer, since apps often build that anew for each call of one chat. */
let replies: LRUCache<string, string> | undefined

const textIn = ({ parts }: Message, type: "text" | "thinking"): string =>
  parts.map((part) => (part.type === type ? part.text : "")).join("")

const callsIn = ({ parts }: Message): ReadonlyArray<Part.ToolCall> => parts.filter((part) => part.type === "toolCall")

/** What is left of a reply in the history. */
const outline = (message: Message): string =>
  JSON.stringify([textIn(message, "text"), textIn(message, "thinking"), callsIn(message).map(({ id }) => id)])

/** A digest of the conversation up to and with `message`. */
const extend = (before: string, message: Message): string =>
  sha256(
    before +
      (message.role === "assistant"
        ? outline(message)
        : JSON.stringify([message.role, message.parts.filter(({ type }) => type !== "cachePoint")]))
  )

const RANDOM_ID_LENGTH = 20

/**
 * Some servers number their calls, as in `functions.get_balance:0`. For those that give no id, heddle derives one from
 * the reply's, which may be short or absent.
 */
const isUnique = ({ id, name }: Part.ToolCall, replyId = ""): boolean =>
  (/^call_[\da-f]{24}$/.test(id) ? replyId : id.replace(name, "")).length >= RANDOM_ID_LENGTH

/** The app may have changed a call's arguments, as to redact them, and may have added a cache point. */
const recall = (given: Assistant, stored: string): Assistant => {
  const reply = JSON.parse(stored) as Assistant
  const calls = callsIn(given)
  let next = 0
  const parts = reply.parts.map((part) => {
    const call = part.type === "toolCall" ? calls[next++] : undefined
    return call ? { ...part, name: call.name, arguments: call.arguments } : part
  })
  return { ...reply, parts: [...parts, ...given.parts.filter(({ type }) => type === "cachePoint").slice(-1)] }
}

/** A conversation with its replies made whole again. */
export interface Recalled {
  readonly messages: ReadonlyArray<Message>
  /** Keeps the reply to this conversation, if it has more than its text and its calls. */
  readonly remember: (response: ModelResponse.ModelResponse) => void
}

/** Puts back what the history has lost of the replies that this process received. */
export const recallReplies = (given: ReadonlyArray<Message>): Recalled => {
  const memory = (replies ??= new LRUCache({ maxSize: MAX_CHARACTERS, sizeCalculation: (text) => text.length + 200 }))
  let digest = ""
  const messages = given.map((message) => {
    digest = extend(digest, message)
    if (message.role !== "assistant" || message.providerName !== undefined) return message
    const stored = memory.get(digest) ?? memory.get(sha256(outline(message)))
    return stored === undefined ? message : recall(message, stored)
  })
  const remember = (response: ModelResponse.ModelResponse): void => {
    const message = ModelResponse.toMessage(response)
    const isPlain = response.parts.every((part) => part.type === "text" && !part.providerData && !part.citations)
    if (isPlain) return
    // Two users may get the same words, so a reply is known by the whole conversation that led to it. One with a unique
    // call id needs no more, and so survives a change to the system prompt in the middle of its tool loop.
    const standsAlone = callsIn(message).some((call) => isUnique(call, response.id))
    memory.set(standsAlone ? sha256(outline(message)) : extend(digest, message), JSON.stringify(message))
  }
  return { messages, remember }
}
