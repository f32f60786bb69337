// What a request means for the stored conversation.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { randomUUID } from "node:crypto"
import { isDeepStrictEqual } from "node:util"
import { digestJson } from "../../schema/internal/digest.js"
import type { Message, User } from "../../schema/Message.js"
import type { ExtensionError, SetupError } from "../../schema/ModelError.js"
import { isPrompt } from "../agent/compact/steps.js"
import { callsOf, type History, visibleText } from "../agent/run/state.js"
import type { Session } from "../agent/Session.js"
import { type ChatRequest, type ChatRequestError, refuse, type Resume, resumes } from "./request.js"
import { hasLoadedLastTurn, hasSentLastTurn, promptId, stampOf, withoutPageSuffix, withStamp } from "./stamp.js"

export type AnySession<R> = Session<unknown, R, unknown>

export interface Plan {
  readonly resumes: ReadonlyArray<Resume>
  /** It runs after those. */
  readonly prompt: User | undefined
  /** For a regeneration or an edit: how many messages of the history are kept. */
  readonly rewindTo?: number | undefined
}

type Refusal = Either.Either<never, ChatRequestError>

const stalePage = (): Refusal => refuse(409, "This page does not show the conversation as it is now. Please reload it.")

const repeated = (): Refusal => refuse(409, "This message has been received already. Please reload the conversation.")

const cannotRepeat = (why: string): Refusal =>
  refuse(409, `${why} since this message, so it cannot be sent again. Please send a new message.`)

const requestsOf = (messages: History): ReadonlyArray<string> =>
  messages.flatMap((message) => stampOf(message)?.requests ?? [])

const contentOf = ({ parts }: Message): ReadonlyArray<object> => parts.map(({ providerData: _, ...part }) => part)

const withoutSpace = (text: string): string => text.replace(/\s/g, "")

/** Whether the page shows some of the conversation, but not the last message as it is stored. */
const hasDiverged = ({ shown }: ChatRequest, page: string, transcript: History): boolean => {
  const texts = new Map(shown.map(({ id, text }) => [withoutPageSuffix(id), text]))
  const stored = transcript.flatMap((message, at) => (isPrompt(message) ? { message, id: promptId(message, at) } : []))
  const last = stored.at(-1)
  const text = last && texts.get(last.id)
  if (last && text !== undefined) return withoutSpace(text) !== withoutSpace(visibleText(last.message.parts))
  return stored.some(({ id }) => texts.has(id)) || hasSentLastTurn(page, transcript)
}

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

/** The prompt as it is to be stored, and the index of the message that it replaces, if there is one. */
const place = (
  prompt: User,
  request: ChatRequest,
  transcript: History
): Either.Either<{ readonly prompt: User; readonly at?: number }, ChatRequestError> => {
  const { shown, runId, replaces } = request
  const [page, id] = [shown[0]!.id, withoutPageSuffix(shown.at(-1)!.id)]
  const key = digestJson([page, id, runId ?? randomUUID()]).slice(0, 16)
  const stamped = (replaced: History): User =>
    withStamp(prompt, { id, page, requests: [...new Set([...requestsOf(replaced), key])] })

  const at = transcript.findLastIndex((message, at) => isPrompt(message) && promptId(message, at) === id)
  const isUnchanged = at >= 0 && isDeepStrictEqual(contentOf(transcript[at]!), contentOf(prompt))
  // A connection that broke before the reply began has left only the message, and a retry is to get its reply.
  if (isUnchanged && at === transcript.length - 1) return Either.right({ prompt: stamped(transcript.slice(at)), at })
  if (requestsOf(transcript).includes(key) || (isUnchanged && !replaces)) return repeated()
  if (at < 0) return hasDiverged(request, page, transcript) ? stalePage() : Either.right({ prompt: stamped([]) })
  if (!replaces) return Either.right({ prompt: stamped([]) })
  // With no id to tell by, this may be an old request that has come again.
  if (isUnchanged && runId === undefined && transcript.findLastIndex(isPrompt) > at) return repeated()
  return hasSentLastTurn(page, transcript) || hasLoadedLastTurn(page, transcript)
    ? Either.right({ prompt: stamped(transcript.slice(at)), at })
    : stalePage()
}

export const planFor = <R>(
  request: ChatRequest,
  session: AnySession<R>
): Effect.Effect<Plan, ChatRequestError | SetupError | ExtensionError> =>
  Effect.gen(function* () {
    const resumed = request.answers.size > 0 ? resumes(request, yield* session.suspended) : []
    if (request.prompt === undefined) {
      return resumed.length > 0
        ? { resumes: resumed, prompt: undefined }
        : yield* refuse(409, "No call waits for this approval. It may have been answered already.")
    }
    const transcript = yield* session.transcript
    const { prompt, at } = yield* place(request.prompt, request, transcript)
    if (at === undefined) return { resumes: resumed, prompt }
    if (resumed.length > 0) return yield* refuse(409, "Answer the approvals first, and then send the message again.")
    return { resumes: [], prompt, rewindTo: yield* rewindPoint(transcript, at, yield* session.history) }
  })
