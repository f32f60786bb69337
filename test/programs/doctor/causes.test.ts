import { describe, expect, it } from "@effect/vitest"
import { Doctor, Usage } from "../../../src/index.js"
import { attribution, MARK, MARK_1H, sized, text, user } from "../../schema/cache/requests.js"
import { causesIn, claude, gpt, MANUAL, minute, prose, reportOn, said, system, tool, turnsOf } from "./logs.js"

describe("a planted cause is found", () => {
  const first = claude(said(1), { tools: [tool("a"), tool("b")] })
  const second = (fields: object) => claude(said(2), { tools: [tool("a"), tool("b")], ...fields })

  it.each([
    ["modelChanged", "model", { model: "claude-opus-5-6" }],
    ["toolsChanged", "tools[0]", { tools: [tool("b"), tool("a")] }],
    ["toolsChanged", "tools[1]", { tools: [tool("a")] }],
    ["systemChanged", "system[0]", system(`It is noon. ${MANUAL}`)],
    ["systemChanged", "system[0]", system(prose("another trade"))],
    ["settingsChanged", "tool_choice", { tool_choice: { type: "any" } }],
    ["settingsChanged", "output_config.effort", { output_config: { effort: "low" } }]
  ])("%s at %s", (cause, path, fields) =>
    expect(reportOn(first, second(fields)).findings).toMatchObject([{ line: 2, earlierLine: 1, cause, path }])
  )

  it("with its first character, a short before and after, the tokens and the dollars", () => {
    const at = (time: string) => system(`The time is ${time}. ${sized(5000)}`)
    const { findings } = reportOn(claude(["Hi"], at("09:00")), claude(["Hi", "Hello.", "Go on"], at("09:07")))
    expect(findings).toMatchObject([{ cause: "systemChanged", offset: 16, lostTokens: 5009 }])
    expect(findings[0]!.before).toBe(`The time is 09:00. ${"x".repeat(33)}…`)
    expect(findings[0]!.after).toBe(`The time is 09:07. ${"x".repeat(33)}…`)
    // 5,009 tokens written at $2.50 a million that could have been read at $0.10.
    expect(findings[0]!.lostCost).toBe("0.0120216")
  })

  it.each([
    ["an edited turn", said(3).with(2, "Question 2, edited."), "messages[2].content[0]"],
    ["a sliding window", said(3).slice(2), "messages[0].content[0]"]
  ])("messagesChanged by %s", (_, texts, path) => {
    const before = texts.length === 5 ? [...said(3).slice(0, 4), "Last"] : said(2)
    const after = texts.length === 5 ? [...texts.slice(0, 4), "Last", "Fine.", "More"] : texts
    expect(reportOn(claude(before), claude(after)).findings).toMatchObject([{ cause: "messagesChanged", path }])
  })

  it("but Claude Code's attribution is one only where the server keeps it", () => {
    const turn = (model: string, at: number, manual = MANUAL) =>
      claude(said(at), { model, system: [attribution(at), text(manual, MARK)] })
    const onClaude = [
      turn("claude-sonnet-5-6", 1),
      turn("claude-sonnet-5-6", 2),
      turn("claude-sonnet-5-6", 3, prose("x"))
    ]
    expect(reportOn(...onClaude).findings).toMatchObject([{ line: 3, cause: "systemChanged", path: "system[1]" }])
    const resold = (at: number) => ({
      ...turn("anthropic/claude-sonnet-5-6", at),
      url: "https://openrouter.ai/api/v1/messages"
    })
    for (const log of [
      [turn("other", 1), turn("other", 2)],
      [resold(1), resold(2)]
    ])
      expect(reportOn(...log).findings).toMatchObject([{ line: 2, path: "system[0]" }])
  })

  it("in a conversation from which a side call branches after each turn", () => {
    const log = [1, 2, 3, 4].flatMap((turn) => {
      const fields = { tools: turn < 3 ? [tool("a")] : [tool("a"), tool("b")] }
      const aside = [...said(turn + 1).slice(0, -1), "Suggest the next question."]
      return [claude(said(turn), fields), claude(aside, fields)]
    })
    expect(causesIn(...log)).toEqual(["5 toolsChanged"])
  })

  it("cacheKeyChanged", () =>
    expect(causesIn(gpt(said(1), { prompt_cache_key: "a" }), gpt(said(2), { prompt_cache_key: "b" }))).toEqual([
      "2 cacheKeyChanged"
    ]))

  it("expired, by each lifetime and counted from the last read", () => {
    const at = (...minutes: Array<number>) => minutes.map((time, turn) => claude(said(turn + 1), {}, minute(time)))
    expect(causesIn(...at(0, 4, 8, 14))).toEqual(["4 expired"])
    const long = (turn: number) => ({ system: [text(MANUAL, MARK_1H)], messages: turnsOf(said(turn), MARK_1H) })
    expect(causesIn(...[0, 50, 111].map((time, at) => claude([], long(at + 1), minute(time))))).toEqual(["3 expired"])
    expect(causesIn(...[0, 29, 60].map((time, at) => gpt(said(at + 1), {}, minute(time))))).toEqual(["3 expired"])
  })

  it("belowMinimum", () =>
    expect(causesIn(claude(said(1), system("Be brief.")), claude(said(2), system("Be brief.")))).toEqual([
      "2 belowMinimum"
    ]))

  it("noCachePoint, with no point at all", () => {
    const bare = (turn: number) => claude([], { system: MANUAL, messages: turnsOf(said(turn), {}) })
    expect(causesIn(bare(1), bare(2))).toEqual(["2 noCachePoint"])
  })

  it("noCachePoint, where the only point stands after the part that varies", () => {
    const ask = (question: string) => claude([question], { system: MANUAL })
    expect(reportOn(ask("Why?"), ask("How?")).findings).toMatchObject([{ cause: "noCachePoint", path: "system" }])
    expect(causesIn(gpt(["Why?"]), gpt(["How?"]))).toEqual(["2 noCachePoint"])
  })

  it("lookBackExceeded", () => {
    const blocks = Array.from({ length: 25 }, (_, at) => text(`Page ${at}`, at === 24 ? MARK : {}))
    const messages = [...turnsOf([prose("cloth"), "Read."], {}), user(...blocks)]
    expect(causesIn(claude([prose("cloth")]), claude([], { messages }))).toEqual(["2 lookBackExceeded"])
  })

  it.each([
    ["start", (time: number) => `Now ${time}. ${MANUAL}`],
    ["end", (time: number) => `${MANUAL} Now ${time}.`]
  ])("a clock at the %s of a prompt, in requests that share no message", (_, prompt) =>
    expect(causesIn(...[9, 10, 1100].map((time) => claude([`Ask ${time}`], system(prompt(time)))))).toEqual([
      "2 systemChanged",
      "3 systemChanged"
    ])
  )

  it("a header that is new in each of many conversations", () => {
    const talk = (who: string) => [1, 2].map((turn) => claude(said(turn, who), system(`For ${who}. ${MANUAL}`)))
    expect(causesIn(...[..."ABCDEF"].flatMap(talk))).toEqual(["9 systemChanged", "11 systemChanged"])
  })

  it("in one of two interleaved conversations, against its own earlier request", () => {
    const other = (turn: number, prefix = "") => claude(said(turn, "B"), system(prefix + prose("dyes")))
    const report = reportOn(claude(said(1)), other(1), claude(said(2)), other(2, "Noon. "), claude(said(3)))
    expect(report).toMatchObject({ conversations: 2, findings: [{ line: 4, earlierLine: 2, cause: "systemChanged" }] })
  })

  it("and causes are ranked by money", () => {
    const dear = (turn: number, model: string) => claude(said(turn, "B"), { ...system(prose("dyes", 900)), model })
    const log = [claude(said(1)), claude(said(2), system(`! ${MANUAL}`))]
    const { causes } = reportOn(...log, dear(1, "claude-sonnet-5-6"), dear(2, "claude-opus-5-6"))
    expect(causes.map(({ cause }) => cause)).toEqual(["modelChanged", "systemChanged"])
  })
})

describe("a healthy log gives no finding", () => {
  const interleaved = (make: (turn: number, who: string) => Doctor.Entry) =>
    [1, 2, 3].flatMap((turn) => [..."ABC"].map((who) => make(turn, who)))
  const inTurn = (make: Parameters<typeof interleaved>[0]) =>
    [..."ABC"].flatMap((who) => [1, 2, 3].map((turn) => make(turn, who)))

  describe.each([interleaved, inTurn])("%o", (order) => {
    it.each<[string, Parameters<typeof interleaved>[0]]>([
      ["one prompt", (turn, who) => claude(said(turn, who))],
      ["the same words", (turn) => claude(said(turn))],
      ["their own prompts and the same words", (turn, who) => claude(said(turn), system(prose(who)))],
      ["their own variants of a prompt", (turn, who) => claude(said(turn, who), system(`Be ${who}. ${MANUAL}`))],
      ["their own cache keys", (turn, who) => gpt(said(turn, who), { prompt_cache_key: who })],
      ["their own tools", (turn, who) => claude(said(turn, who), { tools: [tool(who)] })],
      ["a point on the prompt alone", (turn, who) => claude([], { messages: turnsOf(said(turn, who), {}) })],
      ["short prompts and no points", (turn, who) => gpt(said(turn, who), { instructions: "Be brief." })],
      ["automatic caching", (turn, who) => gpt(said(turn, who), { model: "gpt-4.1" })]
    ])("conversations with %s", (_, make) => expect(causesIn(...order(make))).toEqual([]))
  })

  it("single questions on one cached prompt, a retry and a regenerated answer", () =>
    expect(
      causesIn(claude(["Why?"]), claude(["How?"]), claude(["How?"]), claude(said(2)), claude(said(2).with(2, "No.")))
    ).toEqual([]))

  it("changing text that stands after the last point", () => {
    const at = (time: number) => ({
      system: [text(MANUAL, MARK), text(`Now ${time}`)],
      messages: turnsOf(said(time), {})
    })
    expect(causesIn(claude([], at(1)), claude([], at(2)))).toEqual([])
  })

  it("turns that the provider stores", () =>
    expect(causesIn(gpt(["One"]), gpt(["Two"], { previous_response_id: "resp_1" }))).toEqual([]))
})

describe("real usage is the truth", () => {
  const usage = (read: number, written: number) => ({
    usage: { input_tokens: 4, cache_read_input_tokens: read, cache_creation_input_tokens: written, output_tokens: 9 }
  })
  const first = claude(said(1), {}, { ...usage(0, 3000), ...minute(0) })

  it("a hit is no finding, whatever the prediction", () =>
    expect(causesIn(first, claude(said(2), {}, { ...usage(3000, 20), ...minute(20) }))).toEqual([]))

  it("the loss is in the provider's tokens", () =>
    expect(reportOn(first, claude(said(2), system(`! ${MANUAL}`), usage(0, 3021)))).toMatchObject({
      estimatedRequests: 0,
      findings: [{ cause: "systemChanged", lostTokens: 3000, lostCost: "0.0072" }]
    }))

  it("the loss is at the speed that the log names, whatever else the request was billed for", () => {
    const counts = Usage.make({ inputTokens: 3025, cacheWriteTokens: 3021, outputTokens: 9 })
    const iterations = ["compaction", "message"].map((type) => ({ ...counts, type }))
    const logged = { ...counts, speed: "fast", providerToolCalls: { maps: 1 }, iterations }
    const model = { model: "claude-opus-5" }
    const { findings } = reportOn(
      claude(said(1), model, usage(0, 3000)),
      claude(said(2), { ...model, ...system(`! ${MANUAL}`) }, { usage: logged })
    )
    expect(findings).toMatchObject([{ lostTokens: 3000, lostCost: "0.0345" }])
  })

  it("a miss that nothing explains is still reported", () => {
    expect(causesIn(first, claude(said(2), {}, { ...usage(0, 3020), ...minute(1) }))).toEqual(["2 unexplained"])
    expect(causesIn(claude(said(1), {}, usage(0, 3000)), claude(said(2), {}, usage(0, 3020)))).toEqual(["2 expired"])
  })

  it("a prompt that the provider counts as too short is belowMinimum", () => {
    const short = { usage: { input_tokens: 500, cache_read_input_tokens: 0, output_tokens: 1 } }
    expect(causesIn(claude(said(1), {}, short), claude(said(2), {}, short))).toEqual(["2 belowMinimum"])
  })

  it.each([
    { inputTokens: 1000, cacheReadTokens: 600 },
    '{ "inputTokens": 1000, "cachedInputTokens": 600 }',
    { inputTokens: 1000, inputTokenDetails: { cacheReadTokens: 600 } },
    { input_tokens: 1000, input_tokens_details: { cached_tokens: 600 } },
    { prompt_tokens: 1000, prompt_tokens_details: { cached_tokens: 600 } }
  ])("as %j", (usage) => expect(reportOn(gpt(["Hi"], {}, { usage })).hitRate).toBe(0.6))
})

it("a long log keeps its sums exact and its timeline short", () => {
  const log = Array.from({ length: 900 }, (_, at) => claude(["Hi"], system(`${at} ${sized(600)}`)))
  const { timeline, causes, inputTokens, requests } = reportOn(...log)
  expect(causes).toMatchObject([{ cause: "systemChanged", requests: 899 }])
  expect(timeline.length).toBe(225)
  expect(timeline.reduce((sum, sample) => sum + sample.writtenTokens + sample.uncachedTokens, 0)).toBe(inputTokens)
  expect(requests).toBe(900)
})

it.each([
  ["Claude", (turn: number, who: string, prompt: string) => claude(said(turn, who), system(prompt))],
  [
    "GPT",
    (turn: number, who: string, instructions: string) => gpt(said(turn, who), { instructions, prompt_cache_key: who })
  ]
])("a clock that is read once for each conversation is found on %s", (_, request) => {
  const talk = (who: string, at: number) => [1, 2].map((turn) => request(turn, who, `It is 9:3${at}. ${MANUAL}`))
  expect(causesIn(...[..."AB"].flatMap(talk))).toEqual(["3 systemChanged"])
})

describe("an automatic cache", () => {
  const ask = (words: string, line = {}) => gpt([words], { model: "gpt-4.1", instructions: undefined }, line)

  it("reads the start of a block whose end differs", () => {
    const report = reportOn(ask(`${MANUAL} Why?`), ask(`${MANUAL} How?`))
    expect(report.findings).toEqual([])
    expect(report.hitRate).toBeGreaterThan(0.45)
  })

  it("reads none of it after a change at its start, or too long a pause", () => {
    expect(causesIn(ask(`Why? ${MANUAL}`), ask(`How? ${MANUAL}`))).toEqual(["2 messagesChanged"])
    expect(reportOn(ask(`${MANUAL} Why?`, minute(0)), ask(`${MANUAL} How?`, minute(3000))).hitRate).toBe(0)
  })
})

it("two lines out of order are no miss", () =>
  expect(causesIn(claude(said(1), {}, minute(1)), claude(said(1), {}, minute(0)))).toEqual([]))

it("a time that is not ISO is not guessed at", () =>
  expect(reportOn(claude(said(1)), claude(said(2), {}, { at: "01/02/2026" })).skipped).toMatchObject([{ line: 2 }]))

it("turns that the provider stores are not called stable", () => {
  const report = reportOn(gpt(["One"]), gpt(["Two"], { previous_response_id: "resp_1" }))
  expect(Doctor.toText(report)).toContain("1 request could not be diagnosed")
  expect(() => Doctor.assertStablePrefix(report)).toThrow("could not be diagnosed")
})
