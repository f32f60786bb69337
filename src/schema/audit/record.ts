import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { Outline } from "../cache/outline.js"
import { JsonObject } from "../internal/json.js"
import { Spend } from "../spend/spend.js"

export const AUDIT_FORMAT = { format: "heddle.audit", version: 1 } as const

/**
 * How much of a request a record holds. `metadataOnly`: no headers and no body. `redactedPayloads`: both, without
 * credentials but with the prompt. `fullPayloads`: both as they were sent, keys included.
 */
export const AuditPolicy = Schema.Literal("metadataOnly", "redactedPayloads", "fullPayloads")
export type AuditPolicy = typeof AuditPolicy.Type

/** One HTTP attempt: the request after all merges, and how it ended. It never holds the reply. */
export const AuditRecord = Schema.Struct({
  format: Schema.Literal(AUDIT_FORMAT.format),
  version: Schema.Literal(AUDIT_FORMAT.version),
  ...Spend.fields,
  /** `blocked`: the request guard stopped it. */
  outcome: Schema.Literal(...Spend.fields.outcome.literals, "blocked"),
  /** Absent when the provider reported none. */
  usage: optional(Spend.fields.usage),
  status: optional(Schema.Int),
  error: optional(Schema.Struct({ type: Schema.String, message: Schema.String })),
  durationMillis: Schema.Number,
  /** Counted from 1 within a call. */
  attempt: Schema.Int,
  stream: Schema.Boolean,
  /** `cache: "auto"` placed all of its cache points. */
  automaticPoints: optional(Schema.Literal(true)),
  method: Schema.String,
  url: Schema.String,
  metadata: JsonObject,
  headers: optional(Schema.Record({ key: Schema.String, value: Schema.String })),
  body: optional(JsonObject),
  /** In place of the body, under the option `digests`. */
  outline: optional(Outline)
})
export interface AuditRecord extends Schema.Schema.Type<typeof AuditRecord> {}
