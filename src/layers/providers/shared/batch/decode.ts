// From the line of one item to its response and its `Spend`, by the same code as for a plain call.
import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import type { Job, SentBatch, Shape } from "../../../../schema/batch/job.js"
import type { JsonObject } from "../../../../schema/internal/json.js"
import { user } from "../../../../schema/Message.js"
import { ApiError, type MappingError, type ModelError, ResponseParseError } from "../../../../schema/ModelError.js"
import { ownerOf, type Spend, withCost } from "../../../../schema/spend/spend.js"
import * as Usage from "../../../../schema/Usage.js"
import type { Result } from "../../../../services/batch.js"
import type { ServiceLookup } from "../../../../services/internal/lookup.js"
import { secretsOf } from "../../../http/connection.js"
import { readErrorDetails } from "../../../http/errors/details.js"
import { replyError, type ReplyFailure } from "../../../http/errors/failures.js"
import type { Client } from "../client.js"
import { costOf, withAssumedTerms } from "../price.js"
import { toResponse } from "../reply/response.js"
import { prepare, type Prepared } from "../request/prepare.js"
import { finishReply, newReply, targetOf } from "../send.js"
import type { Outcome } from "./api.js"
import { echoesIn } from "./echoes.js"

export interface Decoded extends Result {
  readonly index: number
  /** Absent where nothing was billed. */
  readonly spend?: Spend
  readonly isReported?: boolean
  readonly warning?: string | undefined
}

/** Only the tools and the output decide how a reply is read, so any message will do. */
const prepareShape = (client: Client, shape: Shape): Either.Either<Prepared, MappingError> => {
  const { tools, output, maxTokens, stops, asked, diagnostics } = shape
  const request = { messages: [user(".")], tools, output }
  return Either.map(prepare(request, false, client.protocol, targetOf(client, client.target), {}), (prepared) => ({
    ...prepared,
    prompt: { ...prepared.prompt, settings: { maxTokens } },
    hasDefaultLimit: maxTokens === undefined,
    ...{ stops, diagnostics, asked: { ...asked, serviceTier: "batch" } }
  }))
}

const UNFINISHED = {
  expired: {
    kind: "timeout",
    message: "The batch expired before this item was run. Submit it again, without the items that succeeded."
  },
  cancelled: { kind: "unknown", message: "The batch was cancelled before this item was run." }
} as const

/** `outcome` is absent for an item of which the provider says nothing. */
export const makeDecoder = (
  client: Client,
  { shapes, senders }: Job,
  batch: SentBatch,
  lookup: ServiceLookup
): ((index: number, outcome: Outcome | undefined) => Decoded) => {
  const { connection, protocol, target } = client
  const prepared = new Map<number, Either.Either<Prepared, MappingError>>()

  const errorOf = (status: number, failure: ReplyFailure): ModelError => {
    const said = failure.type === "provider" && (readErrorDetails(failure.body).message ?? JSON.stringify(failure.body))
    const context = {
      url: connection.origin.href,
      prompts: () => echoesIn(said || ""),
      secrets: () => secretsOf(connection, Redacted.value(connection.headers)),
      attempts: 1,
      // This keeps the provider's whole error, as a `Redacted`.
      isNative: true
    }
    return replyError(context, { status, headers: {} }, failure, 0)
  }

  const readReply = (index: number, body: JsonObject): Omit<Decoded, "id" | "index"> => {
    const [shape, sender] = [batch.shapes[index]!, batch.senders[index]!]
    if (!prepared.has(shape)) prepared.set(shape, prepareShape(client, shapes[shape]!))
    const plan = prepared.get(shape)!
    if (Either.isLeft(plan)) return { result: Either.left(plan.left) }
    const reply = newReply(client, plan.right)
    const decoder = protocol.decoder(reply)
    decoder.body(body)
    if (reply.progress === "partial") reply.invalid("no whole answer")
    const failure = finishReply(reply, decoder)
    const { reported } = reply
    if (failure && !reported) return { result: Either.left(errorOf(200, failure)) }

    // OpenAI and Gemini name the ordinary tier in a batch's replies.
    const usage = withAssumedTerms(plan.right, Usage.make(Object.assign({}, reported?.usage, { serviceTier: "batch" })))
    let warning: string | undefined
    const call = { client, prepared: plan.right, lookup }
    const cost = reported && costOf(call, reply, batch.createdAt, usage, (text) => (warning = text))
    const unpriced: Spend = {
      id: `${batch.id}:${index}`,
      at: new Date(batch.createdAt).toISOString(),
      providerName: target.providerName,
      modelName: target.modelName,
      accounts: senders[sender]!.accounts,
      ...ownerOf(senders[sender]),
      outcome: failure ? "failure" : "success",
      usage,
      partial: false
    }
    const spend = withCost(unpriced, undefined, cost)
    const result = failure ? Either.left(errorOf(200, failure)) : Either.right(toResponse(reply, plan.right, spend))
    return { result, spend, isReported: reported !== undefined, warning }
  }

  return (index, outcome) => {
    const id = batch.ids[index]!
    const failed = (error: ModelError): Decoded => ({ id, index, result: Either.left(error) })
    switch (outcome?.type) {
      case undefined:
        return failed(new ResponseParseError({ message: `The results of ${batch.id} have no line for this item.` }))
      case "reply":
        return { id, index, ...readReply(index, outcome.body) }
      case "error":
        return failed(errorOf(outcome.status, { type: "provider", body: outcome.body }))
      default:
        return failed(new ApiError({ ...UNFINISHED[outcome!.type], type: `batch_${outcome!.type}` }))
    }
  }
}
