// What the page does is tested in a browser, by test/outside/browser.
import type { HttpApi, HttpApiEndpoint, HttpApiGroup } from "@effect/platform"
import { expect, expectTypeOf, it } from "@effect/vitest"
import { Effect } from "effect"
import type { AdminApi } from "../../../src/programs/gateway/admin/api/api.js"
import { ASSETS, PAGE } from "../../../src/programs/gateway/dashboard/dashboard.js"
import type { Replies } from "../../../src/programs/gateway/dashboard/replies.js"
import { filesIn } from "../../docs/pages.js"
import { configOf, keyFor, row, serve } from "./kit.js"

const PUBLIC = "src/programs/gateway/dashboard/public"

const keyed = serve(configOf([row("chat")], { keys: [keyFor("admin")] }))

it("the list of files is that of the folder", () => {
  const files = filesIn(PUBLIC, "").filter((path) => /\.\w+$/.test(path))
  expect([PAGE, ...ASSETS].map(({ name }) => `${PUBLIC}/${name}`).sort()).toEqual(files.sort())
})

it.scoped("the page needs no key, and may load only its own files", () =>
  Effect.gen(function* () {
    const { status, headers } = yield* (yield* keyed).get("/dashboard/")
    expect(status).toBe(200)
    expect(headers).toMatchObject({
      "content-type": "text/html; charset=utf-8",
      "cache-control": "no-cache",
      "referrer-policy": "no-referrer",
      "content-security-policy": expect.stringMatching(/^default-src 'none'; script-src 'self';.*trusted-types 'none'$/)
    })
  })
)

it.scoped("no other file is served", () =>
  Effect.gen(function* () {
    const { get } = yield* keyed
    for (const name of ["dashboard.ts", "..%2Fdashboard.ts", "views", "tsconfig.json"])
      expect([name, (yield* get(`/dashboard/${name}`)).status]).toEqual([name, 404])
  })
)

type Api = typeof AdminApi extends HttpApi.HttpApi<string, infer Groups, infer _E, infer _R> ? Groups : never
type Endpoints = HttpApiGroup.HttpApiGroup.Endpoints<Api>
type Reply<Name extends string> = HttpApiEndpoint.HttpApiEndpoint.SuccessWithName<Endpoints, Name>
type EndpointOf<Name> = Name extends "keys" ? "list" : Name extends "month" ? "spend" : Name
type Sent = { [Name in keyof Replies]: Exclude<Reply<EndpointOf<Name>>, string> }

// The compiler checks that the page's types fit the API's schemas.
expectTypeOf<Sent>().toExtend<{ [Name in keyof Replies]: { data: Replies[Name] } }>()
expectTypeOf<Sent[keyof Sent]>().not.toBeNever()
