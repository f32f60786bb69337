// Runs what a request asks for, and decides what is left of that when the browser goes away.
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { isDeepStrictEqual } from "node:util"
import * as Message from "../../schema/Message.js"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import type { AgentCheckpoint } from "../agent/run/checkpoint.js"
import { latestReply, visibleText } from "../agent/run/state.js"
import type { RunOptions } from "../agent/Session.js"
import { reportFailure } from "./failure.js"
import { type AnySession, planFor } from "./plan.js"
import type { Update } from "./protocol.js"
import type { ChatRequest, Resume } from "./request.js"
import { updatesOf } from "./updates.js"

/** How long approved calls may go on without a browser. The chat takes no other request meanwhile. */
const APPROVED_CALLS_LIMIT = "5 minutes"

export interface Browser {
  /** It waits while the browser is behind. */
  readonly send: (updates: ReadonlyArray<Update>) => Effect.Effect<void>
  readonly isGone: () => boolean
  readonly whenGone: Effect.Effect<void>
}

export type RunSettings = Pick<RunOptions, "metadata" | "limits" | "settings">

/**
 * A session drops what an interrupted run said after its last tool results, and its prompt too if it ran no tool. The
 * user has read both, and may well refer to them.
 */
const keepShown = <R>(
  session: AnySession<R>,
  input: Message.User | Resume,
  text: string
): Effect.Effect<void, unknown> =>
  Effect.gen(function* () {
    const history = yield* session.history
    const reply = text.trim() === "" ? [] : [Message.assistant(text)]
    if ("checkpoint" in input) {
      // If nothing came of the decisions, the run waits again and its turn must stay as it is.
      if ((yield* session.suspended).some(({ runId }) => runId === input.checkpoint.runId)) return
    } else if (!(yield* session.transcript).some(({ parts }) => isDeepStrictEqual(parts, input.parts))) {
      return yield* session.setHistory([...history, input, ...reply])
    }
    // The text is there already if its step has gone on to call tools.
    const isKept = history.at(-1)?.role !== "tool" || visibleText(latestReply({ messages: history })) === text
    if (!isKept && reply.length > 0) yield* session.setHistory([...history, ...reply])
  })

/** Runs `work` on the first `length` messages. If it stores no turn in place of the others, they come back. */
const rewound = <A, R, R2>(
  session: AnySession<R>,
  length: number,
  work: Effect.Effect<A, unknown, R2>
): Effect.Effect<A, unknown, R2> =>
  Effect.gen(function* () {
    const before = yield* session.history
    yield* session.setHistory(before.slice(0, length))
    const result = yield* work
    if (isDeepStrictEqual(yield* session.history, before.slice(0, length))) yield* session.setHistory(before)
    return result
  })

/** Gives the run's last update, which it does not send, or nothing if the browser left before that. */
const runOne = <R>(
  session: AnySession<R>,
  input: Message.User | Resume,
  options: RunSettings,
  browser: Browser
): Effect.Effect<Update | undefined, unknown, R | ModelAdapter> =>
  Effect.gen(function* () {
    const resume = "checkpoint" in input ? input : undefined
    // Whoever approved a call expects it to be made, and not to be cut off halfway by a closed tab.
    const mayStop = yield* Effect.makeLatch(resume === undefined)
    const onCheckpoint = ({ node }: AgentCheckpoint): Effect.Effect<void> =>
      node === "prepareModelRequest"
        ? Effect.zipRight(mayStop.open, browser.isGone() ? Effect.never : Effect.void)
        : Effect.void
    const events =
      "checkpoint" in input
        ? session.stream(input.checkpoint, { ...options, decisions: input.decisions, onCheckpoint })
        : session.stream(input, options)

    let last: Update | undefined
    /** The text of the latest step, once the model has begun to reply. */
    let shown: string | undefined
    const send = (chunk: Chunk.Chunk<Update>): Effect.Effect<void> => {
      const updates = Chunk.toReadonlyArray(chunk)
      for (const update of updates) {
        if (update.parent !== undefined) continue
        if (update.type === "stepStart") shown = ""
        else if (update.type === "textDelta" && update.kind === "text") shown += update.text
        else if (update.type === "finish" || update.type === "error") last = update
      }
      return browser.send(last ? updates.filter((update) => update !== last) : updates)
    }

    const stop = Effect.zipRight(browser.whenGone, Effect.timeoutOption(mayStop.await, APPROVED_CALLS_LIMIT))
    yield* Effect.raceFirst(Stream.runForEachChunk(updatesOf(events, resume), send), stop)
    if (last === undefined && shown !== undefined) yield* keepShown(session, input, shown)
    return last
  })

/** Sends the updates for a request. The caller must let one request of a chat through at a time. */
export const respond = <R>(
  session: AnySession<R>,
  request: ChatRequest,
  options: RunSettings,
  browser: Browser
): Effect.Effect<void, never, R | ModelAdapter> =>
  Effect.gen(function* () {
    const { resumes, prompt, rewindTo } = yield* planFor(request, session)
    let last: Update | undefined
    for (const input of [...resumes, ...(prompt ? [prompt] : [])]) {
      if (input === prompt && browser.isGone()) return
      const run = runOne(session, input, options, browser)
      last = yield* rewindTo === undefined ? run : rewound(session, rewindTo, run)
      if (last?.type !== "finish") break
    }
    if (last) yield* browser.send([last])
  }).pipe(
    Effect.catchAllCause((cause) =>
      Effect.flatMap(reportFailure(cause), (failure) => browser.send([{ type: "error", ...failure }]))
    )
  )
