import * as HttpApi from "@effect/platform/HttpApi"
import * as HttpApiEndpoint from "@effect/platform/HttpApiEndpoint"
import * as HttpApiGroup from "@effect/platform/HttpApiGroup"
import * as OpenApi from "@effect/platform/OpenApi"
import * as Schema from "effect/Schema"
import { data, describe, errorReply } from "./fields.js"
import { keysGroup } from "./keys.js"
import { reportsGroup } from "./reports.js"

const Status = Schema.Struct({
  key: Schema.optional(describe(Schema.String, "The id of the caller's key")),
  hasKeys: describe(Schema.Boolean, "Without keys it serves this machine alone, and its first key ends that"),
  simulated: describe(Schema.Boolean, "The simulator answers, so every figure is made up"),
  demo: describe(Schema.Boolean, "Its traffic is made up too, and it needs no key although it has some"),
  hasDatabase: describe(Schema.Boolean, "Without one it keeps no keys, requests or losses"),
  hasDoctor: describe(Schema.Boolean, "Whether it examines requests for losses"),
  teams: Schema.Array(Schema.String),
  exampleModel: describe(Schema.String, "A model that it serves"),
  now: Schema.String
})

const gatewayGroup = HttpApiGroup.make("gateway")
  .add(
    HttpApiEndpoint.get("status", "/status")
      .addSuccess(data(Status))
      .annotate(OpenApi.Summary, "How this gateway is set up")
  )
  .add(
    HttpApiEndpoint.post("refresh", "/catalog/refresh")
      .addSuccess(data(Schema.Struct({ generation: Schema.String })))
      .annotate(OpenApi.Summary, "Read the config again, on this replica")
  )
  .prefix("/admin")

export const AdminApi = HttpApi.make("admin")
  .add(keysGroup)
  .add(reportsGroup)
  .add(gatewayGroup)
  .addError(errorReply(400))
  .addError(errorReply(401))
  .addError(errorReply(403))
  .addError(errorReply(503))
  .prefix("/api/v1")
  .annotate(OpenApi.Title, "heddle gateway: admin API")
  .annotate(OpenApi.Version, "1")
  .annotate(OpenApi.Description, "It needs a key with the admin scope, or loopback on a gateway without keys.")
