// What a request means for the stored conversation.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { isDeepStrictEqual } from "node:util"
import type { User } from "../../schema/Message.js"
import { callsOf, type History } from "../agent/run/state.js"
import type { Session } from "../agent/Session.js"
import { messageIdOf } from "./ids.js"
import { type ChatRequest, type ChatRequestError, refuse, type Resume, resumes } from "./request.js"
import { isPrompt, promptId } from "./turns.js"

export type AnySession<R> = Session<unknown, R, unknown>

export interface Plan {
  readonly resumes: ReadonlyArray<Resume>
  /** It runs after those. */
  readonly prompt: User | undefined
  /** For a regeneration or an edit: how many messages of the history are kept. */
  readonly rewindTo?: number | undefined
}

const rewindFor = (
  prompt: User,
  { replaces, shownIds = [] }: ChatRequest,
  history: History
): Either.Either<number | undefined, ChatRequestError> => {
  const ids = history.map((message, at) => (isPrompt(message) ? promptId(message, at) : undefined))
  const at = ids.lastIndexOf(messageIdOf(prompt))
  if (at < 0) {
    const [shown, stored] = [new Set(shownIds), ids.filter((id) => id !== undefined)]
    return stored.some((id) => shown.has(id)) && !shown.has(stored.at(-1)!)
      ? refuse(409, "The conversation has later messages than this page shows. Please reload it.")
      : Either.right(undefined)
  }
  if (!replaces) {
    return isDeepStrictEqual(history[at]!.parts, prompt.parts)
      ? refuse(409, "This message has been received already. Please reload the conversation.")
      : Either.right(undefined)
  }
  // The model would forget what those calls did, and might make them again.
  return history.slice(at).some(({ parts }) => callsOf(parts).length > 0)
    ? refuse(409, "Tools have been called since this message, so it cannot be sent again. Please send a new message.")
    : Either.right(at)
}

export const planFor = <R>(request: ChatRequest, session: AnySession<R>): Effect.Effect<Plan, ChatRequestError> =>
  Effect.gen(function* () {
    const { prompt, answers } = request
    const decided = answers.size > 0 ? resumes(request, yield* session.suspended) : []
    if (prompt !== undefined) {
      const rewindTo = yield* rewindFor(prompt, request, yield* session.history)
      if (rewindTo === undefined || decided.length === 0) return { resumes: decided, prompt, rewindTo }
      return yield* refuse(409, "Answer the approvals first, and then send the message again.")
    }
    return decided.length > 0
      ? { resumes: decided, prompt }
      : yield* refuse(409, "No call waits for this approval. It may have been answered already.")
  })
