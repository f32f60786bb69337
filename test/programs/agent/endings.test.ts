import { assert, describe, it } from "@effect/vitest"
import { Effect, Redacted, Stream } from "effect"
import { Agent, ModelError, type ModelResponse, OutputPolicy, TestModel } from "../../../src/index.js"
import {
  Answer,
  assertAnswered,
  eventsOf,
  failure,
  lastSent,
  lookUp,
  makeLookup,
  PARIS,
  reply,
  requestCount,
  scripted
} from "./kit.js"

const ending = (finishReason: ModelResponse.FinishReason, ...parts: Parameters<typeof reply>) => ({
  ...reply(...parts),
  finishReason
})

const streamed = (agent: Agent.Agent<unknown>) =>
  Effect.map(
    eventsOf(Stream.filter(Agent.stream(agent, "?"), (event) => event.type === "result")),
    ([last]) => last!.result
  )
const plain = (agent: Agent.Agent<unknown>) => Agent.run(agent, "?")

const toolUseFailed = new ModelError.ApiError({ kind: "invalid_request", message: "No.", malformedOutput: true })
const failures = [{ modelName: "m", providerName: "p", error: toolUseFailed }]

describe.each([
  ["plain", plain],
  ["streamed", streamed]
])("in a %s run", (_, run) => {
  it.effect("a paused reply is sent back as it is, and uses no retry", () =>
    Effect.gen(function* () {
      const result = yield* run(Agent.make({ output: OutputPolicy.typed(Answer), outputRetries: 0 }))
      assert.deepEqual([result.output, result.steps, result.cost?.total], [{ answer: "Paris" }, 3, "0.3"])
      assert.deepEqual(yield* lastSent, [{ type: "text", text: "Still searching." }])
    }).pipe(scripted(ending("paused", "Searching."), ending("paused", "Still searching."), reply(PARIS)))
  )

  it.effect.each([
    { policy: OutputPolicy.text(), output: PARIS },
    { policy: OutputPolicy.typed(Answer), output: { answer: "Paris" } }
  ])("the answer takes in what came before a pause: $output", ({ policy, output }) =>
    run(Agent.make({ output: policy as OutputPolicy.OutputPolicy<unknown> })).pipe(
      Effect.map((result) => assert.deepEqual([result.output, result.text], [output, PARIS])),
      scripted(ending("paused", PARIS.slice(0, 5)), reply(PARIS.slice(5)))
    )
  )

  it.effect("pauses count as steps", () =>
    failure("RunLimitExceeded", run(Agent.make({ limits: { maxSteps: 1 } }))).pipe(
      scripted(ending("paused", "Searching."))
    )
  )

  it.effect("a refusal is a failure that is billed, runs no tool and stays out of the history", () =>
    Effect.gen(function* () {
      const { asked, lookup } = makeLookup()
      const error = yield* failure("ModelRefused", run(Agent.make({ tools: [lookup] })))
      assert.deepEqual(
        [Redacted.value(error.text), error.rawStopReason, error.cost?.total],
        ["First, mix", "refusal", "0.1"]
      )
      assert.deepEqual([asked, error.messages.length], [[], 1])
      assert.notInclude(JSON.stringify(error), "mix")
    }).pipe(scripted({ ...ending("contentFilter", "First, mix", lookUp("a")), rawStopReason: "refusal" }))
  )

  it.effect.each([
    ["an empty malformed reply", ending("malformed")],
    ["a malformed reply with text and a call", ending("malformed", "Looking.", lookUp("half"))],
    ["a provider's error about the model's output", toolUseFailed],
    ["that error from every fallback", new ModelError.FallbackExhausted({ failures })]
  ] as const)("the model is asked again after %s, each time that it slips", ([, slip]) =>
    Effect.gen(function* () {
      const { asked, lookup } = makeLookup()
      const result = yield* run(Agent.make({ tools: [lookup] }))
      assert.deepEqual([result.output, asked], ["Done.", ["a"]])
      assert.match(JSON.stringify(yield* lastSent), /retryPrompt.*could not be read/)
      assertAnswered(result.messages)
    }).pipe(scripted(slip, reply(lookUp("a")), slip, reply("Done.")))
  )

  it.effect("malformed replies in a row use up the retries", () =>
    Effect.gen(function* () {
      assert.equal((yield* failure("OutputRetryLimitExceeded", run(Agent.make()))).retries, 1)
      assert.equal(yield* requestCount, 2)
    }).pipe(scripted(ending("malformed"), toolUseFailed, reply("Too late.")))
  )

  it.effect.each(["length", "unknown", "stop"] as const)(
    "a reply that ends with %s before any text is no answer",
    (reason) =>
      Effect.gen(function* () {
        assert.equal((yield* run(Agent.make())).output, "Paris.")
        assert.lengthOf(yield* TestModel.requests, 2)
      }).pipe(scripted(ending(reason, { type: "thinking", text: "Hm" }), reply("Paris.")))
  )
})
