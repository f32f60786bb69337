import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { nearest } from "./internal/nearest.js"
import { DecimalText } from "./spend/decimal.js"

const RETRYABLE_KINDS = ["conflict", "rate_limit", "server", "timeout", "overloaded", "transport"] as const

/** What went wrong at a provider, in the same words for all of them. */
export const ApiErrorKind = Schema.Literal(
  ...RETRYABLE_KINDS,
  "invalid_request",
  "authentication",
  "billing",
  "permission",
  "not_found",
  "request_too_large",
  "unknown"
)
export type ApiErrorKind = typeof ApiErrorKind.Type

const mayPass = (kind: ApiErrorKind, status = 0): boolean =>
  kind === "unknown"
    ? status < 400 || status >= 500 || [408, 409, 429].includes(status)
    : RETRYABLE_KINDS.some((retryable) => retryable === kind)

const apiErrorFields = {
  kind: ApiErrorKind,
  /** The provider's words, on one line, cut to 512 bytes, without keys, echoes of the prompt or refused output. */
  message: Schema.String,
  /** Whether the same request may succeed later. It follows from `kind` unless it is given. */
  retryable: Schema.Boolean,
  statusCode: optional(Schema.Int),
  /** The provider's own name for the error. */
  type: optional(Schema.String),
  requestId: optional(Schema.String),
  /** How long the provider asked to wait, in milliseconds. */
  retryAfter: optional(Schema.Finite),
  /** True when the provider says that the input did not fit the model's window. */
  contextOverflow: optional(Schema.Boolean),
  /** True when the provider refused the model's own tool call or structured output, and not the request. */
  malformedOutput: optional(Schema.Boolean),
  /** How many times the request was sent. */
  attempts: optional(Schema.Int),
  /** For `request.native` and for a batch's item: the provider's whole error, without keys. It may quote the prompt. */
  native: optional(Schema.RedactedFromSelf(Schema.String)),
  /** The network error, when there was one. */
  cause: optional(Schema.Defect)
}

/** The provider refused or failed, or could not be reached. */
export class ApiError extends Schema.TaggedError<ApiError>()("ApiError", apiErrorFields) {
  // Decoding is safe, as both arguments pass through. A field's own default could not depend on `kind`.
  // @effect-diagnostics-next-line overriddenSchemaConstructor:off
  constructor(
    fields: Omit<Schema.Struct.Type<typeof apiErrorFields>, "retryable"> & { readonly retryable?: boolean | undefined },
    options?: Schema.MakeOptions
  ) {
    super({ ...fields, retryable: fields.retryable ?? mayPass(fields.kind, fields.statusCode) }, options)
  }

  override toString(): string {
    const details = [this.kind, this.statusCode && `HTTP ${this.statusCode}`, this.type].filter(Boolean).join(", ")
    return `ApiError (${details}): ${this.message}${this.requestId ? ` [request ${this.requestId}]` : ""}`
  }
}

/** The request cannot be sent as it is. Nothing reached the network. */
export class MappingError extends Schema.TaggedError<MappingError>()("MappingError", {
  /** A code for programs, such as `invalidRequest`, `unsupportedMedia` or `cacheTtlOrder`. More may be added. */
  reason: Schema.String,
  message: Schema.String
}) {}

/** The request guard stopped a real request. */
export class RequestBlocked extends Schema.TaggedError<RequestBlocked>()("RequestBlocked", {
  /** Without credentials or query. */
  url: Schema.String
}) {
  override get message(): string {
    return `Real model requests are blocked, so nothing was sent to ${this.url}. Provide a test model, or RequestGuard.allow.`
  }
}

/** The provider answered with something that is not a reply in its protocol. */
export class ResponseParseError extends Schema.TaggedError<ResponseParseError>()("ResponseParseError", {
  message: Schema.String
}) {}

/** The conversation was measured before sending and does not fit the model. */
export class ContextLimitExceeded extends Schema.TaggedError<ContextLimitExceeded>()("ContextLimitExceeded", {
  tokens: Schema.Number,
  inputLimit: Schema.Number
}) {
  override get message(): string {
    return `The request holds about ${this.tokens} tokens and must stay under ${this.inputLimit}. Shorten the history or lower maxTokens.`
  }
}

/** A spending limit was reached, so the request was not sent. */
export class BudgetExceeded extends Schema.TaggedError<BudgetExceeded>()("BudgetExceeded", {
  /**
   * `unpriced`: a dollar limit cannot be kept, because a request had no known price. `busy`: the limit is not reached,
   * but calls in flight have reserved what is left, for longer than this call could wait. `batch`: the most that
   * a batch can cost is more than is left.
   */
  reason: Schema.Literal("usd", "tokens", "unpriced", "busy", "batch"),
  limit: DecimalText,
  used: DecimalText,
  /** With `unpriced`, the model as `provider/model`, and the rate that it lacks if it has others. */
  model: Schema.optional(Schema.String),
  rate: Schema.optional(Schema.String),
  /** With `batch`, what `limit` and `used` count. */
  unit: Schema.optional(Schema.Literal("usd", "tokens"))
}) {
  override get message(): string {
    return {
      batch: `The batch may cost more than is left of the budget of ${this.unit === "tokens" ? `${this.limit} tokens` : `$${this.limit}`}, so it was not sent. Set maxTokens so that each item reserves less, submit fewer items, or raise the limit.`,
      usd: `The budget of $${this.limit} is used up: $${this.used} was spent. Raise the limit to go on.`,
      tokens: `The budget of ${this.limit} tokens is used up: ${this.used} were spent. Raise the limit to go on.`,
      unpriced: `The budget of $${this.limit} cannot be kept, as a call to ${this.model ?? "a model"} had no known cost. Give the model ${this.rate ? `the rate ${this.rate}` : "a price"}, or allow unpriced replies.`,
      busy: "Calls in flight have reserved what is left of the budget, and none ended in time. Try again, or set maxTokens so that each call reserves less."
    }[this.reason]
  }
}

/** Every model of a fallback list failed. */
export class FallbackExhausted extends Schema.TaggedError<FallbackExhausted>()("FallbackExhausted", {
  failures: Schema.Array(
    Schema.Struct({
      modelName: Schema.String,
      providerName: Schema.String,
      error: Schema.suspend((): Schema.Schema<ModelError, unknown> => ModelError)
    })
  )
}) {
  override get message(): string {
    const each = this.failures.map(
      ({ providerName, modelName, error }) => `${providerName}/${modelName}: ${error.message}`
    )
    return `Every model failed. ${each.join("; ")}`
  }
}

/** A test model was called more often than its script allows. */
export class ScriptExhausted extends Schema.TaggedError<ScriptExhausted>()("ScriptExhausted", {
  /** Counted from 1. */
  call: Schema.Int
}) {
  override get message(): string {
    return `The test model has no reply left for call ${this.call}. Add one to its script.`
  }
}

/** Code that was plugged into heddle failed: a hook, a model function or an adapter of your own. */
export class ExtensionError extends Schema.TaggedError<ExtensionError>()("ExtensionError", {
  source: Schema.String,
  cause: Schema.Defect
}) {
  override get message(): string {
    // Other errors may quote what they were given.
    const known =
      Predicate.isTagged(this.cause, "StoreUnavailable") && this.cause instanceof Error && this.cause.message
    return `${this.source} failed. ${known || "Its own error is this error's cause."}`
  }
}

/** All the ways in which a model call fails. This list will not grow, so it can be handled exhaustively. */
export type ModelError =
  | ApiError
  | MappingError
  | RequestBlocked
  | ResponseParseError
  | ContextLimitExceeded
  | BudgetExceeded
  | FallbackExhausted
  | ScriptExhausted
  | ExtensionError
export const ModelError: Schema.Schema<ModelError, unknown> = Schema.compose(
  Schema.Unknown,
  Schema.Union(
    ApiError,
    MappingError,
    RequestBlocked,
    ResponseParseError,
    ContextLimitExceeded,
    BudgetExceeded,
    FallbackExhausted,
    ScriptExhausted,
    ExtensionError
  )
)

/** A layer cannot be built from its options or its environment. */
export class SetupError extends Schema.TaggedError<SetupError>()("SetupError", { message: Schema.String }) {}

/** No preset or alias has this name. */
export class UnknownPreset extends Schema.TaggedError<UnknownPreset>()("UnknownPreset", {
  name: Schema.String,
  available: Schema.Array(Schema.String)
}) {
  override get message(): string {
    return `There is no preset named "${this.name}". The nearest are ${nearest(this.name, this.available, 3).join(", ")}.`
  }
}
