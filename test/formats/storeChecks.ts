// What a gateway has to find in each of the stores in v2/stores.
import { expect } from "@effect/vitest"
import { Effect, TestClock } from "effect"
import type { Gateway } from "../../src/index.js"
import { adminOf, bearer, eventually } from "../programs/gateway/company/kit.js"
import { as, type Script, serve, until, user } from "../programs/gateway/kit.js"
import { anthropic, json, type Sent } from "../support/provider.js"
import { CLAUDE, firmConfig, GPT, turnAt } from "./firm.js"
import { jsonOf } from "./samples.js"

/** What the gateway's callers were given, and when the last of them was. */
export interface Given {
  readonly at: number
  readonly keys: { readonly ada: string; readonly gone: string }
  readonly responseId: string
  readonly itemIds: ReadonlyArray<string>
}

/** Leases and reservations end by the database's own clock. After this, those of processes have, and an alert's has not. */
export const LONG_AFTER = `UPDATE heddle_reservations SET lapses_at = 0;
  UPDATE heddle_leases SET expires_at = CASE holder WHEN 'sent' THEN ${Number.MAX_SAFE_INTEGER} ELSE 0 END`

/** Long enough for the doctor. */
const LONG_REPLY = json({ ...anthropic.body(), usage: { input_tokens: 4000, output_tokens: 5 } })

/** By the first segment of the path. */
const SCRIPT = { alerts: json({}), v1: ({ body }: Sent) => (body.system ? LONG_REPLY : undefined) } as Script

/** Goes on with the ids, the rate window and the alert that replicas share. */
export const checkShared = (name: string, place: Gateway.Config) =>
  Effect.gen(function* () {
    const given: Given = jsonOf("v2/stores/given.json")[name]
    yield* TestClock.setTime(given.at)
    const gateway = yield* serve({ ...firmConfig([0.0001, 0.0002]), ...place }, SCRIPT)
    const { respond, sent } = gateway

    // The first threshold's alert would come first.
    const alert = () => sent.find(({ raw }) => raw.includes("The team search"))
    yield* until(alert)
    expect(alert()!.body.text).toContain("has reached 0.02%")

    const goOn = (id: string) => respond({ model: GPT, previous_response_id: id }, as("app"))
    expect(yield* goOn(given.responseId)).toMatchObject({ status: 200, headers: { "x-ratelimit-remaining": "47" } })
    expect((yield* goOn("resp_unknown")).status).toBe(404)
    const items = given.itemIds.map((id) => ({ type: "item_reference", id }))
    yield* respond({ model: CLAUDE, input: [user("Hi"), ...items, user("And?")] }, as("app"))
    const { messages } = sent.find(({ url }) => url.endsWith("/messages"))!.body
    expect(messages[1]).toMatchObject({ role: "assistant", content: [{ text: "Hello." }] })
    return { ...gateway, given }
  })

export const checkDatabase = (name: string, database: string) =>
  Effect.gen(function* () {
    const gateway = yield* checkShared(name, { database })
    const [{ read }, { keys }] = [adminOf(gateway), gateway.given]
    // The second is what the replica that died had reserved.
    expect(yield* read("admin/spend?by=model&key=ada")).toMatchObject([
      { model: CLAUDE, requests: 3, cost: "0.029475" },
      { model: "chat/tiny", requests: 1, estimatedRequests: 1, cost: "0.000101" }
    ])
    expect(yield* read(`admin/requests?key=ada&model=${CLAUDE}`)).toMatchObject(
      ["0.00985", "0.009825", "0.0098"].map((cost) => ({ team: "search", status: 200, attempts: [{ cost }] }))
    )
    expect((yield* read("admin/losses")).keys).toMatchObject([{ keyName: "Ada", lostCost: "0.0093888" }])
    expect(yield* read("admin/key-changes")).toHaveLength(3)
    expect(yield* read("keys?workspace_id=search")).toContainEqual(
      expect.objectContaining({ name: "Ada", limit: 5, limit_reset: "weekly", usage_weekly: 0.029576 })
    )

    const ask = (key: string) => gateway.message(turnAt(3), bearer(key))
    expect((yield* ask(keys.gone)).text).toContain("has been revoked")
    expect(yield* ask(keys.ada)).toMatchObject({ status: 200, headers: { "x-ratelimit-limit": "20" } })
    // The two of the sample, the one that waited there as a digest, and this one.
    yield* eventually(read("admin/losses"), ({ examinedRequests }) => examinedRequests === 4)
  })
