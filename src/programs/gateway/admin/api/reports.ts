// What was spent, and on what. Money is in US dollars, as exact decimals in strings.
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as HttpApiSchema from "@effect/platform/HttpApiSchema"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"
import { Instant } from "../../config/fields.js"
import { data, describe, PageSize, strict } from "./fields.js"
import { BudgetEntry } from "./keys.js"

const selection = {
  since: optional(Instant),
  until: optional(describe(Instant, 'a time such as "2027-01-31" or "2027-01-31T12:00Z", which is itself left out')),
  team: optional(describe(Schema.String, "Only this team. An empty text stands for no team")),
  key: optional(describe(Schema.String, "Only the key with this id. An empty text stands for no key")),
  model: optional(describe(Schema.String, "Only this provider/model"))
}

const SpendRow = Schema.Struct({
  team: optional(Schema.String),
  key: optional(Schema.String),
  keyName: optional(describe(Schema.String, "Where the key has a name beside its id")),
  model: optional(Schema.String),
  day: optional(Schema.String),
  requests: describe(Schema.Number, "Calls to providers: each attempt and each renewal is one"),
  estimatedRequests: describe(Schema.Number, "Those that were charged by an estimate"),
  unpricedRequests: describe(Schema.Number, "Those that have no price, and that cost leaves out"),
  inputTokens: Schema.Number,
  cacheReadTokens: Schema.Number,
  cacheWriteTokens: Schema.Number,
  outputTokens: Schema.Number,
  totalTokens: Schema.Number,
  hitRate: describe(Schema.Number, "The share of the input that was read from the cache, from 0 to 1"),
  cost: optional(describe(Schema.String, "Absent where no cost is known")),
  saved: describe(Schema.String, "What the prompt cache saved. It may be negative")
}).annotations({ identifier: "SpendRow" })

const Rows = Schema.Array(SpendRow)

const Overview = Schema.Struct({
  total: SpendRow,
  days: describe(Rows, "Only days with an attempt"),
  teams: describe(Rows, "The filter on the team does not apply here, and likewise for keys and models"),
  keys: describe(Rows, "By key and team"),
  models: Rows
})

const Attempt = Schema.Struct({
  route: Schema.String,
  account: optional(Schema.String),
  outcome: describe(Schema.String, "success, interrupted, or the kind of failure"),
  status: optional(describe(Schema.Number, "The provider's, if it failed")),
  errorType: optional(Schema.String),
  inputTokens: optional(Schema.Number),
  cacheReadTokens: optional(Schema.Number),
  cacheWriteTokens: optional(Schema.Number),
  outputTokens: optional(Schema.Number),
  cost: optional(Schema.String),
  estimated: optional(Schema.Literal(true)),
  unpriced: optional(Schema.Literal(true))
})

const RequestEntry = Schema.Struct({
  id: describe(Schema.String, "Its X-Request-Id"),
  at: Schema.String,
  endpoint: describe(Schema.String, "Its path, or renewal"),
  team: optional(Schema.String),
  key: optional(Schema.String),
  model: optional(describe(Schema.String, "That of its last attempt")),
  status: describe(Schema.Number, "499 if the caller left"),
  millis: Schema.Number,
  cache: optional(describe(Schema.Literal("HIT", "MISS"), "Of the response cache")),
  brokeOff: optional(describe(Schema.Literal(true), "Its stream began, and ended in an error")),
  cost: optional(Schema.String),
  attempts: Schema.Array(Attempt)
}).annotations({ identifier: "Request" })

const RootCause = Schema.Struct({
  cause: describe(Schema.String, "One of the doctor's causes, such as systemChanged"),
  summary: Schema.String,
  fix: Schema.String,
  requests: Schema.Number,
  lostTokens: Schema.Number,
  lostCost: optional(describe(Schema.String, "What the fix would have saved. Absent where the model has no price"))
})

const KeyLosses = Schema.Struct({
  key: optional(Schema.String),
  keyName: optional(Schema.String),
  team: optional(Schema.String),
  lostCost: Schema.String,
  rootCauses: describe(Schema.Array(RootCause), "The costliest first"),
  keepWarmSaving: optional(
    describe(Schema.String, "Simulated, over the requests that did not have keepWarm. It may be negative")
  )
})

const Losses = Schema.Struct({
  lostCost: Schema.String,
  examinedRequests: Schema.Number,
  skippedRequests: describe(Schema.Number, "Those that the gateway was too busy to examine"),
  keys: describe(Schema.Array(KeyLosses), "The costliest first")
})

export type LossReport = typeof Losses.Type

export const reportsGroup = HttpApiGroup.make("reports")
  .add(
    HttpApiEndpoint.get("spend", "/spend")
      .setUrlParams(
        strict({
          ...selection,
          by: optional(describe(Schema.String, "Some of team, key, model and day, with commas. By default team,key")),
          format: optional(Schema.Literal("json", "csv"))
        })
      )
      .addSuccess(data(Rows))
      .addSuccess(HttpApiSchema.Text({ contentType: "text/csv" }))
      .annotate(OpenApi.Summary, "Requests, tokens, hit rate, cost and savings")
  )
  .add(
    HttpApiEndpoint.get("overview", "/overview")
      .setUrlParams(strict(selection))
      .addSuccess(data(Overview))
      .annotate(OpenApi.Summary, "The same by day, team, key and model at once")
  )
  .add(
    HttpApiEndpoint.get("budgets", "/budgets")
      .setUrlParams(strict({ team: optional(describe(Schema.String, "Only this team's, and those of its keys")) }))
      .addSuccess(data(Schema.Array(BudgetEntry)))
      .annotate(OpenApi.Summary, "Each budget's use, the fullest first. One in both units comes twice")
  )
  .add(
    HttpApiEndpoint.get("requests", "/requests")
      .setUrlParams(strict({ ...selection, limit: optional(PageSize(1000, 50)) }))
      .addSuccess(data(Schema.Array(RequestEntry)))
      .annotate(OpenApi.Summary, "Recent model requests with their attempts, the latest first")
  )
  .add(
    HttpApiEndpoint.get("losses", "/losses")
      .setUrlParams(strict(selection))
      .addSuccess(data(Losses))
      .annotate(OpenApi.Summary, "Why each key misses the prompt cache, over the UTC days that the range touches")
  )
  .prefix("/admin")
