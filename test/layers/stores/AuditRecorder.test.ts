import { assert, describe, it } from "@effect/vitest"
import { Effect, Layer, Redacted, Stream } from "effect"
import { execFileSync } from "node:child_process"
import * as fs from "node:fs"
import { dirname } from "node:path"
import { AuditRecorder, Message, ModelAdapter, RequestGuard, Usage } from "../../../src/index.js"
import { scratchFile } from "../../support/files.js"
import { caughtLogs } from "../../support/observed.js"
import { hurried } from "../../support/outcomes.js"
import { answers, anthropic, chat, KEY, scriptedModel, stalls, status } from "../../support/provider.js"
import { ask, firstEvent } from "../wrappers/models.js"

const HIDDEN = { redacted: true }

const recordsOf = <A, E, R>(call: Effect.Effect<A, E, R>, options?: AuditRecorder.Options) =>
  Effect.zipRight(Effect.ignore(hurried(call)), AuditRecorder.snapshots).pipe(
    Effect.provide(AuditRecorder.layerMemory(options))
  )

describe("an audit record", () => {
  const secretive = () =>
    scriptedModel(chat, {
      baseUrl: "http://127.0.0.1:9/v1?sig=in-the-query",
      headers: { Cookie: "c", "X-Team": Redacted.make("blue"), "x-region": "eu", "x-tenant": "acme" },
      extraBody: { tools_config: [{ nested: { API_KEY: "k", Password: 5, tokens: 3, pin: 1 } }] }
    })
  const request = {
    messages: [Message.user("My prompt")],
    settings: { maxTokens: 9 },
    metadata: { tier: "gold", secret: "s" },
    context: { runId: "r", sessionId: "s" }
  }
  const recordWith = (options?: AuditRecorder.Options) => {
    const { sent, layer } = secretive()
    const records = recordsOf(Effect.provide(ModelAdapter.request(request), layer), options)
    return Effect.map(records, ([record]) => ({ record: record!, sent: sent[0]! }))
  }

  it.effect("holds no headers and no body by default", () =>
    Effect.gen(function* () {
      const { record } = yield* recordWith()
      assert.deepEqual(record, {
        id: record.id!,
        accounts: [],
        format: "heddle.audit",
        version: 1,
        at: "1970-01-01T00:00:00.000Z",
        providerName: "openai",
        modelName: "gpt-5.6-terra",
        runId: "r",
        sessionId: "s",
        stream: false,
        method: "POST",
        url: "http://127.0.0.1:9/v1/chat/completions?sig=[redacted]",
        metadata: { tier: "gold", secret: HIDDEN },
        attempt: 1,
        outcome: "success",
        partial: false,
        status: 200,
        durationMillis: 0,
        usage: Usage.make({ inputTokens: 10, outputTokens: 5 }),
        cost: { total: "0.00008", input: "0.00002", cacheWrite: "0", cacheRead: "0", output: "0.00006", saved: "0" }
      })
    })
  )

  it.effect("with redacted payloads holds the final body and the prompt, and hides credentials at any depth", () =>
    Effect.gen(function* () {
      const { record, sent } = yield* recordWith({
        policy: "redactedPayloads",
        secretHeaders: ["X-Tenant"],
        secretKeys: ["PIN"]
      })
      assert.deepEqual(record.body, {
        ...sent.body,
        tools_config: [{ nested: { API_KEY: HIDDEN, Password: HIDDEN, tokens: 3, pin: HIDDEN } }]
      })
      assert.include(JSON.stringify(record.body), "My prompt")
      const hidden = '{"redacted":true}'
      assert.include(record.headers, {
        authorization: hidden,
        cookie: hidden,
        "x-team": hidden,
        "x-tenant": hidden,
        "x-region": "eu"
      })
      assert.equal(sent.headers.authorization, `Bearer ${KEY}`)
      assert.equal(sent.body.tools_config[0].nested.API_KEY, "k")
    })
  )

  it.effect("with full payloads holds the request as it was sent", () =>
    Effect.gen(function* () {
      const { record, sent } = yield* recordWith({ policy: "fullPayloads" })
      assert.deepInclude(record, { url: sent.url, body: sent.body, metadata: request.metadata })
      assert.include(sent.headers, record.headers!)
      assert.equal(record.headers?.authorization, `Bearer ${KEY}`)
    })
  )

  it.effect("is made for each attempt, with its number and how it ended", () =>
    Effect.gen(function* () {
      const { layer } = scriptedModel(chat, {}, status(429, { error: { message: "Slow down" } }), answers(chat))
      const [first, second] = yield* recordsOf(Effect.provide(ask, layer))
      assert.deepInclude(first, {
        attempt: 1,
        outcome: "failure",
        status: 429,
        error: { type: "rate_limit", message: "Slow down" }
      })
      assert.notProperty(first, "usage")
      assert.include(second, { attempt: 2, outcome: "success" })
    })
  )

  it.effect("is made for a stream that is left, and for a request that the guard stops", () =>
    Effect.gen(function* () {
      const { layer } = scriptedModel(anthropic, {}, stalls([...anthropic.opening, anthropic.delta("he")]))
      const calls = Effect.zipRight(firstEvent, Effect.provide(ask, RequestGuard.block))
      const [left, blocked] = yield* recordsOf(Effect.provide(calls, layer))
      assert.include(left, { outcome: "interrupted", stream: true, partial: true })
      assert.include(blocked, { outcome: "blocked", partial: false })
    })
  )
})

describe("a recorder", () => {
  it.effect("in memory is emptied by take", () =>
    Effect.gen(function* () {
      yield* ask
      assert.lengthOf(yield* AuditRecorder.take, 1)
      assert.isEmpty(yield* AuditRecorder.snapshots)
    }).pipe(Effect.provide(Layer.provideMerge(scriptedModel(chat).layer, AuditRecorder.layerMemory())))
  )

  it.effect("around the program and another under the model each get a record, by their own policies", () =>
    Effect.gen(function* () {
      const beneath: Array<AuditRecorder.Snapshot> = []
      const own = Layer.succeed(AuditRecorder.AuditRecorder, {
        policy: "redactedPayloads",
        record: (one) => void beneath.push(one)
      })
      const around = yield* Effect.provide(recordsOf(ask), Layer.provide(scriptedModel(chat).layer, own))
      assert.deepEqual(
        [...around, ...beneath].map((record) => "body" in record),
        [false, true]
      )
    })
  )

  it.effect.each([
    ["fails", () => Effect.fail({ _tag: "SqlError", message: "My prompt" }), "SqlError"],
    ["throws", () => assert.fail("My prompt"), "AssertionError"],
    ["rejects", () => Promise.reject(Object.assign(new Error("My prompt"), { code: "ENOSPC" })), "Error ENOSPC"]
  ] as const)("that %s never fails the call, and is logged without its words", ([, record, name]) =>
    Effect.gen(function* () {
      const logs = caughtLogs()
      const broken = Layer.succeed(AuditRecorder.AuditRecorder, { record })
      assert.equal(yield* Effect.provide(ask, [scriptedModel(chat).layer, broken, logs.layer]), "ok")
      assert.deepEqual(logs.messages, [`The audit recorder failed with ${name}. The model call is not affected.`])
    })
  )

  it.effect("with an unknown policy is refused", () =>
    Effect.map(Effect.flip(recordsOf(Effect.void, { policy: "all" as never })), ({ message }) =>
      assert.equal(message, 'options.policy must be "metadataOnly", "redactedPayloads" or "fullPayloads".')
    )
  )
})

describe("an audit log", () => {
  const log = (file: string, prompts: ReadonlyArray<string> = ["Hi"]) =>
    Effect.forEach(prompts, ModelAdapter.request, { concurrency: "unbounded" }).pipe(
      Effect.provide([scriptedModel(chat).layer, AuditRecorder.layerFile(file, { policy: "redactedPayloads" })])
    )
  const read = (file: string) => {
    const logs = caughtLogs()
    return Stream.runCollect(AuditRecorder.read(file)).pipe(
      Effect.map((records) => ({ records: [...records], warnings: logs.messages })),
      Effect.provide(logs.layer)
    )
  }
  const rewrite = (file: string, change: (text: string) => string) =>
    fs.writeFileSync(file, change(fs.readFileSync(file, "utf8")))

  it.scoped("has whole lines when two recorders write long ones to it at once", () =>
    Effect.gen(function* () {
      const file = yield* scratchFile("new/folder/audit.jsonl")
      const prompts = ["é", "日", "a", "\u2028\n"].map((letter) => `x${letter.repeat(300_000)}`)
      yield* Effect.all([log(file, prompts), log(file, prompts)], { concurrency: 2 })
      const { records, warnings } = yield* read(file)
      const logged = records.map(({ body }) => (body as { messages: Array<{ content: string }> }).messages[0]!.content)
      assert.isTrue(logged.toSorted().join() === [...prompts, ...prompts].toSorted().join())
      assert.isEmpty(warnings)
    })
  )

  it.scoped("can be read by its owner alone, even if it was there before", () =>
    Effect.gen(function* () {
      const [fresh, old] = [yield* scratchFile(), yield* scratchFile()]
      fs.writeFileSync(old, "", { mode: 0o644 })
      yield* Effect.forEach([fresh, old], (file) => log(file))
      assert.deepEqual(
        [fresh, old].map((file) => fs.statSync(file).mode & 0o777),
        [0o600, 0o600]
      )
    })
  )

  it.scoped("may be a pipe, whose mode is left alone", () =>
    Effect.gen(function* () {
      const pipe = yield* scratchFile()
      execFileSync("mkfifo", ["-m", "644", pipe])
      const logs = caughtLogs()
      yield* Effect.provide(log(pipe), logs.layer)
      assert.equal(fs.statSync(pipe).mode & 0o777, 0o644)
      assert.isEmpty(logs.messages)
    })
  )

  it.scoped("whose last line a crash cut still reads, and takes more records after it", () =>
    Effect.gen(function* () {
      const file = yield* scratchFile()
      yield* log(file, ["one", "two"])
      rewrite(file, (text) => text.slice(0, -20))
      const warnings = [`${file}, line 2: it is cut short or not JSON, and was passed over.`]
      assert.deepEqual((yield* read(file)).warnings, warnings)
      yield* log(file)
      const after = yield* read(file)
      assert.deepEqual([after.records.length, after.warnings], [2, warnings])
    })
  )

  it.scoped("reads the same with a byte-order mark, CRLF and blank lines", () =>
    Effect.gen(function* () {
      const file = yield* scratchFile()
      yield* log(file, ["one", "two"])
      const clean = yield* read(file)
      rewrite(file, (text) => `\uFEFF${text.replaceAll("\n", "\r\n \r\n")}`)
      assert.lengthOf(clean.records, 2)
      assert.deepEqual(yield* read(file), clean)
    })
  )

  it.scoped.each([
    [
      '"version":1',
      '"version":2',
      "it is in version 2 of heddle.audit, and this heddle reads up to version 1. Upgrade heddle."
    ],
    ["heddle.audit", "heddle.recording", "it is not a heddle.audit record."],
    ['"attempt":1', '"attempt":"1"', "record.attempt must be an integer."]
  ] as const)("with %s changed to %s is refused", ([from, to, problem]) =>
    Effect.gen(function* () {
      const file = yield* scratchFile()
      yield* log(file)
      rewrite(file, (text) => text.replace(from, to))
      assert.equal((yield* Effect.flip(read(file))).message, `${file}, line 1: ${problem}`)
    })
  )

  it.scoped("that cannot be opened says why, before any request", () =>
    Effect.gen(function* () {
      const file = yield* scratchFile()
      assert.equal((yield* Effect.flip(read(file))).message, `${file} cannot be read: no such file or directory.`)
      const folder = dirname(file)
      assert.equal(
        (yield* Effect.flip(log(folder))).message,
        `${folder} cannot be written: illegal operation on a directory.`
      )
    })
  )
})
