import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Stream } from "effect"
import { AuditRecorder, Doctor, Message, ModelAdapter, Pricing, Simulator } from "../../../src/index.js"
import { CLAUDE, GPT, layerOf, overChat } from "../../support/sending.js"
import { claude, gpt, MANUAL, minute, reportOn, said, system } from "./logs.js"

const healthy = reportOn(claude(said(1)), claude(said(2)))
const broken = reportOn(claude(said(1), system(`One ${MANUAL}`)), claude(said(2), system(`Two ${MANUAL}`)))

describe.each([CLAUDE, GPT, overChat(GPT)])("an audit log of %j", (model) => {
  const logged = (options: AuditRecorder.Options) =>
    Effect.forEach([1, 2], (turn) =>
      ModelAdapter.request({
        instructions: `Clock ${turn}. ${MANUAL}`,
        messages: said(turn).map((words, at) => (at % 2 ? Message.assistant(words) : Message.user(words))),
        settings: { cache: "auto" }
      })
    ).pipe(
      Effect.zipRight(AuditRecorder.snapshots),
      Effect.provide([Layer.provide(layerOf(model), Simulator.layer()), AuditRecorder.layerMemory(options)])
    )

  it.effect("gives the same finding from digests as from text, and then holds no prompt", () =>
    Effect.gen(function* () {
      const digests = yield* logged({ digests: true, policy: "redactedPayloads" })
      const [fromText] = (yield* Doctor.diagnose(yield* logged({ policy: "redactedPayloads" }))).findings
      const { offset, before, after, message, ...same } = fromText!
      expect({ offset, cause: same.cause }).toEqual({ offset: 6, cause: "systemChanged" })
      expect((yield* Doctor.diagnose(JSON.parse(JSON.stringify(digests)))).findings).toMatchObject([same])
      expect(JSON.stringify(digests)).not.toMatch(/Clock|looms|Question|Answer/)
    })
  )

  it.effect("is read for its usage when it has neither, and says which option to set without that", () =>
    Effect.gen(function* () {
      const records = yield* logged({})
      expect(yield* Doctor.diagnose(records)).toMatchObject({ requests: 2, skippedLines: 0 })
      const error = yield* Effect.flip(Doctor.diagnose(records.map((record) => ({ ...record, usage: undefined }))))
      expect(error.message).toContain("Record with digests: true")
    })
  )
})

it("an attempt that the provider turned away is no request", () => {
  const failed = claude(said(1), system("Other"), { format: "heddle.audit", version: 1, outcome: "failure" })
  expect(reportOn(claude(said(1)), failed)).toMatchObject({ requests: 1, skippedLines: 0, findings: [] })
})

it.effect("a Pricing that throws leaves the report without a cost", () =>
  Effect.gen(function* () {
    const price = () => {
      throw new Error("No such model.")
    }
    const log = [
      { url: "/v1/chat/completions", body: { model: "gpt-4o", messages: [{ role: "user", content: "Hi" }] } }
    ]
    const { requests, cost } = yield* Effect.provideService(Doctor.diagnose(log), Pricing.Pricing, { price })
    expect([requests, cost]).toEqual([1, undefined])
  })
)

it.effect("it reads a stream, and prices by the Pricing that is provided", () =>
  Effect.gen(function* () {
    const log = Stream.make(gpt(["Hi"], { model: "mine" }, { usage: { inputTokens: 1000 } }))
    expect((yield* Doctor.diagnose(log)).cost).toBeUndefined()
    const own = Pricing.layer({ "openai/mine": { input: 3, output: 1 } })
    expect((yield* Effect.provide(Doctor.diagnose(log), own)).cost?.total).toBe("0.003")
  })
)

it.effect("where a prompt has no point and also changes early, it says both", () =>
  Effect.gen(function* () {
    const ask = (name: string) =>
      claude([], { system: undefined, messages: [{ role: "user", content: `${name}\n${MANUAL}` }] })
    const [finding] = (yield* Doctor.diagnose([ask("Alice"), ask("Bob")])).findings
    expect(finding).toMatchObject({
      cause: "noCachePoint",
      message: expect.stringContaining("differs from line 1 at character 0")
    })
  })
)

describe("assertions", () => {
  it("pass on a healthy run, at the limit itself", () => {
    expect(() => Doctor.assertStablePrefix(healthy)).not.toThrow()
    expect(() => Doctor.assertHitRate(healthy, healthy.hitRate)).not.toThrow()
    expect(() => Doctor.assertCost(healthy, healthy.cost!.total)).not.toThrow()
  })

  it.each([
    [() => Doctor.assertStablePrefix(broken), "The prefix did not stay stable."],
    [() => Doctor.assertHitRate(broken, 0.4), "The hit rate is 0%, below 40%."],
    [() => Doctor.assertCost(broken, 0.001), ", above $0.001."]
  ])("print the finding when they fail: %#", (check, claim) => {
    expect(check).toThrow(claim)
    expect(check).toThrow(/system\[0\] differs from line 1 at character 0.*\n.*"One Rule.*\n.*"Two Rule.*\n.*Fix/)
  })

  it("take an expiry for no change of prefix", () => {
    const late = reportOn(claude(said(1), {}, minute(0)), claude(said(2), {}, minute(9)))
    expect(late.findings).toHaveLength(1)
    expect(() => Doctor.assertStablePrefix(late)).not.toThrow()
  })

  it("do not pass on what they cannot know", () => {
    expect(() => Doctor.assertCost(reportOn(gpt(["Hi"], { model: "mine" })), 9)).toThrow("1 request had no price")
    expect(() => Doctor.assertStablePrefix(reportOn(claude(["Hi"]), { url: "x" }))).toThrow("Line 2 was passed over")
    expect(() => Doctor.assertHitRate(healthy, 90)).toThrow(RangeError)
    expect(() => Doctor.assertCost(healthy, NaN)).toThrow(RangeError)
  })
})

it("text from a log stays text on the page and on the terminal", () => {
  const nasty = (turn: number) => claude(said(turn), system(`${turn}</dd><script>"\x1b[2J\u202e\n${MANUAL}`))
  const report = reportOn(nasty(1), nasty(2))
  expect(Doctor.toHtml(report)).toContain("&#60;/dd&#62;&#60;script&#62;&#34;\\u001b[2J\\u202e\\n")
  expect(Doctor.toHtml(report)).not.toMatch(/<script|https?:|src=|href=/)
  expect(Doctor.toText(report)).toContain('<script>"\\u001b[2J\\u202e\\n')
})
