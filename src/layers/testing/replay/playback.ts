import * as HttpClient from "@effect/platform/HttpClient"
import * as HttpClientResponse from "@effect/platform/HttpClientResponse"
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { digestJson } from "../../../schema/internal/digest.js"
import { isList, isObject, type Json, type JsonObject } from "../../../schema/internal/json.js"
import { textOf } from "../../../schema/internal/wire.js"
import { MappingError } from "../../../schema/ModelError.js"
import { blockedRequestError } from "../../../services/internal/guard.js"
import { markOffline } from "../../../services/internal/httpClientMarks.js"
import { DERIVED_KEY_PREFIX } from "../../providers/shared/openai/cache.js"
import { type Exchange, hasNoBody, maskFor, redactBody, storedRequest } from "./exchange.js"

interface Comparison {
  /** Its path, with sizes and numbers, and no text but a model's name. */
  readonly firstDifference: string | undefined
  /** It grows with all that is the same, also after the first difference. */
  readonly similarity: number
}

const summarize = (value: Json | undefined): string => {
  if (value === undefined) return "nothing"
  if (typeof value === "string") return `text of length ${value.length}`
  if (isList(value)) return "a list"
  return isObject(value) ? "an object" : String(value)
}

const commonLength = (a: string, b: string): number => {
  let at = 0
  while (at < a.length && a[at] === b[at]) at++
  return at
}

const QUOTED_PATHS = new Set(["method", "path", "body.model"])

const describe = (old: Json | undefined, now: Json | undefined, path: string): string => {
  const sizes = `it has ${summarize(old)}, and the request has ${summarize(now)}`
  if (typeof old !== "string" || typeof now !== "string") return `${path}: ${sizes}`
  return QUOTED_PATHS.has(path)
    ? `${path}: it has ${old}, and the request has ${now}`
    : `${path}: from character ${commonLength(old, now)}; ${sizes}`
}

/** The order of an object's keys does not count, as it does not to a provider. */
const compare = (recorded: Json, sent: Json): Comparison => {
  let firstDifference: string | undefined
  let similarity = 0
  const walk = (old: Json | undefined, now: Json | undefined, path: string): void => {
    if (isList(old) && isList(now)) {
      for (let at = 0; at < Math.max(old.length, now.length); at++) walk(old[at], now[at], `${path}[${at}]`)
    } else if (isObject(old) && isObject(now)) {
      const [before, after] = [new Map(Object.entries(old)), new Map(Object.entries(now))]
      for (const key of new Set([...after.keys(), ...before.keys()])) {
        walk(before.get(key), after.get(key), path === "" ? key : `${path}.${key}`)
      }
    } else {
      if (typeof old === "string" && typeof now === "string") similarity += commonLength(old, now)
      similarity += old === now ? 1 : -1
      if (old !== now) firstDifference ??= describe(old, now, path)
    }
  }
  walk(recorded, sent, "")
  return { firstDifference, similarity }
}

interface Recorded {
  readonly line: number
  readonly record: Exchange
}

/** That key follows from the session's id, which is random unless the caller gave one. */
const withoutDerivedKey = (body: Json): Json =>
  isObject(body) && textOf(body.prompt_cache_key)?.startsWith(DERIVED_KEY_PREFIX)
    ? { ...body, prompt_cache_key: undefined }
    : body

/** The host is left out, so that a recording made through a proxy or on a temporary port still matches. */
const identityOf = ({ method, url, body }: Exchange["request"]): JsonObject => ({
  method,
  path: new URL(url).pathname,
  // The release that made a recording may have hidden less.
  body: withoutDerivedKey(redactBody(body))
})

const mismatch = (file: string, recorded: Arr.NonEmptyReadonlyArray<Recorded>, sent: JsonObject): MappingError => {
  const nearest = recorded
    .map(({ line, record }) => ({ line, ...compare(identityOf(record.request), sent) }))
    .reduce((best, next) => (next.similarity > best.similarity ? next : best))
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
