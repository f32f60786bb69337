import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { toPlainJson } from "../../../schema/internal/exactJson.js"
import type { Json } from "../../../schema/internal/json.js"
import type { Message, Tool } from "../../../schema/Message.js"
import { writtenArguments } from "../../../schema/request/toolText.js"
import type { Progress } from "../RunError.js"
import type { Result } from "./events.js"
import { answerJson, type OutputError, rereadOutput, type RunView } from "./output.js"
import {
  type AnyToolCall,
  callsOf,
  continuedText,
  interrupted,
  latestReply,
  skipped,
  type State,
  totalsOf,
  transcriptOf,
  withReturns
} from "./state.js"

/** A run resumed after its output was accepted must rebuild that output from the state. */
const outputOf = (run: RunView, call: AnyToolCall | undefined): Effect.Effect<unknown, OutputError> => {
  if (run.output) return Effect.succeed(run.output.value)
  const { value, nothing } = run.state.accepted ?? {}
  return value !== undefined || nothing ? Effect.succeed(value) : rereadOutput(run, call)
}

const answerOf = (
  { plan, state }: RunView,
  call: AnyToolCall | undefined
): { text: string; json: Json | undefined } => {
  if (call?.type === "toolCall" && call.name === plan.schema?.name) {
    return { text: writtenArguments(call), json: call.arguments }
  }
  const text = continuedText(state)
  if (call !== undefined) return { text, json: state.accepted?.value }
  return { text, json: plan.schema && Either.getOrUndefined(Either.map(answerJson(state), toPlainJson)) }
}

export const resultOf = (run: RunView): Effect.Effect<Result<unknown>, OutputError> => {
  const at = run.state.accepted?.call
  const call = at === undefined ? undefined : callsOf(latestReply(run.state))[at]
  return Effect.map(outputOf(run, call), (output) => {
    const { runId, messages, runStep, diagnostics, reply } = run.state
    const { text, json } = answerOf(run, call)
    return {
      output,
      text,
      ...(json !== undefined && { json }),
      messages,
      transcript: transcriptOf(run.state),
      ...totalsOf(run.state),
      runId,
      finishReason: reply?.finishReason ?? "unknown",
      steps: runStep,
      diagnostics
    }
  })
}

const WAITS = "The call waits for a person's approval, and has no result yet."

/** Marks a result as a stand-in, which the run of this id is yet to replace. */
export const waitingIn = <P extends Tool["parts"][number]>(runId: string, part: P): P =>
  part.type === "toolResult"
    ? { ...part, providerData: { heddle: { ...part.providerData?.heddle, waitsIn: runId } } }
    : part

/** The id of the run whose stand-ins this message holds. */
export const waitsIn = ({ parts }: Message): Json | undefined =>
  parts.flatMap((part) => (part.type === "toolResult" ? (part.providerData?.heddle?.waitsIn ?? []) : []))[0]

/** `started` and `waiting` hold the indexes of the latest reply's calls that began to run, and that are held back. */
export const progressOf = (
  state: State,
  started?: ReadonlySet<number>,
  waiting: ReadonlyArray<number> = []
): Progress => {
  const calls = callsOf(latestReply(state))
  const standIn = (call: AnyToolCall, at: number) =>
    waiting.includes(at) ? waitingIn(state.runId, skipped(call, WAITS)) : started?.has(at) ? interrupted(call) : null
  const returns = state.returns.map((result, at) => result ?? standIn(calls[at]!, at))
  const messages = withReturns({ ...state, returns }, "The run ended before this call had a result.")
  return { runId: state.runId, ...totalsOf(state), messages, transcript: transcriptOf({ ...state, messages }) }
}

/**
 * Copies the error, since other runs may share it. The copy keeps its class and tag, so the usual handlers catch it.
 * Progress from a nested run is replaced.
 */
export const withProgress = <E extends Error>(
  error: E,
  { messages, transcript, ...totals }: Progress
): E & Progress => {
  // The stack is set last: that reads the copy's message, which may be made from its other fields.
  const { runId, usage, cost, unpricedRequests, stack, ...own } = Object.getOwnPropertyDescriptors(error)
  const copy = Object.setPrototypeOf(new Error(), Object.getPrototypeOf(error) as object) as E
  Object.defineProperties(copy, {
    ...own,
    stack: { value: error.stack, writable: true, configurable: true },
    messages: { value: messages, configurable: true },
    transcript: { value: transcript, configurable: true }
  })
  return Object.assign(copy, totals) as E & Progress
}
