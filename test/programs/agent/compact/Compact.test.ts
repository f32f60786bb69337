import { assert, describe, it } from "@effect/vitest"
import { Effect, Logger, Schema } from "effect"
import { Agent, Compact, Ledger, Message, OutputPolicy, Part, Session } from "../../../../src/index.js"
import { assertAnswered, call, failure, returnsIn } from "../kit.js"
import { asksForSummary, compactions, read, reader, STRATEGIES, summariesIn, textOf } from "./kit.js"

const agent = Agent.make({ instructions: textOf(600), tools: [read] })
const jsonOf = JSON.stringify
const quiet = Effect.provide(Logger.remove(Logger.defaultLogger))

const pastSteps = (count: number, tokens: number) =>
  Array.from({ length: count }, (_, page) => {
    const made = call("read", { page, tokens }, `old_${page}`)
    return [Message.assistant(made), Message.tool(Part.toolResult(made, textOf(tokens, `Old page ${page}.`)))]
  }).flat()

describe.each(STRATEGIES)("%s", (_, compact) => {
  it.effect.each([
    ["anthropic/claude-sonnet-5-6", { effort: "high" }],
    ["anthropic/claude-haiku-4-5", { budgetTokens: 1024 }],
    ["openai/gpt-6.2-sol", { effort: "high" }]
  ] as const)("keeps the task, the newest step and the transcript, in requests that %s accepts", ([model, thinking]) =>
    Effect.gen(function* () {
      const history = [
        Message.system("Rules."),
        Message.user("Hi."),
        Message.assistant("Hello."),
        Message.system("More.")
      ]
      const prompt = Message.user("Read this.", Part.file(new TextEncoder().encode("A list."), "text/plain"))
      const { provide } = reader({ steps: 16, model })
      const result = yield* provide(Agent.run(agent, prompt, { history, compact, settings: { thinking } }))
      assert.includeMembers([2, 3, 4], [compactions(result)])
      assert.includeDeepMembers([...result.messages], [history[0], history[3], prompt])
      assertAnswered(result.messages)
      assert.isAtMost(summariesIn(result.messages).length, 1)
      assert.deepEqual(returnsIn(result.messages).at(-1), returnsIn(result.transcript).at(-1))
      assert.deepEqual(
        returnsIn(result.transcript).map((part) => part.type === "toolResult" && part.content),
        Array.from({ length: 15 }, (_, at) => textOf(1000, `Page ${at + 1}.`))
      )
      assert.lengthOf(result.transcript, 36)
      assert.lengthOf(
        result.transcript.filter(({ parts }) => parts[0]?.type === "thinking"),
        15
      )
    })
  )

  it.effect("shortens a result that no window could hold, and keeps both of its ends", () =>
    Effect.gen(function* () {
      const { provide, sent } = reader({ steps: 4, tokens: (page) => (page === 3 ? 100_000 : 500) })
      const { transcript } = yield* provide(Agent.run(agent, "Read.", { compact }))
      assert.match(sent.at(-1)!.toolResults[0]!, /^Page 3\. .*\n\[\d+ characters were left out.*\n.*word/)
      assert.deepInclude(returnsIn(transcript)[2], { content: textOf(100_000, "Page 3.") })
    })
  )

  it.effect.each([
    ["long arguments", { steps: 24, tokens: 1, note: textOf(500) }, 3],
    ["steps with nothing to clear", { steps: 45, tokens: 20, contextWindow: 7000 }, 3]
  ] as const)("makes room rarely when %s fill the window", ([, task, most]) =>
    Effect.gen(function* () {
      const result = yield* reader(task).provide(Agent.run(agent, "Write.", { compact }))
      assert.isAtLeast(compactions(result), 1)
      assert.isAtMost(compactions(result), most)
    })
  )

  it.effect("leaves a long task alone while there is room beside it", () =>
    Effect.gen(function* () {
      const { provide } = reader({ steps: 6, tokens: 50, contextWindow: 40_000 })
      assert.equal(compactions(yield* provide(Agent.run(agent, textOf(24_000), { compact }))), 0)
    })
  )

  it.effect("fails without a request if the task alone does not fit", () =>
    Effect.gen(function* () {
      const { provide, sent } = reader({ steps: 1 })
      const history = [Message.user("Before."), ...pastSteps(2, 500)]
      yield* provide(failure("ContextLimitExceeded", Agent.run(agent, textOf(20_000), { history, compact })))
      assert.isEmpty(sent)
    })
  )

  it.effect("keeps a session's first prompt, and its newest, over many turns", () =>
    Effect.gen(function* () {
      const session = yield* Session.make(Agent.make(), { compact })
      const prompts = ["Write a book.", ...Array.from({ length: 24 }, (_, at) => textOf(20, `Chapter ${at}.`))]
      const { provide } = reader({ steps: 1, answer: textOf(600) })
      const results = yield* provide(Effect.forEach(prompts, (prompt) => session.run(prompt)))
      const history = yield* session.history
      assert.deepEqual([history[0], history.at(-2)], [Message.user(prompts[0]!), Message.user(prompts.at(-1)!)])
      assert.lengthOf(summariesIn(history), 1)
      assert.isAtMost(results.filter(compactions).length, 4)
      assert.deepEqual(
        yield* session.transcript,
        results.flatMap(({ transcript }) => transcript)
      )
      assert.lengthOf(yield* session.transcript, 50)
    })
  )
})

it.effect("clearToolResults leaves each call with its short arguments, and the steps that it is told to keep", () =>
  Effect.gen(function* () {
    const { provide } = reader({ steps: 9, tokens: 500, note: textOf(100) })
    const compact = Compact.clearToolResults({ keepSteps: 3 })
    const { messages } = yield* provide(Agent.run(agent, "Read.", { compact }))
    assert.deepInclude(messages[1]!.parts[0], { arguments: { page: 1, tokens: 500, note: "[Cleared to save space.]" } })
    const isCleared = returnsIn(messages).map((part) => jsonOf(part).includes("Cleared"))
    assert.deepEqual(isCleared, [true, true, true, true, true, false, false, false])
  })
)

it("an invalid option is named at once", () => {
  assert.throws(() => Compact.clearToolResults({ keepSteps: 0 }), /options.keepSteps must be a whole number, 1 or more/)
  assert.throws(() => Compact.summarise({ instruction: "" } as never), /instruction is not a known field/)
})

describe("the request for a summary", () => {
  const compact = Compact.summarise({ instructions: "Keep page numbers." })

  it.effect.each(["anthropic/claude-sonnet-5-6", "openai/gpt-6.2-sol"])(
    "reads all of the request before it from the cache of %s, and writes only its own message",
    (model) =>
      Effect.gen(function* () {
        const { provide, sent, asked } = reader({ steps: 14, model })
        const options = { compact, sessionId: "s", settings: { thinking: { effort: "high" }, toolChoice: "read" } }
        const result = yield* provide(Agent.run(agent, "Read.", options))
        const entries = yield* Ledger.entries
        assert.equal(result.usage.requests, 14 + asked().length)
        assert.isAtLeast(asked().length, 2)
        for (const request of asked()) {
          const at = sent.indexOf(request)
          assert.equal(entries[at]!.usage!.cacheReadTokens, entries[at - 1]!.usage!.inputTokens)
          assert.isBelow(entries[at]!.usage!.cacheWriteTokens, 200)
          assert.include(request.text, "Keep page numbers.")
        }
        assert.include(jsonOf(asked()[1]!.body), "Read to page")
      }).pipe(Effect.provide(Ledger.layerMemory()))
  )

  it.effect.each([
    [
      "a tool call",
      { text: "Let me see.", toolCalls: [{ name: "read", arguments: { page: 99, tokens: 1 } }] },
      { type: "none" }
    ],
    ["no text", { text: " " }, undefined],
    ["half a summary", { text: "Half", finishReason: "length" }, undefined]
  ] as const)("is made again after %s", ([, bad, toolChoice]) =>
    Effect.gen(function* () {
      const { provide, asked } = reader({ steps: 8, summary: (_, count) => (count === 1 ? bad : "Whole.") })
      const { messages, transcript } = yield* provide(Agent.run(agent, "Read.", { compact }))
      assert.deepEqual(
        asked().map(({ body }) => body.tool_choice),
        [undefined, toolChoice]
      )
      assert.match(jsonOf(summariesIn(messages)), /Whole\./)
      assert.notInclude(jsonOf(transcript), "Page 99")
    })
  )

  it.effect("that fails twice leaves the last summary, and clears the results since", () =>
    Effect.gen(function* () {
      const { provide } = reader({ steps: 24, summary: (_, count) => (count === 1 ? "The first." : { text: "" }) })
      const { messages } = yield* provide(Agent.run(agent, "Read.", { compact }))
      assert.lengthOf(summariesIn(messages), 1)
      assert.match(jsonOf(messages), /The first\..*Cleared/)
    }).pipe(quiet)
  )

  it.effect("that the provider refuses fails the run, with its transcript", () =>
    Effect.gen(function* () {
      const summary = (_: unknown, count: number) => (count === 2 ? { error: { status: 401 } } : undefined)
      const error = yield* reader({ steps: 24, summary }).provide(
        failure("ApiError", Agent.run(agent, "Read.", { compact }))
      )
      assert.lengthOf(summariesIn(error.messages), 1)
      assert.match(jsonOf(error.transcript), /Page 1\..*Page 9\./)
      assert.isEmpty(summariesIn(error.transcript))
      assert.notInclude(Object.keys(error), "transcript")
    })
  )

  const [Text, Count] = [Schema.Struct({ answer: Schema.String }), Schema.Struct({ answer: Schema.Int })]
  it.effect.each([
    ["has a text field for it", OutputPolicy.typed(Text), "Summary: Whole.", "a", [true]],
    ["is given its answer instead", OutputPolicy.typed(Text), "Paris", "a", [true, false]],
    ["has no text field", OutputPolicy.typed(Count), "", 1, [false]]
  ] as const)("keeps an output format only if that %s", ([, output, field, answer, formats]) =>
    Effect.gen(function* () {
      const hasFormat = ({ body }: { body: object }) => jsonOf(body).includes('"json_schema"')
      const summary = (request: { body: object }) => (hasFormat(request) ? { json: { answer: field } } : "Whole.")
      const { provide, asked } = reader({ steps: 8, summary, answer: { json: { answer } } })
      const options = { compact, output: output as OutputPolicy.OutputPolicy<unknown> }
      const result = yield* provide(Agent.run(agent, "Read.", options))
      assert.deepEqual([result.output, asked().map(hasFormat)], [{ answer }, formats])
      assert.match(jsonOf(summariesIn(result.messages)), /\\n\\nWhole\."/)
    })
  )

  it.effect("is made in portions for a history far over the limit, and misses none of it", () =>
    Effect.gen(function* () {
      const history = [Message.user("Before."), ...pastSteps(12, 1000), Message.user(textOf(30_000, "Pasted."))]
      const { provide, sent, asked } = reader({ steps: 1, summary: (_, count) => `Portion ${count}.` })
      const { messages } = yield* provide(Agent.run(agent, "Go on.", { history, compact }))
      const bodies = asked().map(({ body }) => jsonOf(body))
      for (const body of sent.map(({ body }) => jsonOf(body))) assert.isBelow(body.length / 4, 12_000 - 4096)
      for (let page = 0; page < 12; page++) assert.include(bodies.join(), `Old page ${page}.`)
      bodies.slice(1).forEach((body, at) => assert.include(body, `Portion ${at + 1}.`))
      assert.notInclude(bodies.join(), "cache_control")
      assert.include(jsonOf(summariesIn(messages)), `Portion ${bodies.length}.`)
      assert.isFalse(asksForSummary(sent.at(-1)!.text))
    })
  )
})
