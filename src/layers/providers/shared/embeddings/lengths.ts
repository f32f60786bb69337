// For a provider that cuts a long text short and does not say so. Its own count, which is free, tells which are too long.
import * as Effect from "effect/Effect"
import { countOf } from "../../../../schema/internal/wire.js"
import type { ModelError } from "../../../../schema/ModelError.js"
import { invalidRequest } from "../../../../schema/request/input.js"
import { likelyTokens, mostTokens } from "../../../../services/internal/embedding.js"
import { jsonReader } from "../../../http/body.js"
import { type Call, post, send } from "./operation.js"
import { type Slice, tooLong } from "./plan.js"

/**
 * Refuses a text that is over the limit by its count, or by an estimate if it cannot be counted. For a text that only an
 * estimate lets through, it gives a warning.
 */
export const checkLengths = (
  call: Call,
  slices: ReadonlyArray<Slice>
): Effect.Effect<string | undefined, ModelError> => {
  const { client, lookup, trace, concurrency } = call
  const { counting } = call.wire
  if (counting === undefined) return Effect.succeed(undefined)
  const { modelName, profile } = client.target
  const { leastTokens, path, body, field } = counting
  const limit = profile.maxInputTokens ?? leastTokens
  const doubts: Array<{ at: number; why: string }> = []
  let cannotCount: string | undefined

  const count = (text: string): Effect.Effect<number, ModelError> =>
    send(call, {
      lookup,
      trace,
      firstEventTimeoutMillis: client.target.defaultSettings.firstEventTimeoutMillis,
      outgoing: post(client, path, body(text)),
      prompts: () => [text],
      reader: (attempt) => jsonReader(attempt, "token count", (reply) => countOf(reply[field]))
    })

  const refuse = (at: number, size: string): Effect.Effect<never, ModelError> =>
    profile.maxInputTokens === undefined
      ? invalidRequest(
          `texts[${at}] has ${size}, and ${modelName} may take only ${limit}. Split the text, or set profile.maxInputTokens.`
        )
      : tooLong(at, size, modelName, limit)

  const check = (text: string, at: number): Effect.Effect<void, ModelError> => {
    if (mostTokens(text) <= limit) return Effect.void
    const likely = likelyTokens(text)
    const estimate = (why: string): Effect.Effect<void, ModelError> =>
      likely > limit ? refuse(at, `about ${likely} tokens`) : Effect.sync(() => void doubts.push({ at, why }))
    if (cannotCount !== undefined) return estimate(cannotCount)
    return Effect.matchEffect(count(text), {
      onSuccess: (tokens) => (tokens <= limit ? Effect.void : refuse(at, `${tokens} tokens`)),
      onFailure: (error): Effect.Effect<void, ModelError> => {
        if (error._tag !== "ApiError" && error._tag !== "ResponseParseError") return Effect.fail(error)
        const why = `Its tokens could not be counted: ${error.message}`
        if (error._tag !== "ApiError" || !error.retryable) return estimate((cannotCount = why))
        // The caller can try again, and the count may then show that the text fits.
        return likely > limit ? Effect.fail(error) : estimate(why)
      }
    })
  }

  const texts = slices.flatMap((slice) => slice.texts)
  return Effect.map(Effect.forEach(texts, check, { concurrency, discard: true }), () => {
    if (doubts.length === 0) return undefined
    const { at, why } = doubts.reduce((a, b) => (b.at < a.at ? b : a))
    return `${modelName} may have cut short ${doubts.length} of ${texts.length} texts, such as texts[${at}]. ${why}`
  })
}
