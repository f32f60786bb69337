// The catalog in Anthropic's shapes.
import * as Either from "effect/Either"
import type { JsonObject } from "../../../schema/internal/json.js"
import { badField, type GatewayError } from "../error.js"
import type { Offerings } from "./listings.js"

const DEFAULT_PAGE = 20
const LARGEST_PAGE = 1000

/** The catalog holds no dates, and this is what Anthropic gives for one that it does not know. */
const CREATED_AT = "1970-01-01T00:00:00Z"

export const anthropicModelEntry = ([
  { model, maxInputTokens, contextWindow, maxOutputTokens }
]: Offerings): JsonObject => ({
  type: "model",
  id: model,
  display_name: model,
  created_at: CREATED_AT,
  max_input_tokens: maxInputTokens ?? contextWindow ?? null,
  max_tokens: maxOutputTokens ?? null,
  lifecycle: "active",
  ...{ capabilities: null, line: null, deprecated_at: null, retires_at: null }
})

export const anthropicModelPage = (
  models: ReadonlyArray<Offerings>,
  query: URLSearchParams
): Either.Either<JsonObject, GatewayError> =>
  Either.gen(function* () {
    const limit = Number(query.get("limit") ?? DEFAULT_PAGE)
    if (!Number.isInteger(limit) || limit < 1 || limit > LARGEST_PAGE)
      return yield* Either.left(badField("limit", `must be a whole number from 1 to ${LARGEST_PAGE}.`))
    const placeOf = (param: string, absent: number): Either.Either<number, GatewayError> => {
      if (!query.has(param)) return Either.right(absent)
      const at = models.findIndex(([{ model }]) => model === query.get(param))
      return at < 0 ? Either.left(badField(param, "names no model of this list.")) : Either.right(at)
    }
    const range = models.slice((yield* placeOf("after_id", -1)) + 1, yield* placeOf("before_id", models.length))
    const data = (query.has("before_id") ? range.slice(-limit) : range.slice(0, limit)).map(anthropicModelEntry)
    return { data, has_more: range.length > limit, first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null }
  })
