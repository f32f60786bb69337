// One request for vectors, as the attempt loop takes it: what is sent, how the reply is read, and what it costs.
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Redacted from "effect/Redacted"
import { withBill } from "../../../../schema/catalog/costAt.js"
import type { Cost } from "../../../../schema/Cost.js"
import { mergeHeaders } from "../../../../schema/internal/headers.js"
import { type JsonObject, overlayDefined } from "../../../../schema/internal/json.js"
import { type ModelError, ResponseParseError } from "../../../../schema/ModelError.js"
import { addSpend, type Spend, type Totals, withCost } from "../../../../schema/spend/spend.js"
import * as Usage from "../../../../schema/Usage.js"
import type { EmbedOptions } from "../../../../services/embeddingModel.js"
import { likelyUsage, quoteFor, requestOf } from "../../../../services/internal/embedding.js"
import { errorOf } from "../../../../services/internal/exit.js"
import { findService } from "../../../../services/internal/lookup.js"
import { catalogIn, guardedPrice } from "../../../../services/internal/price.js"
import { likeBill } from "../../../../services/internal/quote.js"
import { Pricing } from "../../../../services/Pricing.js"
import { identifySpend } from "../../../../services/spendScope.js"
import { endedEarly, outcomeOf } from "../../../http/accounting.js"
import { jsonReader } from "../../../http/body.js"
import { type Outgoing, urlOf } from "../../../http/connection.js"
import { execute } from "../../../http/execute.js"
import type { Attempt, Bill, Ending, Operation, Reader } from "../../../http/operation.js"
import type { Client } from "../client.js"
import type { Slice } from "./plan.js"
import type { Decoded, Wire } from "./wire.js"

/** All that an embedding layer fixes when it is built. */
export interface Embedder {
  readonly client: Client
  readonly wire: Wire
  readonly concurrency: number
}

/** One call to `embed`. Its requests add to it. */
export interface Call extends Embedder, Pick<Operation<unknown>, "lookup" | "trace"> {
  readonly options: EmbedOptions
  totals: Totals
  isEstimated: boolean
  /** The length that was asked for, or else that of the first vector. */
  dimensions: number | undefined
}

export const post = ({ connection, target }: Client, path: string, body: JsonObject): Outgoing => ({
  method: "POST",
  url: urlOf(connection, path),
  headers: mergeHeaders(
    { "content-type": "application/json", accept: "application/json" },
    Redacted.value(connection.headers),
    target.defaultSettings.extraHeaders
  ),
  body: Buffer.from(JSON.stringify(body))
})

export const send = <A>({ client }: Call, operation: Operation<A>): Effect.Effect<A, ModelError> =>
  Effect.uninterruptibleMask((restore) => execute(client, operation, restore))

/** What is wrong with a reply, as it completes "The reply held …". */
const faultOf = (call: Call, { texts }: Slice, { vectors, isTruncated }: Decoded): string | undefined => {
  if (vectors.length !== texts.length) return `${vectors.length} vectors for ${texts.length} texts`
  if (isTruncated) return "the vector of a text that the provider had cut short"
  for (const vector of vectors) {
    if (vector === undefined) return "a vector that is missing, or is not a list of finite numbers"
    call.dimensions ??= vector.length
    if (vector.length === call.dimensions) continue
    return call.options.dimensions === undefined
      ? `vectors of both ${call.dimensions} and ${vector.length} dimensions`
      : `a vector of ${vector.length} dimensions, where ${call.dimensions} were asked for`
  }
  return undefined
}

/** A deployment or a router has no price of its own, but its reply names the model behind it, or states its bill. */
const costOf = (
  { client, lookup }: Call,
  usage: Usage.Usage,
  { billed, modelName: answeredBy = client.last?.modelName }: Partial<Decoded>,
  at: number,
  warn: (message: string) => void
): Cost | undefined => {
  const { providerName, modelName } = client.target
  const price = (modelName: string): Cost | undefined =>
    guardedPrice(findService(lookup, Pricing), catalogIn(lookup), { providerName, modelName, usage, at }, warn)
  const priced = price(modelName) ?? (answeredBy === undefined ? undefined : price(answeredBy))
  return withBill(priced, billed)
}

/** A request that was left, or whose reply broke off, has still been worked on. One that got a refusal has not. */
const wasCutOff = (attempt: Attempt, exit: Ending): boolean => {
  const error = errorOf(exit)
  const isAnswer = error !== undefined && (error._tag !== "ApiError" || !["timeout", "transport"].includes(error.kind))
  return !isAnswer && endedEarly(attempt, exit)
}

/** Vectors are paid for even if they are of no use. */
const billOf = (call: Call, slice: Slice, attempt: Attempt, reply: Decoded | undefined, exit: Ending): Bill => {
  const { client, lookup, options } = call
  const partial = reply === undefined && wasCutOff(attempt, exit)
  // Some servers count every request as 0 tokens.
  const reported = reply?.tokens ? Usage.make({ inputTokens: reply.tokens }) : undefined
  const estimate = reported === undefined && (reply !== undefined || partial) ? likelyUsage(slice.texts) : undefined
  const charged = reported ?? estimate
  let warning: string | undefined
  const priced = charged && costOf(call, charged, reply ?? {}, attempt.at, (text) => (warning = text))
  const unpriced: Spend = {
    ...(attempt.hold?.identity ?? identifySpend(lookup[0], requestOf(options), client.target, attempt.at)),
    outcome: outcomeOf(exit),
    usage: reported ?? Usage.make({ requests: Number(reply !== undefined) }),
    partial
  }
  const spend = withCost(unpriced, estimate, priced ?? (estimate && likeBill(client.last?.billed)))
  call.totals = addSpend(call.totals, spend)
  call.isEstimated ||= estimate !== undefined
  if (Exit.isSuccess(exit)) {
    const billed = reply?.billed === undefined ? undefined : spend
    client.last = { outputTokens: 0, modelName: billed ? undefined : reply?.modelName, billed, terms: undefined }
  }
  return { spend, isReported: reported !== undefined, metadata: options.metadata, warning }
}

const readerOf = (call: Call, slice: Slice, attempt: Attempt): Reader<ReadonlyArray<Float32Array>> => {
  let reply: Decoded | undefined
  const json = jsonReader(
    attempt,
    "vectors",
    (body) => (reply = call.wire.decode(body, attempt.head!.headers, call.options))
  )
  const check = (): ResponseParseError | undefined => {
    const fault = faultOf(call, slice, reply!)
    if (fault === undefined) return undefined
    return new ResponseParseError({ message: `The reply from ${new URL(attempt.url).origin} held ${fault}.` })
  }
  return {
    ...json,
    end: (...ending) => json.end(...ending) ?? check(),
    bill: (exit) => billOf(call, slice, attempt, reply, exit),
    result: () => reply!.vectors as ReadonlyArray<Float32Array>
  }
}

export const operationOf = (call: Call, slice: Slice): Operation<ReadonlyArray<Float32Array>> => {
  const { client, wire, lookup, trace, options } = call
  const { extraBody, firstEventTimeoutMillis } = client.target.defaultSettings
  const body = overlayDefined(overlayDefined(wire.encode(slice.texts, options), client.extraBody), extraBody)
  return {
    lookup,
    trace,
    firstEventTimeoutMillis,
    outgoing: post(client, wire.path, body),
    prompts: () => slice.texts,
    quote: () => ({
      ...quoteFor(slice.texts, requestOf(options), client.target, lookup, catalogIn(lookup)),
      pricedAs: client.last?.modelName,
      billed: client.last?.billed
    }),
    reader: (attempt) => readerOf(call, slice, attempt)
  }
}
