import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema, Stream } from "effect"
import { writeFileSync } from "node:fs"
import { AuditRecorder, Doctor, Ledger, ModelAdapter, ModelResponse, Replay } from "../../src/index.js"
import { readRequest } from "../../src/schema/cache/read.js"
import { eventsOf } from "../programs/agent/kit.js"
import { scratchFile } from "../support/files.js"
import { linesOf, pathOf } from "./samples.js"
import { claude, modelOver, overBedrock, pinned, recordedRequest, speakers } from "./scenes.js"

const logOf = (policy: string) => `v1/audit-${policy}.jsonl`

for (const policy of ["metadataOnly", "redactedPayloads", "fullPayloads", "digests"]) {
  it.effect(`an audit log with ${policy} is read with nothing lost`, () =>
    Effect.gen(function* () {
      expect(yield* eventsOf(AuditRecorder.read(pathOf(logOf(policy))))).toMatchObject(linesOf(logOf(policy)))
    })
  )
}

const DIAGNOSIS = {
  requests: 6,
  skippedLines: 0,
  cacheReadTokens: 205,
  cost: { total: "0.00380175" },
  findings: [
    { line: 3, cause: "systemChanged", path: "system[0]", earlierLine: 2, lostTokens: 205, lostCost: "0.00070725" },
    { line: 5, cause: "expired", earlierLine: 3, lostTokens: 205, lostCost: "0.00070725" },
    { line: 6, cause: "modelChanged", earlierLine: 5 },
    { line: 7, cause: "modelChanged", earlierLine: 6 }
  ]
}

const byLine = (report: Doctor.Report) => ({ ...report, findings: report.findings.toSorted((a, b) => a.line - b.line) })

for (const policy of ["redactedPayloads", "fullPayloads", "digests"]) {
  it.effect(`the doctor finds the same in an audit log with ${policy}`, () =>
    Effect.gen(function* () {
      expect(byLine(yield* Doctor.diagnoseFile(pathOf(logOf(policy))))).toMatchObject(DIAGNOSIS)
    }).pipe(pinned)
  )
}

// One log may be added to by several releases, and a change in the digests would show in it as a changed prompt.
it("stored digests match those that are made of the same requests now", () => {
  // Token counts are estimates that no comparison uses, so a release may improve them.
  const outlines = linesOf(logOf("digests")).map(({ outline }) => ({
    ...outline,
    blocks: outline.blocks.map((block: object) => ({ ...block, tokens: expect.any(Number) }))
  }))
  expect(linesOf(logOf("fullPayloads")).map((record) => readRequest(record)?.outline)).toMatchObject(outlines)
})

it.each(["ledger", "ledger-billed"])("the entries of %s are read with nothing lost", (name) => {
  const stored = linesOf(`v1/${name}.jsonl`)
  expect(Schema.decodeUnknownSync(Schema.Array(Ledger.Entry))(stored)).toMatchObject(stored)
})

const replay = Replay.layer(pathOf("v1/recording.jsonl"))
const request = ModelAdapter.request(recordedRequest)

it.effect("a recording replays an error, and then a reply over each protocol", () =>
  Effect.gen(function* () {
    const http = Layer.succeedContext(yield* Layer.build(replay))
    const error = yield* Effect.flip(Effect.provide(request, modelOver(claude, http)))
    expect(error).toMatchObject({ kind: "rate_limit", statusCode: 429, retryAfter: 7000 })
    for (const speaker of speakers) {
      const response = yield* Effect.provide(request, modelOver(speaker, http))
      expect(ModelResponse.thinking(response)).toBe("Ask the tool.")
      expect(ModelResponse.toolCalls(response)).toMatchObject([{ name: "weather", arguments: { city: "Oslo" } }])
      expect(response.usage.totalTokens).toBe(15)
    }
  }).pipe(Effect.scoped, pinned)
)

for (const [what, speaker, text] of [
  ["an event stream", claude, "Snø."],
  ["a binary stream", overBedrock, "ok"]
] as const) {
  it.effect(`a recording replays ${what}`, () =>
    Effect.gen(function* () {
      const events = yield* eventsOf(ModelAdapter.stream(recordedRequest))
      expect(events.at(-1)).toMatchObject({ response: { parts: [{ text }], usage: { totalTokens: 15 } } })
    }).pipe(Effect.provide(modelOver(speaker, replay)), pinned)
  )
}

it.scoped("a log or a recording of a newer version is refused by name", () =>
  Effect.gen(function* () {
    const newer = (name: string) =>
      Effect.tap(scratchFile(), (path) => {
        const [first, second] = linesOf(name)
        writeFileSync(path, `${JSON.stringify(first)}\n${JSON.stringify({ ...second, version: 99 })}\n`)
      })
    const log = yield* newer(logOf("digests"))
    const messages = [
      (yield* Effect.flip(Stream.runDrain(AuditRecorder.read(log)))).message,
      (yield* Doctor.diagnoseFile(log)).skipped[0]?.reason,
      (yield* Effect.flip(Layer.build(Replay.layer(yield* newer("v1/recording.jsonl"))))).message
    ]
    for (const message of messages) expect(message).toMatch(/version 99.*Upgrade heddle/)
  }).pipe(pinned)
)

it.effect("an estimated attempt is read with nothing lost, from a ledger and from an audit log", () =>
  Effect.gen(function* () {
    const [entries, log] = [linesOf("v2/ledger-estimated.jsonl"), "v2/audit-estimated.jsonl"]
    expect(entries).toMatchObject([{ id: linesOf(log)[0].id, estimate: {}, cost: { estimatedRequests: 1 } }])
    expect(Schema.decodeUnknownSync(Schema.Array(Ledger.Entry))(entries)).toMatchObject(entries)
    expect(yield* eventsOf(AuditRecorder.read(pathOf(log)))).toMatchObject(linesOf(log))
  })
)

it.effect("a renewal in an audit log is read as one", () =>
  Effect.gen(function* () {
    const log = "v2/audit-renewal.jsonl"
    expect(yield* eventsOf(AuditRecorder.read(pathOf(log)))).toEqual(linesOf(log))
    expect(yield* Doctor.diagnoseFile(pathOf(log))).toMatchObject({ requests: 2, renewals: { requests: 1 } })
  })
)
