import * as Schema from "effect/Schema"
import { NonNegativeInt, optional } from "effect/Schema"

/** One of the model calls that a provider made to answer one request. Its counts mean what they do in `Usage`. */
export const Iteration = Schema.Struct({
  /** The provider's word for it, such as `message`, `compaction`, `advisor_message` or `fallback_message`. */
  type: Schema.String,
  /** Absent when it ran on the model of the request. */
  modelName: optional(Schema.String),
  inputTokens: NonNegativeInt,
  cacheReadTokens: NonNegativeInt,
  cacheWriteTokens: NonNegativeInt,
  cacheWrite1hTokens: NonNegativeInt,
  outputTokens: NonNegativeInt,
  unbilled: optional(Schema.Boolean)
})
export interface Iteration extends Schema.Schema.Type<typeof Iteration> {}

/** Token counts, and all else that a bill depends on, with the same meaning on every provider. */
export const Usage = Schema.Struct({
  /** How many provider replies these counts cover. */
  requests: NonNegativeInt,
  /** All input, cache reads and writes included. */
  inputTokens: NonNegativeInt,
  /** The part of the input that was read from the cache. */
  cacheReadTokens: NonNegativeInt,
  /** The part of the input that was written to the cache. */
  cacheWriteTokens: NonNegativeInt,
  /** The part of the writes that lasts an hour. */
  cacheWrite1hTokens: NonNegativeInt,
  /** The part of the writes that lasts 12 hours. Absent when there were none. */
  cacheWrite12hTokens: optional(NonNegativeInt),
  /** All output, reasoning included. */
  outputTokens: NonNegativeInt,
  /** The part of the output that was reasoning. */
  reasoningTokens: NonNegativeInt,
  /** The part of the output that was images, which have a price of their own. Absent when there were none. */
  imageOutputTokens: optional(NonNegativeInt),
  totalTokens: NonNegativeInt,
  /** The part of the input that was audio, cached or not. */
  audioInputTokens: optional(NonNegativeInt),
  /** The part of the cache reads that was audio. */
  audioCacheReadTokens: optional(NonNegativeInt),
  /** The part of the output that was audio. */
  audioOutputTokens: optional(NonNegativeInt),
  /** How often the provider ran each of its own tools, such as `{ webSearch: 2 }`. */
  providerToolCalls: optional(Schema.Record({ key: Schema.String, value: NonNegativeInt })),
  /** Such as `priority` or `flex`. The ordinary tier is absent, or `standard` if another was asked for. */
  serviceTier: optional(Schema.String),
  /** Such as `fast`. The ordinary speed is absent, or `standard` if another was asked for. */
  speed: optional(Schema.String),
  /** Where the model ran, such as `us`. No particular region is absent, or `standard` if one was asked for. */
  region: optional(Schema.String),
  /** The provider does not charge for these tokens, as for some refusals. */
  unbilled: optional(Schema.Boolean),
  /** Each model call, where the provider made several. The counts above cover only those that wrote the reply. */
  iterations: optional(Schema.Array(Iteration))
})
export interface Usage extends Schema.Schema.Type<typeof Usage> {}

type Fields = { readonly [Field in keyof Usage]?: Usage[Field] | undefined }

type Draft = { -readonly [Field in keyof Usage]: Usage[Field] }

/** A provider may state any count, and a sum past the safe integers would not be a `Usage`. */
const capped = (count: number): number => Math.min(count, Number.MAX_SAFE_INTEGER)

const plus = (a = 0, b = 0): number => capped(a + b)

/** The usage of one request. Counts left out are 0, and the total is at least input plus output. */
export const make = (fields: Fields): Usage => {
  const { inputTokens = 0, outputTokens = 0 } = fields
  const usage: Draft = {
    requests: fields.requests ?? 1,
    inputTokens: capped(inputTokens),
    cacheReadTokens: fields.cacheReadTokens ?? 0,
    cacheWriteTokens: capped(fields.cacheWriteTokens ?? 0),
    cacheWrite1hTokens: fields.cacheWrite1hTokens ?? 0,
    outputTokens: capped(outputTokens),
    reasoningTokens: fields.reasoningTokens ?? 0,
    totalTokens: capped(Math.max(fields.totalTokens ?? 0, inputTokens + outputTokens))
  }
  if (fields.cacheWrite12hTokens) usage.cacheWrite12hTokens = capped(fields.cacheWrite12hTokens)
  if (fields.imageOutputTokens) usage.imageOutputTokens = capped(fields.imageOutputTokens)
  if (fields.audioInputTokens) usage.audioInputTokens = capped(fields.audioInputTokens)
  if (fields.audioCacheReadTokens) usage.audioCacheReadTokens = capped(fields.audioCacheReadTokens)
  if (fields.audioOutputTokens) usage.audioOutputTokens = capped(fields.audioOutputTokens)
  const calls = fields.providerToolCalls && Object.entries(fields.providerToolCalls).filter(([, count]) => count > 0)
  if (calls?.length) usage.providerToolCalls = Object.fromEntries(calls)
  if (fields.serviceTier) usage.serviceTier = fields.serviceTier
  if (fields.speed) usage.speed = fields.speed
  if (fields.region) usage.region = fields.region
  if (fields.unbilled) usage.unbilled = true
  if (fields.iterations?.length) usage.iterations = fields.iterations
  return usage
}

/** No requests and no tokens. */
export const zero: Usage = make({ requests: 0 })

const addCalls = (a: Usage["providerToolCalls"], b: Usage["providerToolCalls"]): Usage["providerToolCalls"] => {
  if (a === undefined || b === undefined) return a ?? b
  const calls = new Map(Object.entries(a))
  for (const [tool, count] of Object.entries(b)) calls.set(tool, plus(calls.get(tool), count))
  return Object.fromEntries(calls)
}

/** Adds the counts field by field. What describes a single request, such as its tier or its iterations, is left out. */
export const add = (a: Usage, b: Usage): Usage =>
  make({
    requests: plus(a.requests, b.requests),
    inputTokens: plus(a.inputTokens, b.inputTokens),
    cacheReadTokens: plus(a.cacheReadTokens, b.cacheReadTokens),
    cacheWriteTokens: plus(a.cacheWriteTokens, b.cacheWriteTokens),
    cacheWrite1hTokens: plus(a.cacheWrite1hTokens, b.cacheWrite1hTokens),
    cacheWrite12hTokens: plus(a.cacheWrite12hTokens, b.cacheWrite12hTokens),
    outputTokens: plus(a.outputTokens, b.outputTokens),
    reasoningTokens: plus(a.reasoningTokens, b.reasoningTokens),
    imageOutputTokens: plus(a.imageOutputTokens, b.imageOutputTokens),
    totalTokens: plus(a.totalTokens, b.totalTokens),
    audioInputTokens: plus(a.audioInputTokens, b.audioInputTokens),
    audioCacheReadTokens: plus(a.audioCacheReadTokens, b.audioCacheReadTokens),
    audioOutputTokens: plus(a.audioOutputTokens, b.audioOutputTokens),
    providerToolCalls: addCalls(a.providerToolCalls, b.providerToolCalls)
  })
