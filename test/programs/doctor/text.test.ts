import { describe, expect, it } from "@effect/vitest"
import { Effect, Either, Stream } from "effect"
import { Cost, Doctor } from "../../../src/index.js"
import { analyzeLog } from "../../../src/programs/doctor/analyze.js"
import { formatSkipped } from "../../../src/programs/doctor/text.js"
import { claude, entryOf, gpt, MANUAL, minute, reportOn, said, system } from "./logs.js"
import { analyzed } from "./traffic.js"

const clocked = (turn: number, line = {}) => claude(said(turn), system(`Turn ${turn}. ${MANUAL}`), line)
const report = reportOn(clocked(1), clocked(2))
const costing = (saved: string) => ({ ...report, cost: { ...Cost.sum([]), total: "2", saved }, lostCost: "0.5" })

it.each([
  ["0.5", "The cache saved $0.5000."],
  ["-0.5", "Writing the cache added $0.5000."]
])("a saving of %s reads: %s", (saved, sentence) => expect(Doctor.toText(costing(saved))).toContain(sentence))

describe("the money comes first", () => {
  it("in the text, on the page and in JSON", () => {
    expect(Doctor.toText({ ...costing("0"), autopilot: undefined })).toMatch(
      /^Spent +\$2\.00 .*\nLost +\$0\.5000 .*25% of the spend\n\n.*systemChanged/
    )
    expect(Doctor.toHtml(costing("0"))).toMatch(/Spent<b>\$2\.00.*Lost<b>\$0\.5000[^]*systemChanged[^]*<svg/)
    expect(Object.keys(report).slice(0, 3)).toEqual(["cost", "lostCost", "autopilot"])
  })

  it("with what the autopilot would cost, whether or not it saves", () => {
    const withAutopilot = { ...costing("0"), autopilot: { cost: "1.5", keepWarmCost: "2.25", markedRequests: 0 } }
    for (const output of [Doctor.toText(withAutopilot), Doctor.toHtml(withAutopilot)]) {
      expect(output).toMatch(
        /autopilot.*\$1\.50.*simulated: \$0\.5000 less \(25%\)[^]*keepWarm.*\$2\.25.*simulated: \$0\.2500 more \(13%\)/
      )
    }
  })

  it("and with the reason, where the autopilot has nothing to mark", () =>
    expect(Doctor.toText(report)).toMatch(/autopilot.*about the same[^]*own cache points and lifetimes in 2 requests/))

  it("and is unknown without a price, and zero without a miss", () => {
    const unpriced = reportOn(
      ...[1, 2].map((turn) => gpt(said(turn), { model: "mine", instructions: `${turn} ${MANUAL}` }))
    )
    expect(unpriced).toMatchObject({ lostCost: undefined, rootCauses: [{ lostCost: undefined }] })
    expect(Doctor.toText(unpriced)).toMatch(/^Spent +unknown[^$]*$/)
    expect(reportOn(claude(said(1))).lostCost).toBe("0")
  })
})

it("files are named where there are several, and their names and the owner's stay text", () => {
  const nasty = "<i>\x1b[2J"
  const items = [
    Either.right(entryOf(clocked(1), { file: "a.jsonl" })),
    Either.left({ file: nasty, line: 7, reason: "Cut." }),
    Either.right(entryOf(clocked(2), { file: nasty, owner: nasty }))
  ]
  const report = Effect.runSync(analyzeLog(Stream.fromIterable(items)))
  expect(report.findings).toMatchObject([{ file: nasty, line: 1, earlierFile: "a.jsonl", earlierLine: 1 }])
  expect(Doctor.toText(report)).toContain("Line 1 of <i>\\u001b[2J: system[0] differs from line 1 of a.jsonl")
  expect(formatSkipped(report, 1)).toEqual(["Line 7 of <i>\\u001b[2J was passed over. Cut."])
  expect(Doctor.toText(report) + Doctor.toHtml(report)).not.toContain("\x1b")
  expect(Doctor.toHtml(report)).not.toContain("<i>")
})

describe("the plot", () => {
  it("runs over time, in whatever order the times come", () => {
    const timed = analyzed(
      [600, 0, 1, 300].map((time, at) => entryOf(clocked(at + 1), { at: Date.parse(minute(time).at) }))
    )
    expect(timed.overTime).toMatchObject({
      periodMillis: 600_000,
      periods: [
        { at: minute(0).at, requests: 2, findings: 2 },
        { at: minute(300).at, requests: 1 },
        { at: minute(600).at, requests: 1, findings: 0 }
      ]
    })
    expect(Doctor.toHtml(timed)).toMatch(/2026-12-25 09:00:00, 2 requests[^]*>12:00<[^]*Time \(UTC\)/)
  })

  it("runs by request where most have no time", () =>
    expect(Doctor.toHtml(reportOn(clocked(1, minute(0)), clocked(2), clocked(3)))).toContain("Line of the log"))

  it("stays short over years", () => {
    const log = Array.from({ length: 500 }, (_, day) => entryOf(claude(["Hi"], system("Be brief.")), { at: day * 2e8 }))
    const { periods } = analyzed(log).overTime!
    expect(periods.length).toBeLessThanOrEqual(121)
    expect(periods.reduce((sum, { requests }) => sum + requests, 0)).toBe(500)
  })
})
