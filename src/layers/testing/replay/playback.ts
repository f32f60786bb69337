import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { digestJson } from "../../../schema/internal/digest.js"
import { isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { textOf } from "../../../schema/internal/wire.js"
import { MappingError } from "../../../schema/ModelError.js"
import { blockedRequestError } from "../../../services/internal/guard.js"
import { markOffline } from "../../../services/internal/httpClientMarks.js"
import { DERIVED_KEY_PREFIX } from "../../providers/shared/openai/cache.js"
import { compare } from "./difference.js"
import { type Exchange, hasNoBody, maskFor, storedRequest } from "./exchange.js"
import { redactBody } from "./redactBody.js"

export interface Recorded {
  readonly line: number
  readonly record: Exchange
}

/** That key follows from the session's id, which is random unless the caller gave one. */
const withoutDerivedKey = (body: Json): Json =>
  isObject(body) && textOf(body.prompt_cache_key)?.startsWith(DERIVED_KEY_PREFIX)
    ? { ...body, prompt_cache_key: undefined }
    : body

/** The host is left out, so that a recording made through a proxy or on a passing port still matches. */
const identityOf = ({ method, url, body }: Exchange["request"]): JsonObject => ({
  method,
  path: new URL(url).pathname,
  // The release that made a recording may have hidden less.
  body: withoutDerivedKey(redactBody(body))
})

const mismatch = (file: string, recorded: Arr.NonEmptyReadonlyArray<Recorded>, sent: JsonObject): MappingError => {
  const nearest = recorded
    .map(({ line, record }) => ({ line, ...compare(identityOf(record.request), sent) }))
    .reduce((best, next) => (next.likeness > best.likeness ? next : best))
  return new MappingError({
    reason: "notRecorded",
    message:
      `No exchange in ${file} matches this request. The nearest, on line ${nearest.line}, first differs at ` +
      `${nearest.firstDifference}. If the change is meant, record it again.`
  })
}

/** Equal requests get their recorded replies in order, and then the last one again. */
export const playback = (file: string, recorded: Arr.NonEmptyReadonlyArray<Recorded>): HttpClient.HttpClient => {
  const queues = Arr.groupBy(recorded, ({ record }) => digestJson(identityOf(record.request)))
  return markOffline(
    HttpClient.make((request) =>
      Effect.suspend(() => {
        const sent = identityOf(storedRequest(request, maskFor(request)))
        const queue = queues[digestJson(sent)]
        if (queue === undefined) return Effect.fail(blockedRequestError(request, mismatch(file, recorded, sent)))
        const { status, headers, body, encoding } = (queue.length > 1 ? queue.shift()! : queue[0]).record.response
        const bytes = hasNoBody(status) ? null : Buffer.from(body, encoding)
        return Effect.succeed(HttpClientResponse.fromWeb(request, new Response(bytes, { status, headers })))
      })
    )
  )
}
