// Every request repeats the files of the history, so one that the provider can no longer fetch would end the chat.
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import type { Message } from "../../schema/Message.js"
import type { ModelError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import * as Part from "../../schema/Part.js"
import { resultText } from "../../schema/request/toolText.js"
import { markReporting, reportingAttempts } from "../../services/internal/scopedCall.js"
import type { Service } from "../../services/ModelAdapter.js"
import { errorsIn } from "../agent/run/apiErrors.js"
import { type History, withoutStaleThinking } from "../agent/run/state.js"
import type { Reason } from "../agent/RunError.js"
import { lastTurnAt } from "../agent/session/turns.js"

const NOTE = "[A file was here, but it can no longer be read.]"

/** Providers do not agree on how to say so, and do not say which file it is. */
const mayBeFile = (error: Reason): boolean => {
  if (error._tag === "MappingError") return error.reason === "unsupportedMedia"
  if (error._tag !== "ApiError" || error.contextOverflow || error.malformedOutput) return false
  return error.kind === "invalid_request" || error.kind === "permission" || error.kind === "not_found"
}

const urlsOf = ({ parts }: Message): ReadonlyArray<string> =>
  parts
    .flatMap((part) => (part.type === "file" ? part : part.type === "toolResult" ? (part.files ?? []) : []))
    .map(({ url }) => url)

/**
 * The likeliest first: the files of a message that was stopped before any model read it, and then the links by age.
 * A file of the new message is not among them, since the user should hear that it cannot be read.
 */
const suspectsOf = (messages: History): ReadonlyArray<string> => {
  const unread = messages.filter(({ role }, at) => role === "user" && messages[at + 1]?.role === "user")
  const earlier = messages.at(-1)?.role === "user" ? messages.slice(0, -1) : messages
  return [...new Set([...unread.flatMap(urlsOf), ...earlier.flatMap(urlsOf).filter((url) => /^https?:/i.test(url))])]
}

const withoutFiles = (request: ModelRequest, urls: ReadonlySet<string>): ModelRequest => {
  if (urls.size === 0) return request
  const replace = (part: Part.Part): Part.Part => {
    if (part.type === "file") return urls.has(part.url) ? Part.text(NOTE) : part
    if (part.type !== "toolResult" || !part.files?.some(({ url }) => urls.has(url))) return part
    return { ...part, content: `${resultText(part)}\n${NOTE}`, files: part.files.filter(({ url }) => !urls.has(url)) }
  }
  const { messages } = request
  const edited = messages.map((message, at) =>
    message.role === "user" && at === messages.length - 1
      ? message
      : ({ ...message, parts: message.parts.map(replace) } as Message)
  )
  // The reasoning of the current turn was made without those files, and providers need it back.
  const turn = lastTurnAt(messages)
  return { ...request, messages: [...withoutStaleThinking(messages, edited.slice(0, turn)), ...edited.slice(turn)] }
}

/** For one run. A request that is refused is sent again with a note in place of earlier files, which stay stored. */
export const skippingStaleFiles = (inner: Service): Service => {
  const model = reportingAttempts(inner)
  const skipped = new Set<string>()

  /** Twice as many each time, so that a request which is refused for another reason is not sent often. */
  const skipMore = ({ messages }: ModelRequest, error: ModelError): Effect.Effect<void, ModelError> => {
    const suspects = errorsIn(error).some(mayBeFile) ? suspectsOf(messages).filter((url) => !skipped.has(url)) : []
    if (suspects.length === 0) return Effect.fail(error)
    for (const url of suspects.slice(0, Math.max(skipped.size, 1))) skipped.add(url)
    return Effect.logWarning(`A chat's request was refused, and is sent again without ${skipped.size} earlier file(s).`)
  }

  const request: Service["request"] = (given) =>
    Effect.suspend(() => model.request(withoutFiles(given, skipped))).pipe(
      Effect.catchAll((error) => Effect.zipRight(skipMore(given, error), request(given)))
    )

  const stream: Service["stream"] = (given) =>
    Stream.suspend(() => {
      let hasBegun = false
      return model.stream(withoutFiles(given, skipped)).pipe(
        Stream.mapChunks((events) => ((hasBegun ||= events.length > 0), events)),
        Stream.catchAll((error) =>
          hasBegun ? Stream.fail(error) : Stream.unwrap(Effect.as(skipMore(given, error), stream(given)))
        )
      )
    })

  return markReporting({ ...model, request, stream })
}
