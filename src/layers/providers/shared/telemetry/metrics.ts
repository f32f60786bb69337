import * as Metric from "effect/Metric"
import * as MetricBoundaries from "effect/MetricBoundaries"
import * as MetricKey from "effect/MetricKey"
import * as MetricLabel from "effect/MetricLabel"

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

export interface Instruments {
  readonly input: Instrument
  readonly output: Instrument
  readonly cacheRead: Instrument
  readonly cacheWrite: Instrument
  readonly cost: Instrument
  readonly firstChunk: Instrument
  readonly duration: Instrument
  readonly failedAfter: (errorType: string) => Instrument
}

const makeInstruments = (labels: Labels): Instruments => {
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
    failedAfter: (errorType) => labelled(duration, { unit: "s", "error.type": errorType })
  }
}

interface Model {
  readonly attributes: Labels
  readonly instruments: Instruments
}

// Effect's registry keeps each series for good as well, so this holds no more than it does.
const models = new Map<string, Model>()

/** Kept from call to call, as finding a series by its labels costs more than updating it. */
export const modelOf = (provider: string, model: string): Model => {
  const key = `${provider}\n${model}`
  if (!models.has(key)) {
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": provider,
      "gen_ai.request.model": model
    }
    models.set(key, { attributes, instruments: makeInstruments(attributes) })
  }
  return models.get(key)!
}
