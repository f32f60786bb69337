import { readFileSync, writeFileSync } from "node:fs"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { AuditRecorder, Doctor, Message, ModelAdapter, Part, Replay } from "../../../src/index.js"
import { clouds, ok } from "../../support/clouds.js"
import { scratchFile } from "../../support/files.js"
import { answers, chat, protocols, scriptedClient } from "../../support/provider.js"

const kits = [
  ...protocols.map((kit) => ({ name: kit.name, layer: kit.layer, reply: answers(kit) })),
  ...clouds.map((kit) => ({ name: kit.name, layer: kit.layer, reply: ok(kit) }))
]

const login = { name: "login", parameters: { type: "object", properties: { password: { type: "string" } } } }

/** A conversation that holds `secret` in every way that a tool might. */
const withSecret = (secret: string) => {
  const results = [
    { access_token: secret, token_type: "kept-1" },
    JSON.stringify({ body: JSON.stringify([{ clientSecret: secret, max_tokens: "kept-2" }]) }),
    `HTTP 200 kept-3\nSet-Cookie: id=${secret}\n\n{"Refresh-Token": "${secret}"}`
  ]
  const turns = results.flatMap((result, at) => {
    const call = Part.toolCall({ id: `c${at}`, name: "login", arguments: { user: "kept-4", password: secret } })
    return [Message.assistant(call), Message.tool(Part.toolResult(call, result))]
  })
  return { messages: [Message.user("Log in"), ...turns], tools: [login] }
}

const expectRedacted = (text: string) => {
  expect(text).not.toContain("hunter2")
  expect(new Set(text.match(/kept-\d/g)).size).toBe(4)
  expect(text).toContain('"password":{"type":"string"}')
}

it.effect.each(kits)(
  "an audit record of $name holds no secret of a tool's arguments or results",
  ({ layer, reply }) => {
    const http = scriptedClient(reply)
    return Effect.gen(function* () {
      yield* ModelAdapter.request(withSecret("hunter2"))
      yield* Stream.runDrain(ModelAdapter.stream(withSecret("hunter2")))
      const records = yield* AuditRecorder.snapshots
      expect(records).toHaveLength(2)
      for (const record of records) expectRedacted(JSON.stringify(record))
      for (const { raw } of http.sent) expect(raw.match(/hunter2/g)).toHaveLength(7)
    }).pipe(
      Effect.provide([Layer.provide(layer(), http.layer), AuditRecorder.layerMemory({ policy: "redactedPayloads" })])
    )
  }
)

it.effect.each(protocols)(
  "the doctor follows a redacted conversation over $name, and secretKeys reach into it",
  (kit) =>
    Effect.gen(function* () {
      const { messages, tools } = withSecret("hunter2")
      for (const length of [3, 5, 7]) yield* ModelAdapter.request({ messages: messages.slice(0, length), tools })
      const records = yield* AuditRecorder.snapshots
      expect(JSON.stringify(records)).not.toContain("kept-1")
      const report = yield* Doctor.diagnose(records)
      expect(report).toMatchObject({ requests: 3, conversations: 1, skippedLines: 0 })
      Doctor.assertStablePrefix(report)
    }).pipe(
      Effect.provide([
        Layer.provide(kit.layer(), scriptedClient(answers(kit)).layer),
        AuditRecorder.layerMemory({ policy: "redactedPayloads", secretKeys: ["tokenType"] })
      ])
    )
)

it.scoped.each(kits)(
  "a recording of $name holds none either, and matches a run with other secrets",
  ({ layer, reply }) =>
    Effect.gen(function* () {
      const file = yield* scratchFile()
      const recorder = Layer.provide(Replay.record(file), scriptedClient(reply).layer)
      const live = yield* Effect.provide(ModelAdapter.request(withSecret("hunter2")), Layer.provide(layer(), recorder))
      expectRedacted(readFileSync(file, "utf8"))
      const replaying = Layer.provide(layer(), Replay.layer(file))
      expect(yield* Effect.provide(ModelAdapter.request(withSecret("another")), replaying)).toEqual(live)
    })
)

type Request = Parameters<typeof ModelAdapter.request>[0]

/** Records one request, and tells what was stored and whether each of the others matches it. */
const replayed = ({ layer, reply }: (typeof kits)[number], recorded: Request, ...others: Array<Request>) =>
  Effect.gen(function* () {
    const file = yield* scratchFile()
    const recorder = Layer.provide(Replay.record(file), scriptedClient(reply).layer)
    yield* Effect.provide(ModelAdapter.request(recorded), Layer.provide(layer(), recorder))
    const matches = yield* Effect.forEach(others, (other) => Effect.isSuccess(ModelAdapter.request(other))).pipe(
      Effect.provide(Layer.provide(layer(), Replay.layer(file)))
    )
    return { stored: readFileSync(file, "utf8"), matches }
  })

/** A request for each place in which people write. */
const writing = (text: string): Array<Request> => [
  text,
  { messages: [Message.system(text), Message.user("Hi")] },
  { messages: [Message.user("Hi"), Message.assistant(text), Message.user("Go on")] },
  { messages: [Message.user("Hi")], tools: [{ ...login, description: text }] }
]

describe.each(kits)("a recording of $name", (kit) => {
  it.scoped.each([
    ["Give a recipe for this cookie: oatmeal raisin", "Give a recipe for this cookie: chocolate chip"],
    ["Explain https://shop.test/?code=404", "Explain https://shop.test/?code=500"],
    ["Rate this password: abc", "Rate this password: T7#kq!90zLp"],
    ['{"secret":"santa"}', '{"secret":"garden"}'],
    ["Try ssh://ann@shop.test", "Try ssh://bob@shop.test"]
  ] as const)("keeps apart the texts %j", ([one, other]) =>
    Effect.forEach(writing(one), (request, at) =>
      Effect.map(replayed(kit, request, request, writing(other)[at]!), ({ matches }) =>
        expect(matches).toEqual([true, false])
      )
    )
  )

  it.scoped("hides the credentials of a known shape in what people wrote", () => {
    const using = (secret: string) => writing(`Use sk-proj-${secret}${secret} and postgres://ann:a/${secret}@db`)
    return Effect.forEach(using("hunter2"), (request, at) =>
      Effect.map(replayed(kit, request, using("hunter3")[at]!), ({ stored, matches }) => {
        expect(stored).toContain("Use [redacted] and postgres://ann:[redacted]@db")
        expect(matches).toEqual([true])
      })
    )
  })

  it.scoped("hides a tool's long token and keeps a short one, also where a call or result is sent as text", () => {
    const holding = (token: string): Array<Request> => {
      const call = Part.toolCall({ id: "a", name: "login", arguments: { token } })
      const result = Message.tool(Part.toolResult(call, { token, log: `Got token=${token}` }))
      const messages = [Message.user("Hi"), Message.assistant(call), result]
      return [
        { messages, tools: [login] },
        { messages, tools: [login], settings: { toolChoice: "none" } },
        { messages: [Message.user("Hi"), result] }
      ]
    }
    return Effect.forEach([0, 1, 2], (at) =>
      Effect.gen(function* () {
        const long = yield* replayed(kit, holding("9f".repeat(20))[at]!, holding("8e".repeat(20))[at]!)
        expect(long.stored).not.toContain("9f9f")
        expect(long.matches).toEqual([true])
        const short = yield* replayed(kit, holding("ETH")[at]!, holding("ETH")[at]!, holding("BTC")[at]!)
        expect(short.matches).toEqual([true, false])
      })
    )
  })
})

it.scoped("a recording hides the key of a remote MCP server among the tools", () =>
  Effect.gen(function* () {
    const tools = [{ type: "mcp", authorization: "hunter2", headers: { "X-Api-Key": "hunter2" } }]
    const { stored } = yield* replayed(kits[0]!, { messages: [Message.user("Hi")], extraBody: { tools } })
    expect(stored).toContain("X-Api-Key")
    expect(stored).not.toContain("hunter2")
  })
)

it.scoped("a recording in which those secrets were left still matches", () =>
  Effect.gen(function* () {
    const file = yield* scratchFile()
    const http = scriptedClient(answers(chat))
    const ask = ModelAdapter.request({ ...withSecret("hunter2"), extraBody: { clientSecret: "hunter2" } })
    const live = yield* Effect.provide(
      ask,
      chat.layer().pipe(Layer.provide(Replay.record(file)), Layer.provide(http.layer))
    )
    const exchange = JSON.parse(readFileSync(file, "utf8"))
    writeFileSync(file, JSON.stringify({ ...exchange, request: { ...exchange.request, body: http.sent[0]!.body } }))
    expect(yield* Effect.provide(ask, Layer.provide(chat.layer(), Replay.layer(file)))).toEqual(live)
  })
)
