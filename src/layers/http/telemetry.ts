import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { RuntimeFiber } from "effect/Fiber"
import * as FiberRef from "effect/FiberRef"
import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import * as MetricKey from "effect/MetricKey"
import * as MetricLabel from "effect/MetricLabel"
import type { Span } from "effect/Tracer"
import { errorType } from "../../schema/internal/extension.js"
import type { ModelError } from "../../schema/ModelError.js"
import type { ModelRequest } from "../../schema/ModelRequest.js"
import type { ModelResponse } from "../../schema/ModelResponse.js"
import type { ModelSettings } from "../../schema/ModelSettings.js"
import { foldIterations } from "../../schema/spend/iterations.js"
import { addSpend, chargedUsd, noSpend, type Spend } from "../../schema/spend/spend.js"
import type { Push } from "../../services/internal/eventStream.js"
import { errorOf, withExit } from "../../services/internal/exit.js"

// The buckets that OpenTelemetry's GenAI conventions advise.
const TOKENS = MetricBoundaries.exponential({ start: 1, factor: 4, count: 15 })
const SECONDS = MetricBoundaries.exponential({ start: 0.01, factor: 2, count: 15 })

const tokens = MetricKey.histogram("gen_ai.client.token.usage", TOKENS, "Tokens used by one attempt")
const duration = MetricKey.histogram("gen_ai.client.operation.duration", SECONDS, "Seconds for a call, with retries")
const firstChunk = MetricKey.histogram(
  "gen_ai.client.operation.time_to_first_chunk",
  SECONDS,
  "Seconds until a stream's first event"
)
const cache = MetricKey.counter("heddle.cache.tokens", {
  description: "Input tokens read from or written to the prompt cache",
  incremental: true
})
const cost = MetricKey.counter("heddle.cost.usd", { description: "US dollars spent, where known", incremental: true })

type Labels = Readonly<Record<string, string>>

/** `extra` are the labels that the caller set with `Effect.tagMetrics`. */
type Instrument = (value: number, extra: ReadonlyArray<MetricLabel.MetricLabel>) => void

const makeInstruments = (labels: Labels) => {
  const labelled = (
    key: MetricKey.MetricKey.Histogram | MetricKey.MetricKey.Counter<number>,
    own: Labels
  ): Instrument => {
    const tags = Object.entries({ ...labels, ...own }).map(([name, value]) => MetricLabel.make(name, value))
    const metric = Metric.fromMetricKey(MetricKey.taggedWithLabels(key as MetricKey.MetricKey.Histogram, tags))
    return (value, extra) => metric.unsafeUpdate(value, extra)
  }
  return {
    input: labelled(tokens, { unit: "{token}", "gen_ai.token.type": "input" }),
    output: labelled(tokens, { unit: "{token}", "gen_ai.token.type": "output" }),
    cacheRead: labelled(cache, { unit: "{token}", "heddle.cache.operation": "read" }),
    cacheWrite: labelled(cache, { unit: "{token}", "heddle.cache.operation": "write" }),
    cost: labelled(cost, { unit: "{USD}" }),
    firstChunk: labelled(firstChunk, { unit: "s" }),
    duration: labelled(duration, { unit: "s" }),
    failedAfter: (errorType: string) => labelled(duration, { unit: "s", "error.type": errorType })
  }
}

type Instruments = ReturnType<typeof makeInstruments>

// Effect's registry keeps each series for good as well, so this holds no more than it does.
const models = new Map<string, { readonly attributes: Labels; readonly instruments: Instruments }>()

/** A gateway's callers can name models without end. Those beyond this many share their provider's series. */
const MAX_MODELS = 1000
const OTHER_MODELS = "_OTHER"

/** Kept from call to call, as finding a series by its labels costs more than updating it. */
const modelOf = (operation: string, provider: string, model: string): NonNullable<ReturnType<typeof models.get>> => {
  const key = `${operation}\n${provider}\n${model}`
  const known = models.get(key)
  if (known !== undefined) return known
  const attributes = {
    "gen_ai.operation.name": operation,
    "gen_ai.provider.name": provider,
    "gen_ai.request.model": model
  }
  if (models.size >= MAX_MODELS && model !== OTHER_MODELS)
    return { ...modelOf(operation, provider, OTHER_MODELS), attributes }
  return models.set(key, { attributes, instruments: makeInstruments(attributes) }).get(key)!
}

/** Where OpenTelemetry's name for a provider is not ours. */
const PROVIDER_NAMES: ReadonlyMap<string, string> = new Map([
  ["xai", "x_ai"],
  ["mistral", "mistral_ai"],
  ["bedrock", "aws.bedrock"],
  ["google", "gcp.gemini"],
  ["vertex", "gcp.vertex_ai"],
  ["azure", "azure.ai.openai"]
])

interface Asked extends Pick<ModelRequest, "context"> {
  readonly settings: ModelSettings
  readonly stream: boolean
}

/** The span and the metrics of one call, named by OpenTelemetry's GenAI conventions. It is never given any text. */
export class Trace {
  #totals = noSpend
  #attempts = 0
  readonly #start: bigint

  constructor(
    readonly span: Span,
    private readonly instruments: Instruments,
    private readonly labels: ReadonlyArray<MetricLabel.MetricLabel>,
    readonly clock: Clock.Clock
  ) {
    this.#start = clock.unsafeCurrentTimeNanos()
  }

  #seconds(): number {
    return Number(this.clock.unsafeCurrentTimeNanos() - this.#start) / 1e9
  }

  #set(name: string, value: unknown): void {
    if (value !== undefined) this.span.attribute(name, value)
  }

  request({ settings, stream, context }: Asked): void {
    this.#set("gen_ai.request.stream", stream)
    this.#set("gen_ai.request.max_tokens", settings.maxTokens)
    this.#set("gen_ai.request.temperature", settings.temperature)
    this.#set("gen_ai.request.top_p", settings.topP)
    this.#set("gen_ai.conversation.id", context?.conversationId ?? context?.sessionId)
    this.#set("gen_ai.agent.name", context?.agentName)
  }

  timeFirstChunk<A>(emit: Push<A>): Push<A> {
    let timed = false
    return (events) => {
      if (!timed) {
        timed = true
        const seconds = this.#seconds()
        this.#set("gen_ai.response.time_to_first_chunk", seconds)
        this.instruments.firstChunk(seconds, this.labels)
      }
      return emit(events)
    }
  }

  attempt(spend: Spend): void {
    const { instruments, labels } = this
    const [usage, cost] = [foldIterations(spend.usage), spend.cost]
    // The conventions want token counts as the provider reported them, or none.
    const reported = spend.estimate === undefined ? spend : { ...spend, estimate: undefined }
    this.#totals = this.#attempts++ === 0 ? { usage, cost, unpricedRequests: 0 } : addSpend(this.#totals, reported)
    if (cost !== undefined) instruments.cost(Number(chargedUsd(spend)), labels)
    if (usage.totalTokens === 0) return
    instruments.input(usage.inputTokens, labels)
    instruments.output(usage.outputTokens, labels)
    instruments.cacheRead(usage.cacheReadTokens, labels)
    instruments.cacheWrite(usage.cacheWriteTokens, labels)
  }

  response({ id, modelName, rawStopReason, finishReason }: ModelResponse): void {
    this.#set("gen_ai.response.id", id)
    this.#set("gen_ai.response.model", modelName)
    this.#set("gen_ai.response.finish_reasons", [rawStopReason ?? finishReason])
  }

  end(exit: Exit.Exit<unknown, ModelError>): void {
    const { usage, cost } = this.#totals
    this.#set("heddle.attempts", this.#attempts)
    this.#set("heddle.cost.usd", cost && Number(chargedUsd({ cost })))
    this.#set("heddle.cost.estimated", cost?.estimatedRequests === undefined ? undefined : true)
    this.#set("heddle.cost.saved_usd", cost && Number(cost.saved))
    if (usage.totalTokens > 0) {
      this.#set("gen_ai.usage.input_tokens", usage.inputTokens)
      this.#set("gen_ai.usage.output_tokens", usage.outputTokens)
      this.#set("gen_ai.usage.cache_read.input_tokens", usage.cacheReadTokens)
      this.#set("gen_ai.usage.cache_creation.input_tokens", usage.cacheWriteTokens)
      this.#set("gen_ai.usage.reasoning.output_tokens", usage.reasoningTokens)
    }
    const error = errorOf(exit)
    if (Exit.isSuccess(exit)) {
      this.instruments.duration(this.#seconds(), this.labels)
    } else {
      const type = error === undefined ? (Exit.isInterrupted(exit) ? "interrupted" : "_OTHER") : errorType(error)
      this.#set("error.type", type)
      this.instruments.failedAfter(type)(this.#seconds(), this.labels)
    }
    // A tracer is shown the exit, so it gets neither the reply nor the cause of a user's own failure.
    const shown = error?._tag === "ExtensionError" ? Exit.fail(new Error(error.message)) : Exit.asVoid(exit)
    this.span.end(this.clock.unsafeCurrentTimeNanos(), shown)
  }
}

/** To be run uninterruptibly. The span is not the fiber's own: code that may open others has to be put under it. */
export const traced = <A>(
  fiber: RuntimeFiber<unknown, unknown>,
  operation: string,
  { providerName, modelName }: Pick<Spend, "providerName" | "modelName">,
  origin: URL,
  run: (trace: Trace) => Effect.Effect<A, ModelError>
): Effect.Effect<A, ModelError> => {
  const { attributes: identity, instruments } = modelOf(
    operation,
    PROVIDER_NAMES.get(providerName) ?? providerName,
    modelName
  )
  const attributes = { "server.address": origin.hostname, ...identity }
  const clock = Context.get(fiber.currentDefaultServices, Clock.Clock)
  const labels = fiber.getFiberRef(FiberRef.currentMetricLabels)
  return Effect.flatMap(
    Effect.makeSpan(`${operation} ${modelName}`, { kind: "client", attributes, captureStackTrace: false }),
    (span) => {
      const trace = new Trace(span, instruments, labels, clock)
      return withExit(
        Effect.suspend(() => run(trace)),
        (exit) => {
          trace.end(exit)
          return exit
        }
      )
    }
  )
}
