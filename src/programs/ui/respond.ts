// Runs what a request asks for, and decides what is left of that when the browser goes away.
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { isDeepStrictEqual } from "node:util"
import * as Message from "../../schema/Message.js"
import { ModelAdapter } from "../../services/ModelAdapter.js"
import type { AgentCheckpoint } from "../agent/run/checkpoint.js"
import { type History, latestReply, visibleText } from "../agent/run/state.js"
import type { RunOptions } from "../agent/Session.js"
import type { Browser } from "./browser.js"
import { reportFailure } from "./failure.js"
import { type AnySession, planFor } from "./plan.js"
import type { Update } from "./protocol.js"
import type { ChatRequest, Resume } from "./request.js"
import { skippingStaleFiles } from "./staleFiles.js"
import { updatesOf } from "./updates.js"

/** How long approved calls may go on without a browser. The chat takes no other request meanwhile. */
const APPROVED_CALLS_LIMIT = "5 minutes"

export type RunSettings = Pick<RunOptions, "metadata" | "limits" | "settings">

/** A prompt, and for a regeneration or an edit the number of messages that come before it. */
interface Prompt {
  readonly message: Message.User
  readonly rewindTo: number | undefined
}

/**
 * A session drops what an interrupted run said after its last tool results, and its prompt too if it ran no tool. The
 * user has read both, and may well refer to them. `before` is the history that the run started from.
 */
const keepShown = <R>(
  session: AnySession<R>,
  input: Prompt | Resume,
  before: History,
  text: string
): Effect.Effect<void, unknown> =>
  Effect.gen(function* () {
    const history = yield* session.history
    const reply = text.trim() === "" ? [] : [Message.assistant(text)]
    if ("checkpoint" in input) {
      // If nothing came of the decisions, the run waits again and its turn must stay as it is.
      if ((yield* session.suspended).some(({ runId }) => runId === input.checkpoint.runId)) return
    } else if (isDeepStrictEqual(history, before)) {
      return yield* session.setHistory([...history.slice(0, input.rewindTo), input.message, ...reply])
    }
    // The text is there already if its step has gone on to call tools.
    const isKept = history.at(-1)?.role !== "tool" || visibleText(latestReply({ messages: history })) === text
    if (!isKept && reply.length > 0) yield* session.setHistory([...history, ...reply])
  })

/** Gives the run's last update, which it does not send, or nothing if the browser left before that. */
const runOne = <R>(
  session: AnySession<R>,
  input: Prompt | Resume,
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
        : session.stream(input.message, { ...options, rewindTo: input.rewindTo })

    let last: Update | undefined
    /** The text of the latest step. */
    let shown = ""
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

    const before = yield* session.history
    const stop = Effect.zipRight(browser.whenGone, Effect.timeoutOption(mayStop.await, APPROVED_CALLS_LIMIT))
    if (resume || !browser.isGone())
      yield* Effect.raceFirst(Stream.runForEachChunk(updatesOf(events, resume), send), stop)
    if (last === undefined) yield* keepShown(session, input, before, shown)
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
    for (const input of [...resumes, ...(prompt ? [{ message: prompt, rewindTo }] : [])]) {
      last = yield* runOne(session, input, options, browser)
      if (last?.type === "error") break
    }
    if (last) yield* browser.send([last])
  }).pipe(
    Effect.updateService(ModelAdapter, skippingStaleFiles),
    Effect.catchAllCause((cause) =>
      Effect.flatMap(reportFailure(cause), (failure) => browser.send([{ type: "error", ...failure }]))
    )
  )
