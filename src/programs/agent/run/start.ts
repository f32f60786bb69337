import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { checker } from "../../../schema/internal/decodeInput.js"
import { overlayDefined } from "../../../schema/internal/json.js"
import * as Message from "../../../schema/Message.js"
import { SetupError } from "../../../schema/ModelError.js"
import { noSpend } from "../../../schema/spend/spend.js"
import type { Progress, RunError } from "../RunError.js"
import { type AgentCheckpoint, decodeCheckpoint, type Sink } from "./checkpoint.js"
import { suspensionAt } from "./checkpointer.js"
import { applyDecisions, type Decided, type Decisions } from "./decisions.js"
import type { Overrides } from "./plan.js"
import { progressOf, withProgress } from "./result.js"
import type { Start } from "./run.js"
import { pendingCalls } from "./state.js"

/** What the user says: text, or a message with files and cache points. */
export type Prompt = string | Message.User

export interface Options extends Overrides {
  readonly onCheckpoint?: Sink<unknown> | undefined
  readonly decisions?: Decisions | undefined
}

export const checkPrompt = checker(
  Schema.Union(Schema.String, Message.User).annotations({ description: "a string, or a message from Message.user" }),
  "ignore"
)
// The model checks each message, and remembers those that it has seen.
const checkHistory = checker(Schema.UndefinedOr(Schema.Array(Schema.Object)))

export const isCheckpoint = (input: Prompt | AgentCheckpoint): input is AgentCheckpoint =>
  typeof input === "object" && input !== null && "version" in input

/** For an error that comes before the run has done anything. */
export const beforeStart =
  (runId: string) =>
  <E extends Error>(error: E): E & Progress =>
    withProgress(error, { runId, ...noSpend, messages: [], transcript: [] })

const fromPrompt = (prompt: Prompt, options: Options, runId: string): Either.Either<Start, SetupError> =>
  Either.gen(function* () {
    const { history = [], sessionId, conversationId = sessionId ?? runId, metadata, limits } = options
    yield* checkPrompt(prompt, "prompt")
    yield* checkHistory(history, "options.history")
    if (options.decisions !== undefined) {
      return yield* Either.left(
        new SetupError({ message: "options.decisions needs a checkpoint in place of the prompt." })
      )
    }
    const messages = [...history, typeof prompt === "string" ? Message.user(prompt) : prompt]
    const ids = { runId, conversationId, ...(sessionId !== undefined && { sessionId }) }
    const state = { ...ids, runStep: 0, messages, ...noSpend, outputRetries: 0, diagnostics: [], returns: [] }
    return { state, node: "runStart" as const, sink: "call" as const, sequence: 0, metadata, limits }
  })

const resumeFrom = ({ checkpoint, denials }: Decided, options: Options): Start => {
  const { version, checkpointId, sequence, node, status, reason, resumeAt, pendingToolCalls, ...rest } = checkpoint
  const { metadata, limits, approved, children, childCalls, ...state } = rest
  const isDecided = options.decisions !== undefined || (approved && state.returns.includes(null))
  const isWaiting = pendingCalls(state).some(({ at }) => approved?.includes(at) === false)
  return {
    state,
    node: node === "runFailed" ? resumeAt! : node,
    // A process may have died between storing a checkpoint and suspending at it, so the sink is asked again.
    sink: status === "completed" ? "skip" : isDecided ? "notify" : "call",
    approved,
    children,
    childCalls,
    denials,
    suspendReason: isWaiting ? (reason ?? "A call has no decision.") : undefined,
    sequence: sequence + 1,
    metadata: options.metadata ?? (Object.keys(metadata).length > 0 ? metadata : undefined),
    limits: limits ? overlayDefined(limits, options.limits) : options.limits
  }
}

const fromCheckpoint = (checkpoint: AgentCheckpoint, options: Options): Either.Either<Start, RunError> => {
  const { decisions } = options
  const addProgress = <E extends Error>(error: E): E & Progress => withProgress(error, progressOf(checkpoint))
  if (decisions !== undefined) {
    return Either.mapBoth(applyDecisions(checkpoint, decisions), {
      onLeft: addProgress,
      onRight: (decided) => resumeFrom(decided, options)
    })
  }
  return checkpoint.status === "suspended"
    ? Either.left(addProgress(suspensionAt(checkpoint)))
    : Either.right(resumeFrom({ checkpoint, denials: [] }, options))
}

export const startOf = (input: Prompt | AgentCheckpoint, options: Options): Either.Either<Start, RunError> => {
  const runId = options.runId ?? randomUUID()
  return isCheckpoint(input)
    ? Either.flatMap(Either.mapLeft(decodeCheckpoint(input), beforeStart(runId)), (decoded) =>
        fromCheckpoint(decoded, options)
      )
    : Either.mapLeft(fromPrompt(input, options, runId), beforeStart(runId))
}
