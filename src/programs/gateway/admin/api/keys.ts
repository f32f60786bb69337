// OpenRouter's key management, in its own words. The fields that it lacks are marked as heddle's.
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Schema from "effect/Schema"
import { NullOr, optional } from "effect/Schema"
import { KeyId, KeyName, Per, Scope, TeamName } from "../../config/access.js"
import { Count, Instant, ModelNames, Usd } from "../../config/fields.js"
import { data, describe, errorReply, PageSize, strict } from "./fields.js"

export const RESETS = { day: "daily", week: "weekly", month: "monthly" } as const satisfies Record<
  typeof Per.Type,
  string
>

const Reset = Schema.Literal(...Object.values(RESETS))

const Cache = strict({ auto: optional(Schema.Boolean), keep_warm: optional(Schema.Boolean) })

/** What both a key's holder and an admin are told. */
const useFields = {
  label: describe(Schema.String, "The key's first and last few characters, or its id if it is in the config"),
  limit: describe(NullOr(Schema.Number), "The key's own budget, in US dollars"),
  limit_remaining: describe(NullOr(Schema.Number), "What is left of it"),
  limit_reset: describe(NullOr(Reset), "When it starts again, in UTC. Null for never"),
  usage: describe(Schema.Number, "US dollars, over all time"),
  usage_daily: Schema.Number,
  usage_weekly: Schema.Number,
  usage_monthly: Schema.Number,
  expires_at: NullOr(Schema.String),
  workspace_id: describe(Schema.String, "The key's team, or an empty text"),
  creator_user_id: describe(NullOr(Schema.String), "Who added it"),
  include_byok_in_limit: Schema.Literal(false),
  byok_usage: Schema.Literal(0),
  byok_usage_daily: Schema.Literal(0),
  byok_usage_weekly: Schema.Literal(0),
  byok_usage_monthly: Schema.Literal(0),
  // heddle's own
  id: describe(Schema.String, "The key's name in reports, logs and metrics"),
  team: NullOr(Schema.String),
  scopes: Schema.Array(Scope),
  models: NullOr(Schema.Array(Schema.String)),
  requests_per_minute: NullOr(Schema.Number),
  cache: NullOr(Cache)
}
export type KeyUse = Schema.Struct.Type<typeof useFields>

export const KeyEntry = Schema.Struct({
  hash: describe(Schema.String, "The key's SHA-256, which names it in paths"),
  name: Schema.String,
  disabled: Schema.Boolean,
  created_at: describe(Schema.String, "For a key of the config, when that was read"),
  updated_at: NullOr(Schema.String),
  external_user: Schema.Null,
  ...useFields,
  source: describe(Schema.Literal("database", "config"), "A key of the config can be revoked, but not changed")
}).annotations({ identifier: "Key" })
export type KeyEntry = typeof KeyEntry.Type

export const BudgetEntry = Schema.Struct({
  kind: Schema.Literal("key", "team"),
  name: describe(Schema.String, "The key's id, or the team's name"),
  team: optional(describe(Schema.String, "A key's team")),
  unit: Schema.Literal("usd", "tokens"),
  limit: describe(Schema.String, "A decimal"),
  used: describe(Schema.String, "A decimal, of the present period"),
  share: describe(Schema.Number, "What is used over the limit. 1 is all of it"),
  per: optional(Per),
  startedAt: optional(Schema.String),
  resetsAt: optional(Schema.String)
}).annotations({ identifier: "Budget" })

export const CurrentKey = Schema.Struct({
  ...useFields,
  limit_remaining: describe(NullOr(Schema.Number), "What the key can still spend, under its own budget and its team's"),
  is_management_key: Schema.Boolean,
  is_provisioning_key: Schema.Boolean,
  is_free_tier: Schema.Literal(false),
  organization_id: Schema.Null,
  allowed_data_regions: Schema.Tuple(Schema.Literal("global")),
  free_model_daily_requests: Schema.Struct({ limit: Schema.Number, remaining: Schema.Number, used: Schema.Number }),
  rate_limit: Schema.Struct({
    requests: describe(Schema.Number, "The lower of the key's and its team's, or -1 for none"),
    interval: Schema.String,
    note: Schema.String
  }),
  budgets: describe(Schema.Array(BudgetEntry), "The key's and its team's")
}).annotations({ identifier: "CurrentKey" })
export type CurrentKey = typeof CurrentKey.Type

/** Null takes a setting away. */
const settings = {
  limit: optional(NullOr(Usd)),
  limit_reset: optional(NullOr(Reset)),
  expires_at: optional(NullOr(Instant)),
  disabled: optional(Schema.Boolean),
  workspace_id: optional(describe(NullOr(TeamName), "The same as team")),
  include_byok_in_limit: optional(describe(Schema.Boolean, "It has no effect: all spend counts")),
  // heddle's own
  team: optional(NullOr(TeamName)),
  scopes: optional(Schema.Array(Scope)),
  models: optional(NullOr(ModelNames)),
  requests_per_minute: optional(NullOr(Count)),
  cache: optional(NullOr(Cache))
}

const NewKey = strict({
  name: KeyName,
  id: optional(KeyId),
  creator_user_id: optional(describe(NullOr(Schema.String), "It has no effect: the caller's key is recorded")),
  ...settings
})

const KeyUpdate = strict({ name: optional(KeyName), ...settings })
export type KeyUpdate = typeof KeyUpdate.Type

const KeyChangeEntry = Schema.Struct({
  at: Schema.String,
  by: describe(Schema.String, "key:ID for an admin key, cli:USER for the command line, or loopback"),
  action: Schema.Literal("add", "update", "revoke"),
  id: Schema.String,
  changed: describe(
    Schema.Record({ key: Schema.String, value: Schema.Unknown }),
    "The settings that it gave, as the config spells them. Null for one that it took away"
  )
}).annotations({ identifier: "KeyChange" })

const ByHash = Schema.Struct({ hash: Schema.String })

const Page = strict({
  include_disabled: optional(Schema.BooleanFromString),
  offset: optional(Schema.NumberFromString.pipe(Schema.int(), Schema.nonNegative())),
  limit: optional(PageSize(10_000, 100)),
  team: optional(describe(Schema.String, "Only this team's keys. An empty text stands for no team")),
  workspace_id: optional(describe(Schema.String, "The same as team"))
})

const [notFound, conflict] = [errorReply(404), errorReply(409)]

export const keysGroup = HttpApiGroup.make("keys")
  .add(
    HttpApiEndpoint.get("current", "/key")
      .addSuccess(data(CurrentKey))
      .addError(notFound)
      .annotate(OpenApi.Summary, "The caller's own limits and use. Any key may ask")
  )
  .add(
    HttpApiEndpoint.get("list", "/keys")
      .setUrlParams(Page)
      .addSuccess(data(Schema.Array(KeyEntry)))
      .annotate(OpenApi.Summary, "The keys that are not revoked, in the order of their ids")
  )
  .add(
    HttpApiEndpoint.post("add", "/keys")
      .setPayload(NewKey)
      .addSuccess(Schema.Struct({ data: KeyEntry, key: describe(Schema.String, "It is shown only here") }), {
        status: 201
      })
      .addError(conflict)
      .annotate(OpenApi.Summary, "Add a key")
  )
  .add(
    HttpApiEndpoint.get("get", "/keys/:hash")
      .setPath(ByHash)
      .addSuccess(data(KeyEntry))
      .addError(notFound)
      .annotate(OpenApi.Summary, "One key")
  )
  .add(
    HttpApiEndpoint.patch("update", "/keys/:hash")
      .setPath(ByHash)
      .setPayload(KeyUpdate)
      .addSuccess(data(KeyEntry))
      .addError(notFound)
      .addError(conflict)
      .annotate(OpenApi.Summary, "Change a key. Null takes a setting away")
  )
  .add(
    HttpApiEndpoint.del("revoke", "/keys/:hash")
      .setPath(ByHash)
      .addSuccess(Schema.Struct({ deleted: Schema.Literal(true) }))
      .addError(notFound)
      .annotate(OpenApi.Summary, "Revoke a key for good")
  )
  .add(
    HttpApiEndpoint.get("changes", "/admin/key-changes")
      .setUrlParams(strict({ offset: Page.fields.offset, limit: Page.fields.limit }))
      .addSuccess(data(Schema.Array(KeyChangeEntry)))
      .annotate(OpenApi.Summary, "Who changed which key, the latest first")
  )
