// What a request means for the stored conversation.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { isDeepStrictEqual } from "node:util"
import type { User } from "../../schema/Message.js"
import type { ExtensionError, SetupError } from "../../schema/ModelError.js"
import { isPrompt } from "../agent/compact/steps.js"
import { callsOf, type History } from "../agent/run/state.js"
import type { Session } from "../agent/Session.js"
import { messageIdOf } from "./ids.js"
import { type ChatRequest, type ChatRequestError, refuse, type Resume, resumes } from "./request.js"
import { promptId } from "./turns.js"

export type AnySession<R> = Session<unknown, R, unknown>

export interface Plan {
  readonly resumes: ReadonlyArray<Resume>
  /** It runs after those. */
  readonly prompt: User | undefined
  /** For a regeneration or an edit: how many messages of the history are kept. */
  readonly rewindTo?: number | undefined
}

/** The index of the stored message that the prompt replaces, if there is one. */
const replacedAt = (
  prompt: User,
  { replaces, shownIds = [] }: ChatRequest,
  transcript: History
): Either.Either<number | undefined, ChatRequestError> => {
  const ids = transcript.map((message, at) => (isPrompt(message) ? promptId(message, at) : undefined))
  const at = ids.lastIndexOf(messageIdOf(prompt))
  if (at < 0) {
    const [shown, stored] = [new Set(shownIds), ids.filter((id) => id !== undefined)]
    return stored.some((id) => shown.has(id)) && !shown.has(stored.at(-1)!)
      ? refuse(409, "The conversation has later messages than this page shows. Please reload it.")
      : Either.right(undefined)
  }
  if (replaces) return Either.right(at)
  return isDeepStrictEqual(transcript[at]!.parts, prompt.parts)
    ? refuse(409, "This message has been received already. Please reload the conversation.")
    : Either.right(undefined)
}

const cannotRepeat = (why: string): Either.Either<never, ChatRequestError> =>
  refuse(409, `${why} since this message, so it cannot be sent again. Please send a new message.`)

/** How much of the history comes before the transcript's message at this index. */
const rewindPoint = (transcript: History, at: number, history: History): Either.Either<number, ChatRequestError> => {
  const dropped = transcript.slice(at).map(({ parts }) => parts)
  // The model would forget what those calls did, and might make them again.
  if (dropped.some((parts) => callsOf(parts).length > 0)) return cannotRepeat("Tools have been called")
  const length = history.length - dropped.length
  // An empty history would clear the transcript too.
  const isIntact =
    length >= Math.min(at, 1) &&
    isDeepStrictEqual(
      history.slice(length).map(({ parts }) => parts),
      dropped
    )
  return isIntact ? Either.right(length) : cannotRepeat("The conversation has been shortened")
}

export const planFor = <R>(
  request: ChatRequest,
  session: AnySession<R>
): Effect.Effect<Plan, ChatRequestError | SetupError | ExtensionError> =>
  Effect.gen(function* () {
    const { prompt, answers } = request
    const plan = { resumes: answers.size > 0 ? resumes(request, yield* session.suspended) : [], prompt }
    if (prompt === undefined) {
      return plan.resumes.length > 0
        ? plan
        : yield* refuse(409, "No call waits for this approval. It may have been answered already.")
    }
    const transcript = yield* session.transcript
    const at = yield* replacedAt(prompt, request, transcript)
    if (at === undefined) return plan
    if (plan.resumes.length > 0)
      return yield* refuse(409, "Answer the approvals first, and then send the message again.")
    return { ...plan, rewindTo: yield* rewindPoint(transcript, at, yield* session.history) }
  })
