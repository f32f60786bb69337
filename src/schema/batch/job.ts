import * as Schema from "effect/Schema"
import { NonNegativeInt, optional } from "effect/Schema"
import { JsonObject } from "../internal/json.js"
import { Protocol } from "../ModelProfile.js"
import { ModelRequest } from "../ModelRequest.js"
import { Diagnostic } from "../ModelResponse.js"
import { Spend } from "../spend/spend.js"
import { Usage } from "../Usage.js"

export const JOB_FORMAT = { format: "heddle.batch", version: 1 } as const

/** What is needed to read the reply to a request, which many requests share. */
export const Shape = Schema.Struct({
  /** The output's mode is the one that was chosen. */
  ...ModelRequest.pick("tools", "output").fields,
  maxTokens: optional(NonNegativeInt),
  /** The stop sequences at which heddle cuts the reply itself. */
  stops: Schema.Array(Schema.String),
  asked: Usage.pick("region", "providerToolCalls"),
  diagnostics: Schema.Array(Diagnostic)
})
export interface Shape extends Schema.Schema.Type<typeof Shape> {}

/** Whose a request is. */
export const Sender = Schema.Struct({
  ...Spend.pick("runId", "conversationId", "sessionId", "agentName").fields,
  /** Without credentials. */
  metadata: optional(JsonObject),
  accounts: Schema.Array(Schema.String),
  /** Those of them that a `SpendStore` keeps. */
  storedAccounts: Schema.Array(Schema.String)
})
export interface Sender extends Schema.Schema.Type<typeof Sender> {}

/** One batch at the provider. Its items are in columns, which take a third of the memory of rows. */
export const SentBatch = Schema.Struct({
  /** The provider's own. */
  id: Schema.NonEmptyString,
  /** A digest of its content. The provider knows each item by this and the item's place. */
  key: Schema.String.pipe(Schema.pattern(/^[\da-f]{32}$/, { description: "32 hexadecimal digits" })),
  /** In milliseconds since the epoch. */
  createdAt: NonNegativeInt.pipe(Schema.lessThan(8e15)),
  /** The answer to its creation was lost, and only its size and age say that it is the one. Its results will tell. */
  isUnconfirmed: optional(Schema.Literal(true)),
  /** How many reservations were made for it. */
  reservations: NonNegativeInt,
  /** The caller's own. */
  ids: Schema.Array(Schema.String),
  /** Each item's place in the job's `shapes`. */
  shapes: Schema.Array(NonNegativeInt),
  /** Each item's place in the job's `senders`. */
  senders: Schema.Array(NonNegativeInt)
})
export interface SentBatch extends Schema.Schema.Type<typeof SentBatch> {}

const Fields = Schema.Struct({
  format: Schema.Literal(JOB_FORMAT.format),
  version: Schema.Literal(JOB_FORMAT.version),
  /** As `provider/model`. */
  model: Schema.String,
  protocol: Protocol,
  batches: Schema.Array(SentBatch),
  /** The items that could not be sent, with the fields of each one's `MappingError`. */
  refused: Schema.Array(Schema.Struct({ id: Schema.String, reason: Schema.String, message: Schema.String })),
  shapes: Schema.Array(Shape),
  senders: Schema.Array(Sender)
})

/** Submitted items, as plain JSON. It holds their ids, tools and schemas, and no message and no key. */
export interface Job extends Schema.Schema.Type<typeof Fields> {}

export const Job: Schema.Schema<Job> = Fields.pipe(
  Schema.filter(
    ({ batches, shapes, senders }) =>
      batches.every(({ ids, reservations, ...places }) => {
        const refer = (column: ReadonlyArray<number>, { length }: ReadonlyArray<unknown>): boolean =>
          column.length === ids.length && column.every((place) => place < length)
        return reservations <= ids.length && refer(places.shapes, shapes) && refer(places.senders, senders)
      }),
    { description: "a job as Batch.submit gave it" }
  )
)
