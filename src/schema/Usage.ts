import * as Schema from "effect/Schema"

/** Token counts, with the same meaning on every provider. */
export const Usage = Schema.Struct({
  /** How many provider replies these counts cover. */
  requests: Schema.NonNegativeInt,
  /** All input, cache reads and writes included. */
  inputTokens: Schema.NonNegativeInt,
  /** The part of the input that was read from the cache. */
  cacheReadTokens: Schema.NonNegativeInt,
  /** The part of the input that was written to the cache. */
  cacheWriteTokens: Schema.NonNegativeInt,
  /** The part of the writes that lasts an hour. */
  cacheWrite1hTokens: Schema.NonNegativeInt,
  /** The part of the writes that lasts 12 hours. Absent when there were none. */
  cacheWrite12hTokens: Schema.optional(Schema.NonNegativeInt),
  /** All output, reasoning included. */
  outputTokens: Schema.NonNegativeInt,
  /** The part of the output that was reasoning. */
  reasoningTokens: Schema.NonNegativeInt,
  /** The part of the output that was images, which have a price of their own. Absent when there were none. */
  imageOutputTokens: Schema.optional(Schema.NonNegativeInt),
  totalTokens: Schema.NonNegativeInt
})
export interface Usage extends Schema.Schema.Type<typeof Usage> {}

/** A provider may state any count, and a sum past the safe integers would not be a `Usage`. */
const capped = (count: number): number => Math.min(count, Number.MAX_SAFE_INTEGER)

const images = (tokens = 0): Pick<Usage, "imageOutputTokens"> =>
  tokens === 0 ? {} : { imageOutputTokens: capped(tokens) }

const writes12h = (tokens = 0): Pick<Usage, "cacheWrite12hTokens"> =>
  tokens === 0 ? {} : { cacheWrite12hTokens: capped(tokens) }

/** The usage of one request. Counts left out are 0, and the total is at least input plus output. */
export const make = (counts: { readonly [Field in keyof Usage]?: number | undefined }): Usage => {
  const { inputTokens = 0, outputTokens = 0 } = counts
  return {
    requests: counts.requests ?? 1,
    inputTokens: capped(inputTokens),
    cacheReadTokens: counts.cacheReadTokens ?? 0,
    cacheWriteTokens: capped(counts.cacheWriteTokens ?? 0),
    cacheWrite1hTokens: counts.cacheWrite1hTokens ?? 0,
    ...writes12h(counts.cacheWrite12hTokens),
    outputTokens: capped(outputTokens),
    reasoningTokens: counts.reasoningTokens ?? 0,
    ...images(counts.imageOutputTokens),
    totalTokens: capped(Math.max(counts.totalTokens ?? 0, inputTokens + outputTokens))
  }
}

/** No requests and no tokens. */
export const zero: Usage = make({ requests: 0 })

/** Adds field by field. */
export const add = (a: Usage, b: Usage): Usage => ({
  requests: capped(a.requests + b.requests),
  inputTokens: capped(a.inputTokens + b.inputTokens),
  cacheReadTokens: capped(a.cacheReadTokens + b.cacheReadTokens),
  cacheWriteTokens: capped(a.cacheWriteTokens + b.cacheWriteTokens),
  cacheWrite1hTokens: capped(a.cacheWrite1hTokens + b.cacheWrite1hTokens),
  ...writes12h((a.cacheWrite12hTokens ?? 0) + (b.cacheWrite12hTokens ?? 0)),
  outputTokens: capped(a.outputTokens + b.outputTokens),
  reasoningTokens: capped(a.reasoningTokens + b.reasoningTokens),
  ...images((a.imageOutputTokens ?? 0) + (b.imageOutputTokens ?? 0)),
  totalTokens: capped(a.totalTokens + b.totalTokens)
})
