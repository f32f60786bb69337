import * as HttpApiBuilder from "@effect/platform/HttpApiBuilder"
import * as HttpServerResponse from "@effect/platform/HttpServerResponse"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import { isSelected } from "../../../schema/spend/totals.js"
import type { StoreUnavailable } from "../../../services/spendStore.js"
import { allHolders, budgetUses, type Holder } from "../access/holders.js"
import type { LiveKey } from "../access/keyring.js"
import { addKey, changedSettings, type Editor, findKey, revokeKey, updateKey } from "../access/manage.js"
import { badField, GatewayError, noDatabase } from "../error.js"
import { hasKeys, type RequestContext } from "../pipeline/context.js"
import { AdminApi } from "./api/api.js"
import { visibleModels } from "./listings.js"
import { lossReport } from "./lossReport.js"
import { currentKey, keyEntries, withSettings } from "./openRouterKeys.js"
import { NO_ROW, parseDimensions, parseSelection, spendTables, type Table, toCsv } from "./spendReport.js"

/** The request that is being answered, which the gateway has let in. */
export class Caller extends Context.Tag("heddle/Gateway/Caller")<Caller, RequestContext>() {}

/** A store's message is for the operator, and names a file or a user. */
const answer = <A>(
  handle: (context: RequestContext) => Effect.Effect<A, GatewayError | StoreUnavailable>
): Effect.Effect<A, GatewayError> =>
  Effect.flatMap(Effect.orDie(Effect.serviceOptional(Caller)), (context) =>
    Effect.catchTag(handle(context), "StoreUnavailable", ({ message, isDropped }) => {
      if (isDropped) return new GatewayError({ status: 400, message })
      context.record.storeError = message
      return new GatewayError({
        status: 503,
        message: "The gateway's store cannot be used just now. Its log says why."
      })
    })
  )

const withData = <A>(handle: (context: RequestContext) => Effect.Effect<A, GatewayError | StoreUnavailable>) =>
  Effect.map(answer(handle), (data) => ({ data }))

/** For long replies, which hold only what their schema lists. To encode them by it would hold up other requests. */
const withManyRows = <A>(
  handle: (context: RequestContext) => Effect.Effect<A, GatewayError | StoreUnavailable>
): Effect.Effect<{ data: A } | HttpServerResponse.HttpServerResponse, GatewayError> =>
  Effect.map(withData(handle), (body) => HttpServerResponse.unsafeJson(body))

const needed = <A>(part: A | undefined): Either.Either<A & {}, GatewayError> => Either.fromNullable(part, noDatabase)

const editorOf = ({ state, key }: RequestContext): Editor => ({
  keyring: state.spend.keyring,
  roster: state.snapshot,
  by: key ? `key:${key.id}` : "loopback"
})

/** With the changes that other replicas have just made. */
const freshEditor = (context: RequestContext) => Effect.as(context.state.spend.keyring.refresh, editorOf(context))

const entryOf = (context: RequestContext) => (key: LiveKey) => Effect.map(keyEntries(context, [key]), ([it]) => it!)

const keys = HttpApiBuilder.group(AdminApi, "keys", (handlers) =>
  handlers
    .handle("current", () =>
      withData((context) =>
        context.key === undefined
          ? new GatewayError({ status: 404, message: "This gateway has no keys, and so no limits for one." })
          : Effect.flatMap(findKey(editorOf(context), context.key.sha256), (own) => currentKey(context, own))
      )
    )
    .handle(
      "list",
      ({ urlParams: { include_disabled, workspace_id, team: asked = workspace_id, offset = 0, limit = 100 } }) =>
        withManyRows((context) =>
          Effect.flatMap(freshEditor(context), ({ keyring, roster }) => {
            const isAsked = ({ key: { active, team = "" } }: LiveKey) =>
              (include_disabled || active !== false) && team === (asked ?? team)
            return keyEntries(
              context,
              keyring
                .list(roster)
                .filter(isAsked)
                .slice(offset, offset + limit)
            )
          })
        )
    )
    .handle("add", ({ payload }) =>
      answer((context) =>
        Effect.gen(function* () {
          const added = yield* addKey(editorOf(context), yield* withSettings({ id: payload.id }, payload))
          return { data: yield* entryOf(context)(added), key: added.secret }
        })
      )
    )
    .handle("get", ({ path: { hash } }) =>
      withData((context) =>
        freshEditor(context).pipe(
          Effect.flatMap((editor) => findKey(editor, hash)),
          Effect.flatMap(entryOf(context))
        )
      )
    )
    .handle("update", ({ path: { hash }, payload }) =>
      withData((context) =>
        Effect.flatMap(
          updateKey(editorOf(context), hash, (key) => withSettings(key, payload)),
          entryOf(context)
        )
      )
    )
    .handle("revoke", ({ path: { hash } }) =>
      answer((context) => Effect.as(revokeKey(editorOf(context), hash), { deleted: true as const }))
    )
    .handle("changes", ({ urlParams: { offset = 0, limit = 100 } }) =>
      withData((context) =>
        Effect.map(freshEditor(context), ({ keyring }) =>
          keyring.changes
            .toReversed()
            .slice(offset, offset + limit)
            .map((change) => ({ ...change, id: change.key.id, changed: changedSettings(change) }))
        )
      )
    )
)

type Given = Parameters<typeof parseSelection>[0]

const selectionOf = (given: Given) => Either.mapLeft(parseSelection(given), (problem) => badField("until", problem))

const tablesOf = ({ state }: RequestContext, given: Given, tables: ReadonlyArray<Table>) =>
  Effect.flatMap(Either.all([needed(state.spend.database), selectionOf(given)]), ([database, selection]) =>
    spendTables({ database, keyring: state.spend.keyring }, selection, tables)
  )

const OVERVIEW: ReadonlyArray<Table> = [
  { by: [] },
  { by: ["day"] },
  { by: ["team"], ignoring: "team" },
  { by: ["key", "team"], ignoring: "key" },
  { by: ["model"], ignoring: "model" }
]

const reports = HttpApiBuilder.group(AdminApi, "reports", (handlers) =>
  handlers
    .handle("spend", ({ urlParams }) =>
      answer((context) =>
        Effect.gen(function* () {
          const by = yield* Either.mapLeft(parseDimensions(urlParams.by), (problem) => badField("by", problem))
          const [rows = []] = yield* tablesOf(context, urlParams, [{ by }])
          return urlParams.format === "csv"
            ? HttpServerResponse.text(toCsv(rows, by), { contentType: "text/csv; charset=utf-8" })
            : HttpServerResponse.unsafeJson({ data: rows })
        })
      )
    )
    .handle("overview", ({ urlParams }) =>
      withManyRows((context) =>
        Effect.map(
          tablesOf(context, urlParams, OVERVIEW),
          ([total = [], days = [], teams = [], keys = [], models = []]) => ({
            total: total[0] ?? NO_ROW,
            days,
            teams,
            keys,
            models
          })
        )
      )
    )
    .handle("budgets", ({ urlParams }) =>
      withData(({ state: { spend }, snapshot, now }) => {
        const isAsked = ({ kind, name, team }: Holder) => isSelected(urlParams, { team: kind === "team" ? name : team })
        return budgetUses(spend.limits, allHolders(spend.keyring, snapshot, now()).filter(isAsked), now())
      })
    )
    .handle("requests", ({ urlParams: { limit = 50, ...given } }) =>
      withManyRows(({ state }) =>
        Effect.gen(function* () {
          const [records, selection] = yield* Either.all([needed(state.spend.records), selectionOf(given)])
          yield* Effect.ignore(state.monitor.requests.flush)
          return yield* records.requests.latest({ ...selection, limit })
        })
      )
    )
    .handle("losses", ({ urlParams }) =>
      withManyRows(({ state: { spend } }) =>
        Effect.flatMap(Either.all([needed(spend.records), selectionOf(urlParams)]), ([records, selection]) =>
          lossReport(records, spend.keyring, selection)
        )
      )
    )
)

const gateway = HttpApiBuilder.group(AdminApi, "gateway", (handlers) =>
  handlers
    .handle("status", () =>
      withData((context) => {
        const { state, snapshot, key, now } = context
        const models = visibleModels({ ...context, holders: [] }).map(([{ model }]) => model)
        return Effect.succeed({
          key: key?.id,
          hasKeys: hasKeys(context),
          simulated: snapshot.simulated,
          demo: state.isDemo,
          hasDatabase: state.spend.records !== undefined,
          hasDoctor: snapshot.config.doctor !== false,
          teams: [...snapshot.teams.keys()],
          exampleModel: models.findLast((model) => model.includes("sonnet")) ?? models[0] ?? "",
          now: new Date(now()).toISOString()
        })
      })
    )
    .handle("refresh", () =>
      withData(({ state }) =>
        Effect.mapBoth(state.reload, {
          onSuccess: (generation) => ({ generation }),
          onFailure: ({ message }) => new GatewayError({ status: 400, message: `The old config stays. ${message}` })
        })
      )
    )
)

export const handlers: Layer.Layer<never> = Layer.mergeAll(keys, reports, gateway)
