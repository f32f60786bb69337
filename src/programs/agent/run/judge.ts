import { isDeepStrictEqual } from "node:util"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import { writtenArguments } from "../../../schema/argumentText.js"
import { isJson, type Json } from "../../../schema/json.js"
import * as Message from "../../../schema/Message.js"
import * as Part from "../../../schema/Part.js"
import type { ModelAdapter } from "../../../services/ModelAdapter.js"
import { OutputRetryLimitExceeded, type Reason } from "../RunError.js"
import { type Call, callsOf, latestReply, skipped, visibleText, withReturns } from "./history.js"
import type { Plan } from "./plan.js"
import type { Run } from "./run.js"
import { tryOutput } from "./verdict.js"

const isOutputCall = ({ functions, schema }: Plan, { name }: Call): boolean =>
  functions.has(name) || name === schema?.name

/** A reply with nothing but ordinary calls is not meant as the answer, whatever text comes with them. */
export const offersOutput = ({ plan, state }: Run): boolean =>
  state.returns.length === 0 || callsOf(latestReply(state)).some((call) => isOutputCall(plan, call))

const survivesJson = (value: unknown): value is Json =>
  isJson(value) && isDeepStrictEqual(JSON.parse(JSON.stringify(value)), value)

const acceptCall = (run: Run, winner: number, value: unknown, complaints: ReadonlyMap<number, string>): void => {
  const calls = callsOf(latestReply(run.state))
  const runsTheRest = (run.plan.endStrategy ?? "early") !== "early"
  const returns = calls.map((call, at) => {
    const complaint = complaints.get(at)
    if (at === winner) return Part.toolResult(call, "The output was accepted.")
    if (complaint !== undefined) return Part.toolResult(call, complaint, { isError: true })
    return runsTheRest && !isOutputCall(run.plan, call) ? null : skipped(call, "The run already had its output.")
  })
  const kept = value === undefined ? { nothing: true } : survivesJson(value) && { value }
  run.update({ returns, accepted: { call: winner, ...(run.plan.functions.has(calls[winner]!.name) && kept) } })
}

const askAgain = (
  run: Run,
  prompt: string,
  raw: string,
  complaints: ReadonlyMap<number, string>
): Effect.Effect<unknown, Reason> => {
  const { state } = run
  if (state.outputRetries >= run.plan.outputRetries) {
    const last = { lastMessage: prompt, lastOutput: Redacted.make(raw) }
    return Effect.fail(new OutputRetryLimitExceeded({ retries: state.outputRetries, ...last }))
  }
  const returns = callsOf(latestReply(state)).map(({ id }, at): Part.RetryPrompt | null => {
    const text = complaints.get(at)
    return text === undefined ? null : { type: "retryPrompt", text, toolCallId: id }
  })
  const messages =
    returns.length === 0
      ? [...state.messages, Message.user({ type: "retryPrompt", text: prompt })]
      : withReturns({ ...state, returns }, "The output in the same reply was not valid.")
  const retries = state.outputRetries + 1
  run.update({ messages, returns: [], outputRetries: retries })
  return run.emit({ type: "outputRetry", step: state.runStep, retries, prompt })
}

/** Accepts the first valid output of the latest reply, or else uses a retry. */
export const judge = (run: Run): Effect.Effect<unknown, Reason, ModelAdapter> =>
  Effect.gen(function* () {
    const reply = latestReply(run.state)
    const calls = callsOf(reply)
    const candidates = calls.length === 0 ? [{ call: undefined, at: 0 }] : calls.map((call, at) => ({ call, at }))
    const complaints = new Map<number, string>()
    let last = { prompt: "", call: undefined as Call | undefined }
    for (const { call, at } of candidates) {
      if (call !== undefined && !isOutputCall(run.plan, call)) continue
      const outcome = yield* tryOutput(run, call, at)
      if (Either.isRight(outcome)) {
        run.output = { value: outcome.right }
        return call === undefined ? run.update({ accepted: {} }) : acceptCall(run, at, outcome.right, complaints)
      }
      complaints.set(at, outcome.left)
      last = { prompt: outcome.left, call }
    }
    return yield* askAgain(run, last.prompt, last.call ? writtenArguments(last.call) : visibleText(reply), complaints)
  })
