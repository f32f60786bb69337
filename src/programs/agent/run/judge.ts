import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import { isDeepStrictEqual } from "node:util"
import { isJson, type Json } from "../../../schema/internal/json.js"
import * as Message from "../../../schema/Message.js"
import * as Part from "../../../schema/Part.js"
import { writtenArguments } from "../../../schema/request/toolText.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { OutputRetryLimitExceeded, type Reason } from "../RunError.js"
import { type AnyToolCall, callsOf, latestReply, pendingCalls, skipped, visibleText, withReturns } from "./history.js"
import type { Plan } from "./plan.js"
import type { Run } from "./run.js"
import type { State } from "./state.js"
import { tryOutput } from "./verdict.js"

const isOutputCall = ({ functions, schema }: Plan, { name }: AnyToolCall): boolean =>
  functions.has(name) || name === schema?.name

/** A reply with nothing but ordinary calls is not meant as the answer, whatever text comes with them. */
export const offersOutput = ({ plan, state }: Run): boolean =>
  state.returns.length === 0 || pendingCalls(state).some(({ call }) => isOutputCall(plan, call))

export const callsOutputFunction = ({ plan, state }: Run): boolean =>
  pendingCalls(state).some(({ call }) => plan.functions.has(call.name))

const survivesJson = (value: unknown): value is Json =>
  isJson(value) && isDeepStrictEqual(JSON.parse(JSON.stringify(value)), value)

const acceptCall = (run: Run, winner: number, value: unknown, feedback: ReadonlyMap<number, string>): void => {
  const calls = callsOf(latestReply(run.state))
  const runsTheRest = (run.plan.endStrategy ?? "early") !== "early"
  const returns = calls.map((call, at) => {
    const message = feedback.get(at)
    const denial = run.state.returns[at]
    if (denial) return denial
    if (at === winner) return Part.toolResult(call, "The output was accepted.")
    if (message !== undefined) return Part.toolResult(call, message, { isError: true })
    return runsTheRest && !isOutputCall(run.plan, call) ? null : skipped(call, "The run already had its output.")
  })
  const kept = value === undefined ? { nothing: true } : survivesJson(value) && { value }
  run.update({ returns, accepted: { call: winner, ...(run.plan.functions.has(calls[winner]!.name) && kept) } })
}

interface Retry {
  /** How many have been used, with this one. */
  readonly retries: number
  readonly prompt: string
  /** What the model wrote. */
  readonly raw: string
  /** By the place of the call that each answers. */
  readonly feedback: ReadonlyMap<number, string>
}

const retryOutput = (
  run: Run,
  { retries, prompt, raw, feedback }: Retry,
  change?: Partial<State>
): Effect.Effect<unknown, Reason> => {
  const { state } = run
  if (retries > run.plan.outputRetries) {
    const last = { lastMessage: prompt, lastOutput: Redacted.make(raw) }
    return Effect.fail(new OutputRetryLimitExceeded({ retries: retries - 1, ...last }))
  }
  const returns = callsOf(latestReply(state)).map(({ id }, at): State["returns"][number] => {
    const text = feedback.get(at)
    return state.returns[at] ?? (text === undefined ? null : { type: "retryPrompt", text, toolCallId: id })
  })
  const messages =
    returns.length === 0
      ? [...state.messages, Message.user({ type: "retryPrompt", text: prompt })]
      : withReturns({ ...state, returns }, "The output in the same reply was not valid.")
  run.update({ messages, returns: [], ...change })
  return run.emit({ type: "outputRetry", step: state.runStep, retries, prompt })
}

const MALFORMED =
  "The last reply held a tool call or an answer that could not be read, so nothing was run. Try again, with valid JSON that fits the schema."

/** Only those `inARow` count against the retries, or a long run would not survive its second slip. */
export const retryMalformed = (run: Run, inARow: number): Effect.Effect<unknown, Reason> =>
  retryOutput(run, {
    retries: inARow,
    prompt: MALFORMED,
    raw: visibleText(latestReply(run.state)),
    feedback: new Map(run.state.returns.map((_, at) => [at, MALFORMED]))
  })

/** Accepts the first valid output of the latest reply, or else uses a retry. */
export const validateOutput = (run: Run): Effect.Effect<unknown, Reason, ModelAdapter> =>
  Effect.gen(function* () {
    const reply = latestReply(run.state)
    const candidates = run.state.returns.length === 0 ? [{ call: undefined, at: 0 }] : pendingCalls(run.state)
    const feedback = new Map<number, string>()
    let last = { prompt: "", call: undefined as AnyToolCall | undefined }
    for (const { call, at } of candidates) {
      if (call !== undefined && !isOutputCall(run.plan, call)) continue
      if (call !== undefined && run.plan.functions.has(call.name)) run.markStarted(at)
      const outcome = yield* tryOutput(run, call, at)
      if (Either.isRight(outcome)) {
        run.output = { value: outcome.right }
        return call === undefined ? run.update({ accepted: {} }) : acceptCall(run, at, outcome.right, feedback)
      }
      feedback.set(at, outcome.left)
      last = { prompt: outcome.left, call }
    }
    const retries = run.state.outputRetries + 1
    const raw = last.call ? writtenArguments(last.call) : visibleText(reply)
    return yield* retryOutput(run, { retries, prompt: last.prompt, raw, feedback }, { outputRetries: retries })
  })
