import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { isUtf8 } from "node:buffer"
import { readDataUrl, roughBytes } from "../../schema/internal/dataUrl.js"
import { decodeInput } from "../../schema/internal/decodeInput.js"
import * as Message from "../../schema/Message.js"
import * as Part from "../../schema/Part.js"
import type { AgentCheckpoint } from "../agent/run/checkpoint.js"
import type { Decision, Decisions } from "../agent/run/decisions.js"
import { openCalls, replyIdOf } from "./ids.js"

/** A browser's request is refused. The message is safe to show. */
export class ChatRequestError extends Schema.TaggedError<ChatRequestError>()("ChatRequestError", {
  status: Schema.Literal(400, 405, 409, 413, 415),
  message: Schema.String
}) {}

export const refuse = (status: ChatRequestError["status"], message: string): Either.Either<never, ChatRequestError> =>
  Either.left(new ChatRequestError({ status, message }))

/** All that is taken from a browser's request. It has a prompt, answers or both. */
export interface ChatRequest {
  /** The browser chooses it, so it names a chat only together with the user. */
  readonly chatId: string
  /** Tells this request from others for the same message: AG-UI's `runId`, or the reply that the AI SDK regenerates. */
  readonly runId?: string | undefined
  /** The last message, if it is the user's. */
  readonly prompt: Message.User | undefined
  /** Whether the prompt is to replace the stored message of the same id, as in a regeneration or an edit. */
  readonly replaces: boolean
  /** The user's messages as the browser shows them, up to and including the prompt. */
  readonly shown: ReadonlyArray<{ readonly id: string; readonly text: string }>
  /** By approval id. They may name calls that do not wait. */
  readonly answers: ReadonlyMap<string, Decision>
}

export const Id = Schema.String.pipe(
  Schema.length({ min: 1, max: 256 }, { description: "a string of 1 to 256 characters" })
)

/** A browser gives an empty one for an extension that it does not know. */
export const MediaType = Schema.optional(
  Schema.String.pipe(
    Schema.pattern(/^([\w.+-]{1,100}\/[\w.+*-]{1,100}(;[ -~]{0,200})?)?$/, {
      description: "a media type, such as image/png"
    })
  )
)

/** With another scheme, such as `file:`, `s3:` or `gs:`, a provider would read with the server's own rights. */
export const FileUrl = Schema.String.pipe(
  Schema.filter((url) => readDataUrl(url) !== undefined || (url.startsWith("https://") && URL.canParse(url)), {
    description: "an https: or data: URL"
  })
)

export const Answer = Schema.Struct({ approved: Schema.Boolean, reason: Schema.optional(Schema.NullOr(Schema.String)) })

export const toDecision = ({ approved, reason }: typeof Answer.Type): Decision => ({
  approved,
  ...(reason && { reason })
})

/** `path` names the value in an error, which never quotes it. */
export const reader = <A, I>(
  schema: Schema.Schema<A, I>
): ((value: unknown, path: string) => Either.Either<A, ChatRequestError>) => {
  const decode = decodeInput(schema, "ignore")
  return (value, path) => Either.orElse(decode(value, path), ({ message }) => refuse(400, message))
}

const UNKNOWN_TYPE = "application/octet-stream"

/** Most files of a type that browsers do not know are text, such as logs and source code. */
const guessMediaType = (url: string): string => {
  const data = readDataUrl(url)
  if (data === undefined) return UNKNOWN_TYPE
  const [declared = UNKNOWN_TYPE] = /^[\w.+-]+\/[\w.+-]+/.exec(data.mediaType) ?? []
  if (declared !== UNKNOWN_TYPE) return declared
  const bytes = roughBytes(data)
  return isUtf8(bytes) && !bytes.includes(0) ? "text/plain" : UNKNOWN_TYPE
}

export const toFile = (url: string, mediaType: string | undefined): Part.File =>
  Part.file(url, mediaType && mediaType !== UNKNOWN_TYPE ? mediaType : guessMediaType(url))

const isText = Schema.is(Schema.Struct({ type: Schema.Literal("text"), text: Schema.String }))

/** The earlier messages are only compared with the stored ones, so one that is malformed is no error. */
export const shownIn = (
  messages: ReadonlyArray<{ readonly id?: unknown; readonly role: string; readonly content?: unknown }>
): ChatRequest["shown"] =>
  messages.flatMap(({ id, role, content }) => {
    if (role !== "user" || typeof id !== "string") return []
    const texts = Array.isArray(content) ? content.filter((part) => isText(part)).map(({ text }) => text) : []
    return { id, text: typeof content === "string" ? content : texts.join("") }
  })

export const toPrompt = (
  parts: ReadonlyArray<Part.Text | Part.File>
): Either.Either<Message.User, ChatRequestError> => {
  const content = parts.filter((part) => part.type === "file" || part.text.trim() !== "")
  return content.length === 0
    ? refuse(400, "The message has no text and no file.")
    : Either.right(Message.user(...content))
}

export const nothingToDo = (): Either.Either<never, ChatRequestError> =>
  refuse(400, "The request must end with a message from the user, or answer a request for approval.")

/** A suspended run, and a browser's decisions on its calls. */
export interface Resume {
  readonly checkpoint: AgentCheckpoint
  readonly decisions: Decisions
  /** The browser's name for the reply that goes on. */
  readonly replyId: string
}

/** Those of the suspended runs whose calls the request decides on. An answer to any other call is ignored. */
export const resumes = ({ answers }: ChatRequest, suspended: ReadonlyArray<AgentCheckpoint>): ReadonlyArray<Resume> => {
  const byDigest = new Map([...answers.keys()].map((id) => [id.slice(id.indexOf(".")), id]))
  return suspended.flatMap((checkpoint) => {
    const decided = openCalls(checkpoint, "").flatMap(({ approval }) => {
      const id = approval && byDigest.get(approval.id)
      const replyId = id && replyIdOf(id)
      return replyId ? { replyId, entry: [approval.pendingId, answers.get(id)!] as const } : []
    })
    const decisions = Object.fromEntries(decided.map(({ entry }) => entry))
    return decided[0] ? { checkpoint, decisions, replyId: decided[0].replyId } : []
  })
}
