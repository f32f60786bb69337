import * as fs from "node:fs"
import { inspect } from "node:util"
import { assert, describe, it } from "@effect/vitest"
import { Effect, Layer, Metric, Option, Redacted, Stream } from "effect"
import { AuditRecorder, Ledger, Message, ModelAdapter, Replay } from "../../../../src/index.js"
import { scratchFile } from "../../../support/files.js"
import { caughtLogs, caughtSpans } from "../../../support/observed.js"
import { hurried } from "../../../support/outcomes.js"
import {
  anthropic,
  json,
  KEY,
  protocols,
  scriptedClient,
  scriptedModel,
  type Sent,
  sse,
  sseBody,
  sseText,
  stalls,
  status,
  textFrames
} from "../../../support/provider.js"
import { ask, drain, firstEvent } from "../../wrappers/models.js"

const cached = json({
  ...anthropic.body("The answer"),
  usage: { input_tokens: 100, cache_read_input_tokens: 600, cache_creation_input_tokens: 300, output_tokens: 50 }
})

const slowStream = sseBody(
  Stream.make(sseText([...anthropic.opening, anthropic.delta("a")]), sseText(anthropic.closing("a"))).pipe(
    Stream.tap(() => Effect.sleep(2000)),
    Stream.rechunk(1)
  )
)

const spansOf = <A, E, R>(call: Effect.Effect<A, E, R>) => {
  const { spans, layer } = caughtSpans()
  return Effect.as(Effect.provide(Effect.ignore(hurried(call)), layer), spans)
}

describe("a call's span", () => {
  it.effect("is named by the GenAI conventions, with tokens, cache and cost, under the caller's span", () =>
    Effect.gen(function* () {
      const context = { sessionId: "s1", agentName: "support" }
      const call = ModelAdapter.request({ messages: [Message.user("Hi")], settings: { maxTokens: 70 }, context })
      const [outer, span, ...others] = yield* spansOf(
        call.pipe(Effect.withSpan("outer"), Effect.provide(scriptedModel(anthropic, {}, status(529), cached).layer))
      )
      assert.isEmpty(others)
      assert.include(span, { name: "chat claude-sonnet-4-6", kind: "client" })
      assert.strictEqual(Option.getOrNull(span!.parent), outer)
      assert.deepEqual(Object.fromEntries(span!.attributes), {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": "claude-sonnet-4-6",
        "gen_ai.request.stream": false,
        "gen_ai.request.max_tokens": 70,
        "gen_ai.conversation.id": "s1",
        "gen_ai.agent.name": "support",
        "gen_ai.response.id": "msg_1",
        "gen_ai.response.model": "claude-sonnet-4-6",
        "gen_ai.response.finish_reasons": ["end_turn"],
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 50,
        "gen_ai.usage.cache_read.input_tokens": 600,
        "gen_ai.usage.cache_creation.input_tokens": 300,
        "gen_ai.usage.reasoning.output_tokens": 0,
        "server.address": "api.anthropic.com",
        "heddle.attempts": 2,
        "heddle.cost.usd": 0.002355,
        "heddle.cost.saved_usd": 0.001395
      })
      assert.notInclude(inspect(span!.status, { depth: null }), "The answer")
    })
  )

  it.effect("covers a whole stream, and times its first event", () =>
    Effect.gen(function* () {
      const [span] = yield* spansOf(Effect.provide(drain, scriptedModel(anthropic, {}, slowStream).layer))
      assert.equal(span!.attributes.get("gen_ai.response.time_to_first_chunk"), 2)
      assert.include(span!.status, { _tag: "Ended", startTime: 0n, endTime: 4_000_000_000n })
    })
  )

  it.effect.each([
    ["authentication", Effect.asVoid(ask), status(401)],
    ["MappingError", Effect.asVoid(ModelAdapter.request({ messages: [] })), cached],
    ["interrupted", Effect.asVoid(firstEvent), stalls([...anthropic.opening, anthropic.delta("a")])]
  ] as const)("ends with the error type %s", ([type, call, reply]) =>
    Effect.gen(function* () {
      const [span] = yield* spansOf(Effect.provide(call, scriptedModel(anthropic, {}, reply).layer))
      assert.equal(span!.attributes.get("error.type"), type)
      assert.nestedPropertyVal(span!.status, "exit._tag", "Failure")
    })
  )
})

it.effect("metrics count tokens, cache, dollars and seconds, with the caller's own labels", () =>
  Effect.gen(function* () {
    const { layer } = scriptedModel(anthropic, { maxRetries: 0 }, cached, slowStream, status(529))
    yield* Effect.all([ask, drain, Effect.ignore(ask)]).pipe(
      Effect.tagMetrics("test", "metrics"),
      Effect.provide(layer),
      hurried
    )
    const series = (yield* Metric.snapshot).flatMap(({ metricKey: { name, tags }, metricState }) => {
      const labels = Object.fromEntries(tags.map(({ key, value }) => [key, value]))
      if (labels.test !== "metrics" || name.startsWith("effect_")) return []
      assert.include(labels, { "gen_ai.provider.name": "anthropic", "gen_ai.request.model": "claude-sonnet-4-6" })
      const kind = labels["gen_ai.token.type"] ?? labels["heddle.cache.operation"] ?? labels["error.type"] ?? ""
      const { sum, count } = metricState as unknown as { sum?: number; count: number }
      return [[`${name} ${kind}`.trim(), sum === undefined ? Number(count.toFixed(9)) : [count, sum]]]
    })
    assert.deepEqual(Object.fromEntries(series), {
      "gen_ai.client.token.usage input": [2, 1010],
      "gen_ai.client.token.usage output": [2, 55],
      "gen_ai.client.operation.duration": [2, 4],
      "gen_ai.client.operation.duration overloaded": [1, 0],
      "gen_ai.client.operation.time_to_first_chunk": [1, 2],
      "heddle.cache.tokens read": 600,
      "heddle.cache.tokens write": 300,
      "heddle.cost.usd": 0.00246
    })
  })
)

describe.each(protocols)("on $name", (protocol) => {
  const PROMPT = "The launch code is under the third flowerpot"
  const secrets = [KEY, "planted-in-a-header", "planted-in-the-query"]
  const echo = (sent: Sent) => `You sent ${sent.url} with ${JSON.stringify(sent.headers)}`

  it.scoped("planted keys reach no audit record, recording, ledger, span, metric, log or error", () =>
    Effect.gen(function* () {
      const [log, tape] = [yield* scratchFile(), yield* scratchFile()]
      const [logs, spans] = [caughtLogs(), caughtSpans()]
      const http = scriptedClient(
        json(protocol.body()),
        (sent) => status(401, { error: { message: `${echo(sent)} and ${PROMPT}` } }, { "request-id": KEY }),
        (sent) =>
          sse([...textFrames(protocol, "a").slice(0, 1), { type: "error", error: { message: echo(sent) } }], {
            chunkBytes: 5
          })
      )
      const model = protocol
        .layer({
          baseUrl: "http://127.0.0.1:9/v1?sig=planted-in-the-query",
          headers: { "x-team": Redacted.make("planted-in-a-header") },
          maxRetries: 0
        })
        .pipe(Layer.provide(Replay.record(tape)), Layer.provide(http.layer))
      const seen = yield* Effect.gen(function* () {
        yield* ModelAdapter.request({ messages: [Message.user(PROMPT)], metadata: { note: KEY } })
        const errors = yield* Effect.all([
          Effect.flip(ModelAdapter.request(PROMPT)),
          Effect.flip(Stream.runDrain(ModelAdapter.stream(PROMPT)))
        ])
        yield* Effect.forEach(errors, (error) => Effect.logError(error))
        return [errors, yield* Ledger.entries, yield* Metric.snapshot]
      }).pipe(
        Effect.provide([model, Ledger.layerMemory(), AuditRecorder.layerFile(log, { policy: "redactedPayloads" })]),
        Effect.provide([logs.layer, spans.layer])
      )

      const passing = inspect([seen, logs.entries, spans.spans], { depth: null, maxArrayLength: null })
      const stored = [log, tape].map((file) => fs.readFileSync(file, "utf8"))
      assert.deepEqual(
        stored.map((text) => text.trim().split("\n").length),
        [3, 3]
      )
      assert.include(passing, "You sent")
      assert.notInclude(passing, "flowerpot")
      for (const secret of secrets) assert.notInclude([passing, ...stored].join(), secret)
    })
  )
})
