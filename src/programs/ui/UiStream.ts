import type { HttpServerRequest } from "@effect/platform/HttpServerRequest"
import type { HttpServerResponse } from "@effect/platform/HttpServerResponse"
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import type { Scope } from "effect/Scope"
import type * as Stream from "effect/Stream"
import { randomUUID } from "node:crypto"
import type { ModelAdapter } from "../../services/ModelAdapter.js"
import type { Agent, Event } from "../agent/Agent.js"
import { agUiEncoder, type AgUiEvent } from "./agUi.js"
import { type AiSdkChunk, aiSdkEncoder } from "./aiSdk.js"
import type { ServeOptions } from "./http.js"
import type { Resume } from "./request.js"
import { encodeRun } from "./updates.js"

export { readAgUi } from "./agUi.js"
export { readAiSdk } from "./aiSdk.js"
export { sessionId } from "./ids.js"
export { type ChatRequest, ChatRequestError, resumes } from "./request.js"
export type { AgUiEvent, AiSdkChunk, Resume, ServeOptions }

/** How a run is turned into a front end's stream. */
export interface Options {
  /** For a run that is resumed, so that its results reach the calls that the browser already shows. */
  readonly resume?: Resume | undefined
}

/** AG-UI's events also repeat the ids of its request. They are random by default. */
export interface AgUiOptions extends Options {
  readonly threadId?: string | undefined
  readonly runId?: string | undefined
}

/** A run as the AI SDK's UI message chunks. A failure is logged, and ends the stream with an error that is safe to show. */
export const aiSdk =
  ({ resume }: Options = {}) =>
  <E, R>(events: Stream.Stream<Event<unknown>, E, R>): Stream.Stream<AiSdkChunk, never, R> =>
    encodeRun(events, aiSdkEncoder, resume)

/** A run as AG-UI's events. A failure is logged, and ends the stream with an error that is safe to show. */
export const agUi =
  ({ resume, threadId, runId }: AgUiOptions = {}) =>
  <E, R>(events: Stream.Stream<Event<unknown>, E, R>): Stream.Stream<AgUiEvent, never, R> =>
    encodeRun(events, () => agUiEncoder({ threadId: threadId ?? randomUUID(), runId: runId ?? randomUUID() }), resume)

/**
 * Answers the current request from the user's stored sessions. A `POST` runs the agent and streams its reply, and a
 * `GET` with `?id=` gives that conversation and its waiting approvals.
 */
export const serve = <R>(
  agent: Agent<unknown, R>,
  options: ServeOptions
): Effect.Effect<HttpServerResponse, never, HttpServerRequest | Scope | KeyValueStore | ModelAdapter | R> =>
  Effect.flatMap(
    // The platform's server modules are slow to load, and most programs have no use for them.
    Effect.promise(() => import("./http.js")),
    ({ handle }) => handle(agent, options)
  )
