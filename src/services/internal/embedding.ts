// What every embedding model does alike, be it a provider's or the test double.
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { constVoid } from "effect/Function"
import * as Schema from "effect/Schema"
import type { Snapshot } from "../../schema/catalog/offering.js"
import { sumBy } from "../../schema/context/estimate.js"
import { Callback, decodeInput } from "../../schema/internal/decodeInput.js"
import { asModelError } from "../../schema/internal/extension.js"
import type { MappingError, ModelError } from "../../schema/ModelError.js"
import { ModelRequest } from "../../schema/ModelRequest.js"
import { invalidRequest } from "../../schema/request/input.js"
import type { Spend } from "../../schema/spend/spend.js"
import * as Usage from "../../schema/Usage.js"
import type { EmbedOptions } from "../embeddingModel.js"
import { Pricing } from "../Pricing.js"
import { asEffect } from "./callbacks.js"
import { findService, type ServiceLookup } from "./lookup.js"
import { guardedPrice } from "./price.js"
import type { Quote } from "./quote.js"

export const Count = Schema.Number.pipe(
  Schema.filter((count) => Number.isSafeInteger(count) && count > 0, { description: "a whole number from 1 up" })
)

const checkOptions = decodeInput(
  Schema.Struct({
    dimensions: Schema.optional(Count),
    purpose: Schema.optional(Schema.Literal("query", "document")),
    onVectors: Schema.optional(Callback),
    metadata: ModelRequest.fields.metadata,
    context: ModelRequest.fields.context
  })
)

/** Gives a copy of the texts. A text that was cut by its length may hold half a character, which servers refuse. */
export const checkInput = (texts: unknown, options: unknown): Either.Either<ReadonlyArray<string>, MappingError> => {
  if (!Array.isArray(texts)) return Either.left(invalidRequest("texts must be a list of strings."))
  const at = texts.findIndex((text) => typeof text !== "string" || text === "")
  if (at >= 0) {
    const problem = texts[at] === "" ? "is empty, and an empty text has no vector. Leave it out." : "must be a string."
    return Either.left(invalidRequest(`texts[${at}] ${problem}`))
  }
  return Either.mapBoth(checkOptions(options, "options"), {
    onLeft: ({ message }) => invalidRequest(message),
    onRight: () => texts.map((text: string) => text.replace(/\p{Cs}/gu, "\uFFFD"))
  })
}

/** What budgets and the ledger read of a call. */
export const requestOf = ({ metadata, context }: EmbedOptions): ModelRequest => ({ messages: [], metadata, context })

/** The marks that a tokenizer puts around a text. */
const FRAME_TOKENS = 2

/** No token is shorter than a byte, so this cannot run low, whatever the language. */
export const mostTokens = (text: string): number => Buffer.byteLength(text) + FRAME_TOKENS

/** Four characters to a token in ASCII, and one in Chinese or Japanese. */
export const likelyTokens = (text: string): number =>
  Math.ceil((text.length + 1.5 * (Buffer.byteLength(text) - text.length)) / 4)

export const likelyUsage = (texts: ReadonlyArray<string>): Usage.Usage =>
  Usage.make({ inputTokens: sumBy(texts, likelyTokens) })

export const quoteFor = (
  texts: ReadonlyArray<string>,
  request: ModelRequest,
  { providerName, modelName }: Pick<Spend, "providerName" | "modelName">,
  lookup: ServiceLookup,
  catalog: Snapshot | undefined
): Quote => ({
  request,
  providerName,
  modelName,
  most: Usage.make({ inputTokens: sumBy(texts, mostTokens) }),
  likely: likelyUsage(texts),
  isPricedAhead: true,
  price: (query, onMissing) => guardedPrice(findService(lookup, Pricing), catalog, query, constVoid, onMissing)
})

export const tellVectors = (
  { onVectors }: EmbedOptions,
  vectors: ReadonlyArray<Float32Array>,
  offset: number
): Effect.Effect<void, ModelError> =>
  onVectors === undefined
    ? Effect.void
    : asEffect(() => onVectors(vectors, offset)).pipe(
        Effect.catchAllDefect(Effect.fail),
        Effect.mapBoth({ onFailure: (cause) => asModelError("onVectors", cause), onSuccess: constVoid })
      )
