import * as Effect from "effect/Effect"
import { countOf } from "../../../schema/internal/wire.js"
import type { ModelError } from "../../../schema/ModelError.js"
import type { ModelRequest } from "../../../schema/ModelRequest.js"
import type { TokenCount } from "../../../services/tokenCounter.js"
import { type Client, type Exchange, newAttempt } from "./attempt.js"
import type { Counting, Protocol } from "./protocol.js"
import { prepareFor, send, targetOf, toOutgoing } from "./send.js"

/** One attempt. Counting is free, so it makes no `Spend`. */
export const countTokens = (
  own: Client,
  counting: Counting,
  request: ModelRequest
): Effect.Effect<TokenCount, ModelError> =>
  Effect.useSpan(`count_tokens ${own.target.modelName}`, { kind: "client", captureStackTrace: false }, (span) =>
    Effect.gen(function* () {
      let count: number | undefined
      const protocol: Protocol = {
        ...own.protocol,
        path: (...call) => counting.path(own.protocol.path(...call)),
        decoder: (reply) => ({
          frame: () => reply.invalid("no token count"),
          body: (body) => {
            count = countOf(body[counting.field])
            if (count === undefined) reply.invalid("no token count")
            reply.progress = "closed"
          }
        })
      }
      const client = { ...own, protocol }
      const whole = yield* prepareFor(client, request, false, targetOf(own, own.target), own.target.defaultSettings)
      const prepared = { ...whole, body: counting.body(whole.body, whole.prompt) }
      const exchange: Exchange = {
        client,
        request,
        prepared,
        outgoing: toOutgoing(client, prepared, request),
        lookup: [yield* Effect.context<never>(), own.services],
        trace: { span, clock: yield* Effect.clock },
        emit: undefined
      }
      const attempt = newAttempt(exchange, 1, undefined)
      yield* send(exchange, attempt)
      return { inputTokens: count!, native: attempt.reply.relay?.rest }
    })
  )
