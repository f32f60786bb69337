import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { readUsage as readAnthropicUsage } from "../../layers/providers/anthropic/usage.js"
import { readUsage as readOpenAiUsage } from "../../layers/providers/shared/openai/usage.js"
import { NOT_UTF8 } from "../../layers/stores/fileProblem.js"
import type { Line } from "../../layers/stores/jsonLines.js"
import { AUDIT_FORMAT } from "../../schema/audit/record.js"
import { Outline } from "../../schema/cache/outline.js"
import { protocolOf, type Reading, readRequest } from "../../schema/cache/read.js"
import { Cost } from "../../schema/Cost.js"
import { decodeInput } from "../../schema/internal/decodeInput.js"
import {
  isJson,
  isList,
  isObject,
  type Json,
  type JsonObject,
  MAX_JSON_DEPTH,
  parseJson
} from "../../schema/internal/json.js"
import { countOf, isPresent, objectOf, textOf } from "../../schema/internal/wire.js"
import { SetupError } from "../../schema/ModelError.js"
import * as Usage from "../../schema/Usage.js"

/**
 * One request of a log. A line with digests has no `texts` and no `settings`. Where the log has only the request's
 * `usage`, `outline.blocks` is empty.
 */
export interface ParsedEntry extends Pick<Reading, "outline">, Partial<Pick<Reading, "texts" | "settings">> {
  /** Set when several files are read. */
  readonly file?: string | undefined
  readonly line: number
  /** In milliseconds since the epoch. */
  readonly at: number | undefined
  readonly usage: Usage.Usage | undefined
  readonly cost: Cost | undefined
  /** The id of a gateway key, or the name of an agent. Never a secret. */
  readonly owner?: string | undefined
  /** The log's own id for the conversation. */
  readonly conversation?: string | undefined
  /** Known where the log shows the reply. */
  readonly endsInToolCall?: boolean | undefined
  /** It was sent only to keep the cache warm. */
  readonly isRenewal?: boolean | undefined
}

/** A line that is of no use. */
export interface Skip extends Pick<ParsedEntry, "file" | "line"> {
  readonly reason: string
}

export type LogItem = Either.Either<ParsedEntry, Skip>

const EXPECTED_LINE =
  '{"url": "https://api.anthropic.com/v1/messages", "body": {…}}, with "at" (an ISO time) and "usage" if you have them'

const decodeOutline = decodeInput(Outline, "ignore")
const isCost = Schema.is(Cost)
const isUsage = Schema.is(Usage.Usage)

/** In heddle's terms, or as the provider sent it. */
const usageOf = (given: Json | undefined, { protocol }: Outline): Usage.Usage | undefined => {
  const counts = objectOf(typeof given === "string" ? parseJson(given) : given)
  // A record of heddle's own may also name a tier or list iterations.
  if (isUsage(counts)) return Usage.make(counts)
  if (countOf(counts.inputTokens) !== undefined) {
    // The Vercel AI SDK names the total as heddle does, and the cache's share otherwise.
    const all = { cacheReadTokens: counts.cachedInputTokens, ...objectOf(counts.inputTokenDetails), ...counts }
    return Usage.make(Object.fromEntries(Object.entries(all).map(([name, count]) => [name, countOf(count)])))
  }
  const metering =
    protocol === "anthropic"
      ? readAnthropicUsage(counts)
      : (readOpenAiUsage(counts, "prompt", "completion") ?? readOpenAiUsage(counts, "input", "output"))
  return metering?.usage.inputTokens ? metering.usage : undefined
}

/** `Date.parse` alone makes a date of nearly anything. */
const timeOf = (text: string): number => (/^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN)

const readingOf = (fields: JsonObject): Either.Either<Pick<ParsedEntry, "outline" | "texts" | "settings">, string> => {
  const { url, body: given, outline } = fields
  if (typeof url !== "string") return Either.left('It has no "url".')
  if (protocolOf(url) === undefined) {
    return Either.left("Its URL ends in none of /messages, /chat/completions and /responses.")
  }
  if (!isPresent(given) && isPresent(outline)) {
    return Either.mapBoth(decodeOutline(outline, "outline"), {
      onLeft: ({ message }) => message,
      onRight: (outline) => ({ outline })
    })
  }
  if (!isPresent(given)) {
    const fix = fields.format === AUDIT_FORMAT.format ? " Record with digests: true, or with payloads." : ""
    return Either.left(`It has no "body".${fix}`)
  }
  const body = typeof given === "string" ? parseJson(given) : given
  if (!isObject(body) || !isJson(body)) {
    return Either.left(`Its "body" is not a JSON object of at most ${MAX_JSON_DEPTH} levels.`)
  }
  const reading = readRequest({ url, body })!
  return reading.outline.blocks.length > 0 ? Either.right(reading) : Either.left('Its "body" holds no prompt.')
}

const ownerOf = ({ accounts, agentName }: JsonObject): string | undefined => {
  const key = (isList(accounts) ? accounts : []).map(textOf).find((account) => account?.startsWith("key:"))
  return key?.slice("key:".length) ?? textOf(agentName)
}

/** Gives the reason if the line is of no use, and `undefined` for an attempt that never reached a cache. */
const readEntry = ({ line, value, isNotUtf8 }: Line): Either.Either<ParsedEntry | undefined, string> => {
  if (isNotUtf8) return Either.left(`It ${NOT_UTF8}`)
  if (value === undefined) return Either.left("It is cut short or not JSON.")
  if (!isObject(value)) return Either.left("It is not a JSON object.")
  const isAudit = value.format === AUDIT_FORMAT.format
  if (isAudit && typeof value.version === "number" && value.version > AUDIT_FORMAT.version) {
    return Either.left(`It is in version ${value.version} of ${AUDIT_FORMAT.format}. Upgrade heddle.`)
  }
  if (isAudit && value.outcome !== "success" && !isPresent(value.usage)) return Either.right(undefined)
  const at = isPresent(value.at) ? timeOf(textOf(value.at)?.trim() ?? "") : undefined
  if (Number.isNaN(at)) return Either.left('Its "at" is not an ISO time, such as "2026-12-25T09:30:00Z".')

  return Either.map(readingOf(value), ({ outline, ...text }) => ({
    ...text,
    // Behind a proxy the URL names no vendor, but the record does.
    outline: isAudit ? { ...outline, provider: outline.provider ?? textOf(value.providerName) } : outline,
    line,
    at,
    usage: usageOf(value.usage, outline),
    cost: isAudit && isCost(value.cost) ? value.cost : undefined,
    owner: ownerOf(value),
    conversation: textOf(value.conversationId) ?? textOf(value.sessionId),
    isRenewal: value.renewal === true
  }))
}

const noRequestsError = (name: string, first: Skip | undefined): SetupError => {
  const why = first === undefined ? "" : ` Line ${first.line}: ${first.reason}`
  return new SetupError({ message: `${name} has no usable request.${why} Each line should be ${EXPECTED_LINE}.` })
}

/** Fails at the end if no line held a request. `name` stands for the log in that error. */
export const readEntries = <E, R>(
  name: string,
  lines: Stream.Stream<Line, E, R>
): Stream.Stream<LogItem, E | SetupError, R> =>
  Stream.suspend(() => {
    let firstSkip: Skip | undefined
    let hasRequest = false
    const read = (given: Line): ReadonlyArray<LogItem> =>
      Either.match(readEntry(given), {
        onLeft: (reason) => {
          const skip = { line: given.line, reason }
          firstSkip ??= skip
          return [Either.left(skip)]
        },
        onRight: (entry) => {
          hasRequest ||= entry !== undefined
          return entry === undefined ? [] : [Either.right(entry)]
        }
      })
    const end = Stream.suspend(() => (hasRequest ? Stream.empty : Stream.fail(noRequestsError(name, firstSkip))))
    return Stream.concat(Stream.mapConcat(lines, read), end)
  })
