import { describe, expect, it } from "@effect/vitest"
import { Doctor, Usage } from "../../../src/index.js"
import { ReportBuilder } from "../../../src/programs/doctor/reportBuilder.js"
import { MARK, MARK_1H, text } from "../../schema/cache/requests.js"
import { causesIn, claude, entryOf, gpt, MANUAL, minute, prose, reportOn, said, system, tool, turnsOf } from "./logs.js"
import { analyzed, asDigests } from "./traffic.js"

const upTo = (count: number) => Array.from({ length: count }, (_, at) => at + 1)
const rowsOf = ({ rootCauses }: Doctor.Report) =>
  rootCauses.map(({ summary, requests }) => `${requests} ${summary}`).sort()

describe("one row", () => {
  it("holds every miss of a clock, with its owner, its fix and one example", () => {
    const report = analyzed(
      upTo(120).map((line) => entryOf(claude(["Hi"], system(`At ${line}. ${MANUAL}`)), { line, owner: "ci" }))
    )
    expect(report.rootCauses).toMatchObject([
      {
        cause: "systemChanged",
        owner: "ci",
        requests: 119,
        lostCost: report.lostCost,
        example: report.findings[0]!,
        fix: report.findings[0]!.mend
      }
    ])
    expect(Doctor.toText(report).match(/differs from/g)).toHaveLength(1)
  })

  it.each([
    ["a sliding window", (turn: number) => said(turn).slice(-5), "5 Earlier turns are dropped from the history."],
    [
      "a window behind a first message that stays",
      (turn: number) => said(turn).filter((_, at, all) => at < 2 || at >= all.length - 5),
      "4 Earlier turns are dropped from the history."
    ],
    [
      "an edit that moves along with the history",
      (turn: number) =>
        said(turn).map((words, at, all) => (at % 2 === 0 && at < all.length - 4 ? `Cut ${at}.` : words)),
      "6 Earlier messages are edited."
    ]
  ])("holds %s", (_, history, row) =>
    expect(rowsOf(reportOn(...upTo(8).map((turn) => claude(history(turn)))))).toEqual([row])
  )
})

it("another block, owner or setting is another row", () => {
  const talk = (owner: string, fields: (turn: number) => object) =>
    upTo(3).map((turn) =>
      entryOf(claude(said(turn, JSON.stringify([owner, fields(1)]).slice(-90)), fields(turn)), { owner })
    )
  const blocks = (first: string, second: string) => ({ system: [text(first + MANUAL), text(second, MARK)] })
  const { rootCauses } = analyzed([
    ...talk("a", (turn) => blocks(`${turn}`, "One")),
    ...talk("b", (turn) => blocks(`${turn}`, "Two")),
    ...talk("a", (turn) => blocks("", `Three ${turn}`)),
    ...talk("a", (turn) => ({ output_config: { effort: `${turn}` } })),
    ...talk("a", (turn) => ({ tool_choice: { type: "tool", name: `${turn}` } }))
  ])
  const changes = rootCauses.filter(({ cause }) => cause.endsWith("Changed"))
  expect(changes.map(({ owner, example }) => `${owner} ${example.path}`).sort()).toEqual([
    "a output_config.effort",
    "a system[0]",
    "a system[1]",
    "a tool_choice",
    "b system[0]"
  ])
})

it("of countless root causes the costliest are kept, and the totals hold all", () => {
  const builder = new ReportBuilder()
  const position = builder.addRequest(entryOf(claude(["Hi"])), Usage.make({}), undefined, true)
  for (const line of upTo(25_000)) {
    const lostCost = line === 3 ? "9" : "1"
    const finding = {
      line,
      owner: `${line}`,
      cause: "expired",
      lostTokens: 1,
      lostCost,
      message: "",
      mend: ""
    } as const
    builder.addFinding({ finding, position, root: { place: "", summary: "" } })
  }
  const report = builder.build({ taken: 0, markedRequests: 0 })
  expect([report.rootCauses.length, report.rootCauses[0]!.owner, report.lostCost]).toEqual([1000, "3", "25008"])
  expect(Doctor.toText(report)).toContain("And 980 smaller root causes.")
})

describe("a change of tools", () => {
  const [find, read, send] = [tool("find"), tool("read"), tool("send")]

  it.each([
    [[find, send, read], "are reordered: send now comes before read.", "are reordered: tools[2] is now tools[1]."],
    [[find, read, send, tool("drop")], ": added drop.", ": added tools[3]."],
    [[find, send], ": removed read.", ": removed tools[1]."],
    [[find, { ...read, description: "Reads." }, send], ": edited read.", ": edited tools[1]."],
    [[find, tool("skim"), send], ": added skim; removed read.", ": edited tools[1]."]
  ])("is told by name, or from digests by position: %#", (tools, named, placed) => {
    const log = [entryOf(claude(said(1), { tools: [find, read, send] })), entryOf(claude(said(2), { tools }))]
    expect(analyzed(log).findings).toMatchObject([{ cause: "toolsChanged", message: expect.stringContaining(named) }])
    expect(analyzed(log.map(asDigests)).findings[0]!.message).toContain(placed)
  })

  it("that only reorders them is no variant of another agent's", () => {
    const talk = (who: string, tools: object) => upTo(2).map((turn) => claude(said(turn, who), { tools }))
    expect(reportOn(...talk("A", [find, read]), ...talk("B", [read, find])).rootCauses).toMatchObject([
      { summary: "The same tools are reordered.", example: { line: 3, before: "find, read", after: "read, find" } }
    ])
  })
})

describe("what had expired anyway", () => {
  it.each([
    { tools: [tool("a")] },
    system(`Now ${MANUAL}`),
    { model: "claude-opus-5-6" },
    { tool_choice: { type: "any" } },
    { messages: turnsOf(said(2).with(0, "Edited.")) },
    { system: MANUAL, messages: turnsOf(said(2), {}) }
  ])("is expired, whatever else changed: %#", (fields) =>
    expect(causesIn(claude(said(1), {}, minute(0)), claude(said(2), fields, minute(6)))).toEqual(["2 expired"])
  )

  it("is no loss where it was never cached", () => {
    const bare = (turn: number) => claude([], { system: MANUAL, messages: turnsOf(said(turn), {}) }, minute(6 * turn))
    expect(causesIn(bare(1), bare(2))).toEqual([])
  })

  it("is told from the part with a longer lifetime, which the change did lose", () => {
    const at = (time: number, texts: Array<string>) =>
      claude(texts, { system: [text(`${time} ${MANUAL}`, MARK_1H)] }, minute(time))
    const { findings, inputTokens } = reportOn(at(0, [prose("silk", 50)]), at(9, [prose("silk", 50), "Yes.", "Go on."]))
    expect(findings.map(({ cause }) => cause)).toEqual(["systemChanged", "expired"])
    expect((findings[0]!.lostTokens + findings[1]!.lostTokens) / inputTokens).toBeCloseTo(0.5, 2)
  })
})

it("a clock in a prompt that no point would let another conversation read loses nothing alone", () => {
  const ask = (time: string) => gpt([`Ask at ${time}`], { instructions: `It is ${time}. ${MANUAL}` })
  expect(reportOn(ask("9:30"), ask("9:31")).findings).toMatchObject([
    { cause: "noCachePoint", message: expect.stringContaining("instructions differs") },
    { cause: "systemChanged", lostCost: "0", message: expect.stringContaining("saves nothing") }
  ])
})

describe("a renewal", () => {
  const sent = (turn: number, minutes: number, isRenewal = false, fields = {}) =>
    entryOf(claude(said(turn), fields), { at: minutes * 60_000, isRenewal })

  it("is spend and keeps the cache warm, but is no turn and no hit", () => {
    const [warm, prompt] = [analyzed([sent(1, 0), sent(1, 4, true), sent(2, 8)]), analyzed([sent(1, 0), sent(2, 1)])]
    expect(warm).toMatchObject({
      requests: 3,
      conversations: 1,
      findings: [],
      hitRate: prompt.hitRate,
      renewals: { requests: 1 }
    })
    expect(Number(warm.cost!.total) - Number(prompt.cost!.total)).toBeCloseTo(Number(warm.renewals.cost), 9)
    expect(Number(prompt.cost!.saved) - Number(warm.cost!.saved)).toBeCloseTo(Number(warm.renewals.cost), 9)
    expect(Doctor.toText(warm)).toContain("1 request only kept the cache warm")
  })

  it("is no finding when it comes too late", () =>
    expect(analyzed([sent(1, 0), sent(1, 9, true)]).findings).toEqual([]))

  it("leaves a later change to blame", () =>
    expect(analyzed([sent(1, 0), sent(1, 4, true), sent(2, 8, false, system(`! ${MANUAL}`))]).causes).toMatchObject([
      { cause: "systemChanged" }
    ]))
})

it("one-off requests that share too little to be cached lose nothing by going to different models", () => {
  const models = ["claude-sonnet-5-6", "claude-opus-5-6"]
  const oneOff = (at: number) =>
    claude([`${at} ${prose(`${at}`)} ${at}`], { system: prose("rules", 20), model: models[at % 2] }, minute(at))
  expect(causesIn(...upTo(6).map(oneOff))).toEqual([])
})
