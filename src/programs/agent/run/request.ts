import * as Arr from "effect/Array"
import * as Chunk from "effect/Chunk"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Stream from "effect/Stream"
import { anchoredAssistantMessage } from "../../../schema/ModelContext.js"
import type { ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import { fromParts, ModelResponse, text, toMessage } from "../../../schema/ModelResponse.js"
import type { ModelSettings } from "../../../schema/ModelSettings.js"
import { missingFinalResult } from "../../../services/internal/eventStream.js"
import { ModelAdapter, type Service } from "../../../services/ModelAdapter.js"
import { makeDraftReader } from "../partial/reader.js"
import { ModelRefused, type Reason } from "../RunError.js"
import { hasApiError } from "./apiErrors.js"
import type { StepEvent } from "./events.js"
import type { Plan } from "./plan.js"
import type { Run, RunHooks } from "./run.js"
import { callsOf } from "./state.js"

/** A model that must call one of the ordinary tools on every step could never answer. */
const forcesToolsOnly = (choice: ModelSettings["toolChoice"], { functions, schema }: Plan): boolean => {
  if (choice === undefined || choice === "auto" || choice === "none") return false
  if (choice === "required") return functions.size === 0
  const names = Arr.ensure(choice)
  return names.length > 0 && !names.some((name) => functions.has(name) || name === schema?.name)
}

const settingsOf = ({ plan, model: { defaultSettings }, hooks, state, tools }: Run): ModelSettings => {
  const { cache = defaultSettings.cache, toolChoice = defaultSettings.toolChoice } = plan.settings ?? {}
  const resendsHistory = tools.definitions.length > 0 || hooks.isSession
  return {
    ...plan.settings,
    ...(cache === undefined && resendsHistory && { cache: "auto" }),
    ...(state.runStep > 0 && forcesToolsOnly(toolChoice, plan) && { toolChoice: "auto" })
  }
}

export const nextRequest = (run: Run): ModelRequest => {
  const { instructions, output, name } = run.plan
  const { definitions } = run.tools
  const { messages, runId, conversationId, sessionId } = run.state
  const { metadata } = run.start
  return {
    messages,
    ...(instructions !== undefined && { instructions }),
    ...(definitions.length > 0 && { tools: definitions }),
    ...(output && { output }),
    settings: settingsOf(run),
    ...(metadata && { metadata }),
    context: {
      runId,
      conversationId,
      ...(sessionId !== undefined && { sessionId }),
      ...(name !== undefined && { agentName: name })
    }
  }
}

const streamReply = (
  model: Service,
  request: ModelRequest,
  { schema }: Plan,
  step: number,
  emit: NonNullable<RunHooks["emit"]>
): Effect.Effect<ModelResponse, ModelError> =>
  Effect.gen(function* () {
    const readDraft = schema && makeDraftReader(schema.name, schema.compiled.jsonSchema)
    let response: ModelResponse | undefined
    yield* Stream.runForEachChunk(model.stream(request), (chunk) => {
      const events: Array<StepEvent> = []
      for (const event of Chunk.toReadonlyArray(chunk)) {
        events.push({ type: "modelStream", step, event })
        const value = readDraft?.(event)
        if (value !== undefined) events.push({ type: "partialOutput", step, value })
        if (event.type === "finalResult") response = event.response
      }
      return emit(events)
    })
    return response ?? (yield* missingFinalResult())
  })

export const measuresContext = ({ hooks, plan }: Run): boolean => hooks.isSession === true || plan.compact !== undefined

/** Sends the history and adds the reply to it. `suffix` tells another try at the same step from the first. */
export const askModel = (run: Run, suffix: string): Effect.Effect<void, Reason, ModelAdapter> => {
  const request = nextRequest(run)
  const { emit } = run.hooks
  const step = run.state.runStep + 1
  const ask = Effect.flatMap(ModelAdapter, (model) =>
    Effect.catchIf(
      emit === undefined ? model.request(request) : streamReply(model, request, run.plan, step, emit),
      // Some providers give an error where others give a reply that says it is malformed.
      (error) => hasApiError(error, "malformedOutput"),
      () =>
        Effect.succeed(
          fromParts([], { finishReason: "malformed", providerName: model.providerName, modelName: model.modelName })
        )
    )
  )
  return Effect.flatMap(run.step(`model-${step}${suffix}`, ModelResponse, ask), (response) => {
    const { finishReason, rawStopReason } = response
    if (finishReason === "contentFilter")
      return Effect.fail(new ModelRefused({ rawStopReason, text: Redacted.make(text(response)) }))
    const message = measuresContext(run) ? anchoredAssistantMessage(run.model, request, response) : toMessage(response)
    const outputMode = response.metadata?.outputMode
    run.addDiagnostics(response.diagnostics)
    run.approved = undefined
    run.update({
      runStep: step,
      messages: [...request.messages, message],
      reply: {
        finishReason,
        ...(typeof outputMode === "string" && { outputMode }),
        ...(finishReason === "malformed" && { malformed: (run.state.reply?.malformed ?? 0) + 1 })
      },
      returns: callsOf(response.parts).map(() => null)
    })
    return Effect.void
  })
}
