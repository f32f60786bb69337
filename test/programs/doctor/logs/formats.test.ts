import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Tracer } from "effect"
import { Agent, AuditRecorder, Doctor, Message, ModelAdapter, Session, Simulator } from "../../../../src/index.js"
import { bedrock, clouds, eventFrame, gemini, geminiChunk, ok, withEnv } from "../../../support/clouds.js"
import { anthropic, KEY, protocols, scriptedClient, sseText, textFrames } from "../../../support/provider.js"
import { CLAUDE, layerOf } from "../../../support/sending.js"
import {
  captured,
  fileWith,
  FORMATS,
  har,
  harEntry,
  itemsOf,
  jsonLines,
  liteLlmPayload,
  millisOf,
  MODEL,
  otlp,
  span,
  spanWith,
  spendLog,
  transcript,
  type Turn,
  TURNS
} from "../formats.js"
import { MANUAL, minute, reportOn } from "../logs.js"

const [first, second, third] = TURNS as [Turn, Turn, Turn]
const diagnosed = (content: string) => Effect.flatMap(fileWith(content), Doctor.diagnoseFile)

describe.each(Object.entries(FORMATS))("%s", (_, write) => {
  const values = write(TURNS)

  it.scoped("gives each request once, in order, with its time and its usage", () =>
    Effect.map(itemsOf(...values), ({ entries, skips }) => {
      expect(skips).toEqual([])
      expect(entries).toMatchObject(
        TURNS.map((turn) => ({
          at: millisOf(turn),
          outline: { provider: "anthropic", model: MODEL },
          usage: {
            inputTokens: 3 + turn.read + turn.written,
            cacheReadTokens: turn.read,
            cacheWriteTokens: turn.written,
            outputTokens: 50
          }
        }))
      )
      expect(JSON.stringify(entries)).not.toContain(KEY)
    })
  )

  it.scoped("shows the expiry, and nothing else", () =>
    Effect.map(diagnosed(jsonLines(values)), (report) =>
      expect(report.findings).toMatchObject([{ cause: "expired", lostTokens: 2020 }])
    )
  )

  it.scoped.each([
    `\ufeff${jsonLines(values).replaceAll("\n", "\r\n")}`,
    `\n\n${jsonLines(values).trim()}`,
    JSON.stringify(values.length === 1 ? values[0] : values),
    `\ufeff${JSON.stringify(values.length === 1 ? values[0] : values, undefined, 2).replaceAll("\n", "\r\n")}`,
    `[${values.map((value) => JSON.stringify(value)).join(",\n")}]`
  ])("reads the same as people save it: %#", (content) =>
    Effect.map(Effect.all([diagnosed(content), diagnosed(jsonLines(values))]), ([given, { cost, causes }]) =>
      expect(given).toMatchObject({ requests: 3, skippedLines: 0, cost, causes })
    )
  )
})

describe("a HAR file", () => {
  const base64 = (bytes: Buffer) => ({ text: bytes.toString("base64"), encoding: "base64" })
  const aws = (events: ReadonlyArray<unknown>) => ({
    mimeType: "application/vnd.amazon.eventstream",
    ...base64(Buffer.concat(events.map(eventFrame)))
  })
  const sending = (url: string, body: object) => ({ url, postData: { text: JSON.stringify(body) } })
  const hello = { model: "any", input: "Hi", messages: [{ role: "user", content: [{ type: "text", text: "Hi" }] }] }
  const google = sending(
    `https://generativelanguage.googleapis.com/v1beta/models/${gemini.model}:streamGenerateContent`,
    { contents: [{ parts: [{ text: "Hi" }] }] }
  )
  const atBedrock = (action: string) =>
    sending(`https://bedrock-runtime.us-east-1.amazonaws.com/model/${bedrock.model}/${action}`, hello)
  const PATHS = { anthropic: "messages", "openai-chat": "chat/completions", "openai-responses": "responses" }

  it.scoped.each([
    ...protocols.flatMap((protocol) => {
      const [request, text] = [
        sending(`http://127.0.0.1/v1/${PATHS[protocol.name]}`, hello),
        sseText(textFrames(protocol, "ok"))
      ]
      return [{ text }, base64(Buffer.from(text)), { text: JSON.stringify(protocol.body()) }].map((content) => ({
        request,
        content
      }))
    }),
    { request: google, content: { text: sseText([gemini.delta("ok"), ...gemini.closing]) } },
    { request: google, content: { text: JSON.stringify([gemini.delta("ok"), ...gemini.closing]) } },
    { request: atBedrock("converse-stream"), content: aws([bedrock.delta("ok"), ...bedrock.closing]) },
    {
      request: atBedrock("invoke-with-response-stream"),
      content: aws(textFrames(anthropic, "ok").map((frame) => ({ chunk: { bytes: btoa(JSON.stringify(frame)) } })))
    }
  ])("gives the usage of a reply from $request.url: %#", ({ request, content }) =>
    Effect.map(itemsOf(har([harEntry(first, request, content)])), ({ entries }) =>
      expect(entries).toMatchObject([
        { texts: ["Hi"], usage: { inputTokens: 10, outputTokens: 5 }, endsInToolCall: false }
      ])
    )
  )

  it.scoped("shows that a reply called a tool", () =>
    Effect.map(
      itemsOf(
        har([
          harEntry(first, google, { text: JSON.stringify(geminiChunk([{ functionCall: { name: "look" } }], "STOP")) })
        ])
      ),
      ({ entries }) => expect(entries).toMatchObject([{ endsInToolCall: true }])
    )
  )

  it.scoped("passes silently over other traffic and refusals, and numbers entries by position", () =>
    Effect.gen(function* () {
      const others = [
        harEntry(first, { method: "GET", url: "https://example.com/app.js" }),
        harEntry(first, { method: "OPTIONS" }, {}, 204),
        harEntry(first, sending("https://example.com/rooms/1/messages", { text: "Hi" }), { text: "{}" }),
        harEntry(first, {}, { text: "{}" }, 429)
      ]
      expect(yield* itemsOf(har([...others, harEntry(first)]))).toMatchObject({ skips: [], entries: [{ line: 5 }] })
    })
  )

  it.scoped("uses whichever body was saved, and says when neither was", () =>
    Effect.gen(function* () {
      const [unsent, unanswered] = [{ postData: undefined }, { text: undefined }]
      expect(
        yield* itemsOf(
          har([harEntry(first, unsent), harEntry(second, {}, unanswered), harEntry(third, unsent, unanswered)])
        )
      ).toMatchObject({
        entries: [
          { outline: { model: MODEL, blocks: [] }, usage: { cacheWriteTokens: 2000 } },
          { texts: expect.arrayContaining([MANUAL]), usage: undefined }
        ],
        skips: [{ line: 3, reason: expect.stringContaining("Export the HAR with content") }]
      })
    })
  )
})

it.scoped.each([
  ["method", harEntry(first, { method: "P0ST" })],
  ["method", harEntry(first, { method: undefined })],
  ["call_type", { ...spendLog(first), call_type: "acompeltion" }],
  ["gen_ai.operation.name", otlp(span(first, { "gen_ai.operation.name": "caht" }))]
] as const)("a call with a garbled %s is listed as skipped", ([field, record]) =>
  Effect.map(itemsOf(spendLog(second), record), ({ skips }) =>
    expect(skips).toEqual([{ line: 2, reason: expect.stringContaining(field) }])
  )
)

describe("LiteLLM", () => {
  it.scoped("counts neither failures, nor embeddings, nor hits in its own cache", () =>
    Effect.gen(function* () {
      const others = [{ status: "failure" }, { call_type: "aembedding" }, { cache_hit: true }, { cache_hit: "True" }]
      const items = yield* itemsOf(...others.map((fields) => ({ ...spendLog(second), ...fields })), spendLog(first))
      expect(items).toMatchObject({ skips: [], entries: [{ line: 5, owner: "search" }] })
    })
  )

  it.scoped("takes a count that was exported as text, and no row without one", () =>
    Effect.map(
      itemsOf({ ...spendLog(first), prompt_tokens: "2003" }, { ...spendLog(second), prompt_tokens: null }),
      (items) => expect(items).toMatchObject({ entries: [{ usage: { inputTokens: 2003 } }], skips: [{ line: 2 }] })
    )
  )

  it.scoped("takes a time that was exported in milliseconds", () =>
    Effect.map(itemsOf({ ...liteLlmPayload(first), startTime: millisOf(first) }), ({ entries }) =>
      expect(entries).toMatchObject([{ at: millisOf(first) }])
    )
  )

  it.scoped("takes an id for a conversation only if it occurs again", () =>
    Effect.map(
      itemsOf(spendLog(first), spendLog(second), { ...spendLog(third), session_id: "made-up" }),
      ({ entries }) =>
        expect(entries.map(({ conversation }) => conversation)).toEqual(["session", "session", undefined])
    )
  )

  it.scoped("takes a stored prompt, but not a redacted one", () =>
    Effect.gen(function* () {
      const stored = {
        ...spendLog(first),
        proxy_server_request: { model: "alias", messages: liteLlmPayload(first).messages }
      }
      const redacted = { ...liteLlmPayload(second), messages: [{ role: "user", content: "redacted-by-litellm" }] }
      expect((yield* itemsOf(stored, redacted)).entries).toMatchObject([
        { outline: { model: MODEL }, texts: [MANUAL, "Question 0 from A."] },
        { outline: { blocks: [] } }
      ])
    })
  )

  it.scoped("counts a call once that is in both of its logs", () =>
    Effect.map(itemsOf(spendLog(first), liteLlmPayload(first)), ({ entries }) =>
      expect(entries).toMatchObject([{ texts: [MANUAL, "Question 0 from A."] }])
    )
  )
})

describe("spans", () => {
  it.scoped("of agents, tools and failed calls are no requests, and one call in two spans is one", () =>
    Effect.gen(function* () {
      const answered = span(first, { "gen_ai.response.id": "msg_1", "gen_ai.response.finish_reasons": ["tool_use"] })
      const others = [
        span(second, { "gen_ai.operation.name": "invoke_agent" }),
        spanWith("a", 1, { "http.request.method": "GET" }),
        spanWith("b", 1, { "gen_ai.operation.name": "chat", "gen_ai.request.model": MODEL, "error.type": "429" })
      ]
      expect(
        yield* itemsOf({ resourceMetrics: [] }, otlp(...others, answered, { ...answered, spanId: "c" }))
      ).toMatchObject({
        skips: [],
        entries: [{ line: 2, owner: "shop", conversation: "session", endsInToolCall: true }]
      })
    })
  )

  it.scoped("may have older names, and Anthropic's count of the input", () =>
    Effect.gen(function* () {
      const old = spanWith("a", 1, {
        "gen_ai.system": "AWS.Bedrock",
        "gen_ai.request.model": bedrock.model,
        "gen_ai.usage.prompt_tokens": 3,
        "gen_ai.usage.cache_read_input_tokens": 2000
      })
      expect((yield* itemsOf(otlp(old))).entries).toMatchObject([
        { outline: { provider: "bedrock" }, usage: { inputTokens: 2003, cacheReadTokens: 2000 } }
      ])
    })
  )

  it.scoped("with messages show what changed, though they have no cache points", () =>
    Effect.gen(function* () {
      const spans = [first, { ...second, read: 0, written: 2020 }].map((turn) =>
        span(turn, captured(turn, `It is 09:0${turn.minutes}. ${MANUAL}`))
      )
      const { findings } = yield* diagnosed(jsonLines([otlp(...spans)]))
      expect(findings).toMatchObject([{ cause: "systemChanged", path: "system[0]", offset: 10 }])
    })
  )

  it.scoped("of heddle's own give what its audit log gives", () =>
    Effect.gen(function* () {
      const made: Array<Tracer.Span> = []
      const native = yield* Effect.tracer
      const tracer = Tracer.make({
        context: (run) => run(),
        span: (...args) => made[made.push(native.span(...args)) - 1]!
      })
      const records = yield* Session.make(Agent.make({ name: "clerk", instructions: MANUAL })).pipe(
        Effect.flatMap((session) => Effect.all([session.run("Who?"), session.run("When?")])),
        Effect.zipRight(AuditRecorder.snapshots),
        Effect.provide([Layer.provide(layerOf(CLAUDE), Simulator.layer()), AuditRecorder.layerMemory()]),
        Effect.withTracer(tracer)
      )
      const spans = made.map(({ spanId, attributes }) =>
        spanWith(spanId, 1, Object.fromEntries([...attributes].filter(([, value]) => typeof value !== "boolean")))
      )
      const [fromSpans, fromAudit] = [yield* itemsOf(otlp(...spans)), yield* itemsOf(...records)].map(({ entries }) =>
        entries.map(({ outline, usage, owner, conversation }) => ({ outline, usage, owner, conversation }))
      )
      expect(fromSpans).toEqual(fromAudit)
      expect(fromAudit).toMatchObject([
        { owner: "clerk" },
        { usage: { cacheReadTokens: expect.toSatisfy((read: number) => read > 1000) } }
      ])
    })
  )
})

describe("a Claude Code transcript", () => {
  const conversationsIn = (...lines: ReadonlyArray<object>) =>
    Effect.map(itemsOf(...lines), ({ entries }) => entries.map(({ conversation }) => conversation))

  it.scoped("has lines that are no requests", () =>
    Effect.gen(function* () {
      const notice = {
        type: "assistant",
        sessionId: "session",
        message: { model: "<synthetic>", usage: { input_tokens: 0 } }
      }
      const lines = [
        { type: "file-history-snapshot", messageId: "m" },
        { type: "of-a-later-version" },
        notice,
        ...transcript(first)
      ]
      expect(yield* itemsOf(...lines)).toMatchObject({ skips: [], entries: [{ line: 5, endsInToolCall: false }] })
    })
  )

  it.scoped("keeps a subagent apart, and follows a session that is resumed under another id", () =>
    Effect.gen(function* () {
      const subagent = transcript({ ...second, turn: 9 }, { isSidechain: true, agentId: "a1" })
      const lines = [...transcript(first), ...subagent, ...transcript({ ...third, turn: 2 }, { sessionId: "resumed" })]
      expect(yield* conversationsIn(...lines)).toEqual(["session", "session/a1", "session"])
    })
  )

  it.scoped("starts another conversation where it is compacted", () =>
    Effect.gen(function* () {
      const boundary = {
        type: "system",
        subtype: "compact_boundary",
        sessionId: "session",
        uuid: "last-2",
        parentUuid: null
      }
      expect(yield* conversationsIn(...transcript(first), boundary, ...transcript(third))).toEqual([
        "session",
        "session/last-2"
      ])
    })
  )
})

describe.each(clouds)("requests to $name", (cloud) => {
  it.effect.each([{ digests: true }, { policy: "redactedPayloads" }] as const)(
    "are diagnosed from an audit log with %j",
    (options) =>
      Effect.gen(function* () {
        const ask = (time: string) =>
          ModelAdapter.request({
            instructions: `It is ${time}. ${MANUAL.repeat(3)}`,
            messages: [Message.user("Hi")],
            settings: { cache: "auto" }
          })
        const records = yield* Effect.all([ask("09:30"), ask("09:31"), ask("09:32"), ask("09:33"), ask("09:34")]).pipe(
          Effect.zipRight(AuditRecorder.snapshots),
          Effect.provide([
            Layer.provide(cloud.layer(), scriptedClient(ok(cloud)).layer),
            AuditRecorder.layerMemory(options)
          ]),
          withEnv()
        )
        // The scripted replies count ten tokens, whatever is sent.
        const report = yield* Doctor.diagnose(records.map((record) => ({ ...record, usage: undefined })))
        expect(report).toMatchObject({ requests: 5, skippedLines: 0, causes: [{ cause: "systemChanged" }] })
        expect(report.findings[0]!.path).toBe(cloud === gemini ? "systemInstruction.parts[0]" : "system[0]")
      })
  )
})

it.each([
  [`/v1beta/models/${gemini.model}:generateContent`, { promptTokenCount: 5000, cachedContentTokenCount: 4096 }],
  [
    `/model/${bedrock.model}/converse`,
    { inputTokens: 4, outputTokens: 1, cacheReadInputTokens: 4096, cacheWriteInputTokens: 900 }
  ]
])("a line for %s takes the provider's own usage", (url, usage) => {
  const body = { contents: [{ parts: [{ text: "Hi" }] }], messages: [{ role: "user", content: [{ text: "Hi" }] }] }
  expect(reportOn({ url, body, usage, ...minute(0) })).toMatchObject({ inputTokens: 5000, cacheReadTokens: 4096 })
})
