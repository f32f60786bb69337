import { readFile } from "node:fs/promises"
import { runInNewContext } from "node:vm"
import { HttpClientError, HttpClientRequest, HttpClientResponse } from "@effect/platform"
import { describe, expect, it } from "@effect/vitest"
import { Cause, Chunk, Data, Effect, Either, Exit, HashMap, Option, Redacted, Schema } from "effect"
import { Agent, type Part, Tool } from "../../../src/index.js"
import { call, lastSent, reply, scripted } from "./kit.js"

/** What the model hears of a tool that does `work`. */
const heard = (work: Effect.Effect<unknown, unknown>) =>
  Agent.run(Agent.make({ tools: [Tool.make({ name: "work", run: () => work })] }), "?").pipe(
    Effect.zipRight(lastSent),
    Effect.map(([part]) => (part as Part.ToolResult).content),
    scripted(reply(call("work")), "Done.")
  )

const request = HttpClientRequest.get("https://shop.test/orders?api_key=SECRET").pipe(
  HttpClientRequest.setHeaders({ authorization: "Bearer SECRET", "x-shop": "SECRET" }),
  HttpClientRequest.setUrlParam("shop", "SECRET")
)
const httpError = new HttpClientError.RequestError({ request, reason: "Transport" })
const HTTP_ERROR = "RequestError: Transport error (GET https://shop.test/orders?api_key=[redacted])"

class ShopError extends Data.TaggedError("ShopError")<{ error: unknown; message?: string }> {}
class StockError extends Schema.TaggedError<StockError>()("StockError", { detail: Schema.Unknown }) {}

describe("an error", () => {
  it.effect.each<[string, unknown]>([
    ["ShopError", new ShopError({ error: httpError })],
    ["ShopError: The shop is down.", new ShopError({ error: httpError, message: "The shop is down." })],
    ["StockError", new StockError({ detail: "SECRET" })],
    [HTTP_ERROR, httpError],
    ["Refused Bearer [redacted]", Object.assign(new Error("Refused Bearer SECRET1"), { config: "SECRET" })],
    ["Bad key <redacted>", new Error(`Bad key ${String(Redacted.make("SECRET"))}`)],
    ["AggregateError: a; TypeError: b", new AggregateError([new Error("a"), new TypeError("b")])],
    ["RangeError: far", runInNewContext('new RangeError("far")')],
    ["UnknownException: No stock.", new Cause.UnknownException("SECRET", "No stock.")]
  ])("is told as %j, as a failure and inside any value", ([told, error]) =>
    Effect.gen(function* () {
      expect(yield* heard(Effect.fail(error))).toBe(told)
      expect(yield* heard(Effect.fail({ id: 7, errors: [error] }))).toEqual({ id: 7, errors: [told] })
      expect(yield* heard(Effect.succeed({ byId: new Map([["a", error]]) }))).toEqual({ byId: { a: told } })
    })
  )

  it.effect.each(
    [
      Option.some(httpError),
      Either.left(httpError),
      Either.right([httpError]),
      Exit.fail(httpError),
      Exit.succeed(httpError),
      Cause.die(httpError),
      Chunk.of(Either.left(httpError)),
      HashMap.make(["a", httpError]),
      { toJSON: () => ({ httpError }) }
    ].map((value) => ({ value }))
  )("is told in the same way inside a container: %#", ({ value }) =>
    Effect.map(heard(Effect.succeed(value)), (content) => {
      expect(JSON.stringify(content)).toContain(JSON.stringify(HTTP_ERROR))
      expect(JSON.stringify(content)).not.toContain("SECRET")
    })
  )

  it.effect.each<[string, () => Promise<unknown>]>([
    ["ENOENT: no such file or directory, open 'nope'", () => readFile("nope")],
    ["StockError", () => Effect.runPromise(new StockError({ detail: "SECRET" }))],
    ["No token=[redacted]", () => Promise.reject("No token=SECRET")],
    ["404 no such order", () => Promise.reject({ status: 404, error: "no such order", config: "SECRET" })],
    ["404", () => Promise.reject(new Response("SECRET", { status: 404 }))],
    [
      "ParseError: apiKey is not valid",
      () => Schema.decodeUnknownPromise(Schema.Struct({ apiKey: Schema.Number }))({ apiKey: "SECRET" })
    ],
    ["Not found", () => Promise.reject({ message: "Not found", config: "SECRET" })]
  ])("that a promise rejects with is told as %j", ([told, promise]) =>
    Effect.map(heard(Effect.tryPromise(promise)), (content) => expect(content).toBe(told))
  )
})

it.effect("a failure that is plain data is told whole, but for its credentials", () =>
  Effect.gen(function* () {
    expect(
      yield* heard(Effect.fail({ _tag: "NotFound", id: "7", apiKey: "SECRET", at: Redacted.make("SECRET") }))
    ).toEqual({ _tag: "NotFound", id: "7", apiKey: { redacted: true }, at: "<redacted>" })
    expect(yield* heard(Effect.fail(String(httpError)))).toBe(HTTP_ERROR)
  })
)

it.effect("a failure with a cycle is told by its message", () => {
  const failure = { message: "No stock." }
  return Effect.map(heard(Effect.fail(Object.assign(failure, { failure }))), (told) => expect(told).toBe("No stock."))
})

describe("a result", () => {
  it.effect.each<[unknown, unknown]>([
    [
      { error: "disk full", limit: "Infinity" },
      { error: new Error("disk full"), limit: Infinity }
    ],
    [
      ["NaN", "-Infinity", "Symbol(a)", "/a/g", "Invalid Date"],
      [NaN, -Infinity, Symbol("a"), /a/g, new Date(NaN)]
    ],
    [
      [[1, 2], [0], [3]],
      [Uint8Array.of(1, 2), new ArrayBuffer(1), new Set([3]).values()]
    ],
    [
      [
        { a: "1" },
        [
          ["a", "1"],
          ["a", "2"]
        ]
      ],
      [new Headers({ a: "1" }), new URLSearchParams("a=1&a=2")]
    ],
    [
      [
        [{ x: 1 }, "a"],
        [{ x: 2 }, "b"]
      ],
      new Map([
        [{ x: 1 }, "a"],
        [{ x: 2 }, "b"]
      ])
    ],
    [
      ["[Promise]", "[WeakMap]", "https://shop.test/"],
      [Promise.resolve(), new WeakMap(), new URL("https://shop.test")]
    ],
    [{ _id: "Option", _tag: "Some", value: "Infinity" }, Option.some(Infinity)],
    [
      { access_token: "asked for", key: "<redacted>" },
      { access_token: "asked for", key: Redacted.make("SECRET") }
    ]
  ])("is told as %j", ([told, value]) =>
    Effect.map(heard(Effect.succeed(value)), (content) => expect(content).toEqual(told))
  )

  it.effect("that is an HTTP response keeps its status, and loses its request's credentials", () =>
    Effect.map(
      heard(Effect.succeed(HttpClientResponse.fromWeb(request, new Response(null, { status: 204 })))),
      (content) => {
        expect(content).toMatchObject({ status: 204 })
        expect(JSON.stringify(content)).not.toContain("SECRET")
      }
    )
  )

  it.effect("that never ends is a defect that names the tool", () =>
    Effect.gen(function* () {
      function* endless() {
        for (;;) yield 1
      }
      const cause = yield* Effect.flip(Effect.sandbox(heard(Effect.succeed(endless()))))
      expect(Cause.pretty(cause)).toContain("The tool work gave a value with a cycle, an endless iterator")
    })
  )
})
