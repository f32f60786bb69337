import { describe, expect, it } from "@effect/vitest"
import { Doctor, Usage } from "../../../src/index.js"
import type { ParsedEntry } from "../../../src/programs/doctor/entry.js"
import { claude, entryOf, gpt } from "./logs.js"
import { analyzed, asUsage } from "./traffic.js"

type Fields = Partial<ParsedEntry> & { model?: string; counts?: Partial<Usage.Usage> }

const used = (
  minutes: number,
  read: number,
  written: number,
  { model = "claude-sonnet-5-6", counts, ...fields }: Fields = {}
) => {
  const usage = Usage.make({
    inputTokens: read + written + 4,
    cacheReadTokens: read,
    cacheWriteTokens: written,
    ...counts
  })
  return asUsage(
    entryOf((model.startsWith("gpt") ? gpt : claude)(["Hi"], { model }), {
      at: minutes * 60_000,
      conversation: "c",
      usage,
      ...fields
    })
  )
}

const reportOn = (log: ReadonlyArray<ParsedEntry>) => analyzed(log.map((entry, at) => ({ ...entry, line: at + 1 })))
const missesIn = (...log: ReadonlyArray<ParsedEntry>) =>
  reportOn(log).findings.map(({ line, cause, lostTokens }) => `${line} ${cause} ${lostTokens}`)

const opening = [used(0, 0, 20_000), used(1, 20_000, 1000)]
const hour = (tokens: number) => ({ counts: { cacheWrite1hTokens: tokens } })
const uncached = (minutes: number, inputTokens: number, fields?: Fields) =>
  used(minutes, 0, 0, { counts: { inputTokens }, ...fields })

describe("usage and times show", () => {
  it("an expiry, less what other conversations kept warm", () =>
    expect(missesIn(...opening, used(7, 5000, 17_000))).toEqual(["3 expired 16000"]))

  it("the lifetime that was written, which a turn without writes keeps", () => {
    const long = [used(0, 0, 20_000, hour(20_000)), used(50, 20_000, 0)]
    expect(missesIn(...long, used(100, 0, 21_000))).toEqual(["3 unexplained 20000"])
    expect(missesIn(...long, used(111, 0, 21_000))).toEqual(["3 expired 20000"])
    expect(missesIn(used(0, 0, 20_000, hour(8000)), used(9, 8000, 13_000))).toEqual(["2 expired 12000"])
  })

  it("a change of model, unless the cache had expired anyway", () => {
    const model = "claude-opus-5-6"
    expect(missesIn(...opening, used(2, 0, 22_000, { model }))).toEqual(["3 modelChanged 21000"])
    expect(missesIn(...opening, used(9, 0, 22_000, { model }))).toEqual(["3 expired 21000"])
  })

  it("a conversation that never caches", () =>
    expect(missesIn(uncached(0, 5000), uncached(1, 6000))).toEqual(["2 noCachePoint 5000"]))

  it("a miss of an automatic cache, which reports no writes", () => {
    const model = "gpt-4.1"
    expect(missesIn(uncached(0, 5120, { model }), uncached(90, 6000, { model }))).toEqual(["2 expired 5120"])
  })

  it("an expiry after a side call, or before a large tool result", () => {
    expect(missesIn(...opening, uncached(2, 300, { model: "claude-haiku-4-5" }), used(9, 0, 22_000))).toEqual([
      "4 expired 21000"
    ])
    expect(missesIn(...opening, used(9, 0, 90_000))).toEqual(["3 expired 21000"])
  })

  it("an opening that expired between conversations, once some conversation has shown its size", () => {
    const first = (minutes: number, read: number, size = 9000) =>
      used(minutes, read, size - read, { conversation: `${minutes}` })
    const cold = [first(0, 0), first(10, 0), first(20, 0, 3000), first(30, 0)]
    expect(missesIn(...cold)).toEqual([])
    expect(missesIn(...cold, first(31, 8000), first(32, 0), first(40, 0))).toEqual(
      [2, 4, 7].map((line) => `${line} expired 8000`)
    )
  })

  it("an expiry without ids, in a conversation that is under way", () => {
    const bare = (...log: Array<ParsedEntry>) =>
      missesIn(...log.map((entry) => ({ ...entry, conversation: undefined })))
    expect(bare(...opening, used(9, 0, 22_000))).toEqual(["3 expired 21000"])
    expect(bare(...opening, used(9, 0, 40_000))).toEqual([])
    expect(bare(used(0, 0, 30_000), ...opening, used(9, 0, 22_000))).toEqual([])
    expect(bare(opening[0]!, used(9, 0, 20_100))).toEqual([])
  })
})

it.each([
  ["a compaction", [used(2, 5000, 3000), used(3, 8000, 500)]],
  ["a compaction after a pause", [used(20, 0, 8000)]],
  ["another conversation", [used(9, 0, 22_000, { conversation: "d" })]],
  ["another owner", [used(9, 0, 22_000, { owner: "ci" })]],
  ["a subagent", [used(2, 0, 9000, { model: "claude-haiku-4-5" }), used(3, 21_000, 500)]],
  ["a hit after the lifetime", [used(9, 21_000, 500)]],
  [
    "counts summed over a provider's tool calls",
    [used(2, 42_000, 900, { counts: { providerToolCalls: { webSearch: 1 } } }), used(3, 21_900, 25_000)]
  ],
  ["a pause that renewals bridge", [used(5, 21_000, 0, { isRenewal: true }), used(9, 21_000, 500)]]
])("%s is no miss", (_, rest) => expect(missesIn(...opening, ...rest)).toEqual([]))

it("a miss after a renewal is no expiry", () =>
  expect(missesIn(...opening, used(5, 21_000, 0, { isRenewal: true }), used(9, 0, 22_000))).toEqual([
    "4 unexplained 21000"
  ]))

it("the report says what such a log cannot show", () => {
  const report = reportOn([...opening, used(2, 0, 500, { conversation: undefined })])
  expect(report).toMatchObject({ usageOnlyRequests: 3, ungroupedRequests: 1, conversations: 2 })
  expect(Doctor.toText(report)).toMatch(
    /For 3 requests the log has usage and no prompt.*cannot show what changed.*\nFor 1 request/
  )
})
