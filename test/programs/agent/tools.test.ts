import { assert, describe, it } from "@effect/vitest"
import { Cause, Context, Data, Effect, Fiber, Schema, TestClock } from "effect"
import { Agent, Message, ModelAdapter, ModelError, ModelResponse, Part, TestModel, Tool } from "../../../src/index.js"
import { caughtSpans } from "../../support/observed.js"
import { assertAnswered, call, failure, lastSent, lookUp, makeLookup, reply, requestCount, scripted } from "./kit.js"

const runWith = <R>(tool: Tool.Tool<R>, options: Agent.Options = {}) =>
  Agent.run(Agent.make({ ...options, tools: [tool] }), "?")

/** What the model hears of a tool that does `work`. */
const heard = (work: Effect.Effect<unknown, unknown>) =>
  runWith(Tool.make({ name: "work", run: () => work })).pipe(
    Effect.zipRight(lastSent),
    Effect.map(([part]) => part as Part.ToolResult),
    scripted(reply(call("work")), "Done.")
  )

describe("tools", () => {
  it.effect("get decoded arguments, their services and their place in the run", () =>
    Effect.gen(function* () {
      class Offset extends Context.Tag("Offset")<Offset, number>() {}
      const add = Tool.make({
        name: "add",
        parameters: Schema.Struct({ n: Schema.NumberFromString }),
        strict: true,
        run: ({ n }, { toolCallId, step, runId }) => Effect.map(Offset, (by) => [n + by, toolCallId, step, runId])
      })
      const run = Agent.run(Agent.make({ tools: [add] }), "?", { runId: "r" })
      assert.equal((yield* Effect.provideService(run, Offset, 2)).output, "3")
      assert.deepEqual(yield* lastSent, [Part.toolResult(call("add"), [3, "add_1", 1, "r"])])
      const [first, second] = yield* TestModel.requests
      assert.nestedInclude(first?.tools?.[0], { name: "add", strict: true, "parameters.type": "object" })
      assert.deepEqual(second?.tools, first?.tools)
    }).pipe(scripted(reply(call("add", { n: "1" })), "3"))
  )

  it.effect.each([
    [undefined, 8],
    [3, 3],
    [1, 1]
  ] as const)(
    "with toolConcurrency %j, that many run at once and returns keep call order",
    ([toolConcurrency, bound]) =>
      Effect.gen(function* () {
        const running = { now: 0, most: 0 }
        const wait = Tool.make({
          name: "wait",
          parameters: Schema.Struct({ ms: Schema.Number }),
          run: ({ ms }) =>
            Effect.sync(() => (running.most = Math.max(running.most, ++running.now))).pipe(
              Effect.zipRight(Effect.sleep(ms)),
              Effect.map(() => (running.now--, ms))
            )
        })
        const waits = [10, 9, 8, 7, 6, 5, 4, 3, 2, 1]
        // Some servers give every call of a reply the same id.
        const calls = waits.map((ms) => call("wait", { ms }))
        const fiber = yield* runWith(wait, { toolConcurrency }).pipe(
          Effect.zipRight(lastSent),
          scripted(reply(...calls), "Done."),
          Effect.fork
        )
        yield* TestClock.adjust("1 minute")
        assert.deepEqual(
          yield* Fiber.join(fiber),
          waits.map((ms) => Part.toolResult(call("wait"), ms))
        )
        assert.equal(running.most, bound)
      })
  )

  it.effect("bad arguments, broken arguments and an unknown name go back as errors", () =>
    Effect.gen(function* () {
      const { asked, lookup } = makeLookup()
      assertAnswered((yield* runWith(lookup)).messages)
      const [mistyped, cut, unknown, good] = (yield* lastSent) as ReadonlyArray<Part.ToolResult>
      assert.include(mistyped?.content, "$.key must be a string")
      assert.include(cut?.content, "Cut off. Call lookup again")
      assert.match(unknown?.content as string, /^There is no tool of that name\. Did you mean "?lookup/)
      assert.deepEqual(
        [mistyped?.isError, cut?.isError, unknown?.isError, good?.isError],
        [true, true, true, undefined]
      )
      assert.deepEqual(asked, ["a"])
    }).pipe(
      scripted(
        reply(
          call("lookup", { key: 1 }),
          { type: "invalidToolCall", id: "cut", name: "lookup", raw: '{"key', error: "Cut off." },
          call("lokup"),
          lookUp("a")
        ),
        "Done."
      )
    )
  )

  it.effect("a typed failure goes back as an error, with its message alone where it has one", () =>
    Effect.gen(function* () {
      class NotFound extends Data.TaggedError("NotFound")<{ id: string }> {}
      class Refused extends Data.TaggedError("Refused")<{ message: string; key: string }> {}
      assert.deepInclude(yield* heard(Effect.fail("No.")), { content: "No.", isError: true })
      assert.deepInclude(yield* heard(Effect.fail(new Error("No."))), { content: "No.", isError: true })
      assert.equal((yield* heard(new Refused({ message: "No.", key: "SECRET" }))).content, "Refused: No.")
      assert.equal((yield* heard(new NotFound({ id: "7" }))).content, "NotFound")
    })
  )

  it.effect("a result goes as JSON, and may bring files", () =>
    Effect.gen(function* () {
      const value = { at: new Date(0), big: 1n, tags: new Set(["a"]), byId: new Map([["k", 1]]), gone: undefined }
      const expected = { at: "1970-01-01T00:00:00.000Z", big: "1", tags: ["a"], byId: { k: 1 } }
      assert.deepEqual((yield* heard(Effect.succeed(value))).content, expected)
      assert.isNull((yield* heard(Effect.void)).content)
      const shot = Part.file("https://example.com/a.png", "image/png")
      assert.deepInclude(yield* heard(Effect.succeed(Tool.withFiles("See.", shot))), { content: "See.", files: [shot] })

      const cycle: Array<unknown> = []
      cycle.push(cycle)
      const cause = yield* Effect.flip(Effect.sandbox(heard(Effect.succeed(cycle))))
      assert.include(Cause.pretty(cause), "The tool work gave a value with a cycle")
    })
  )

  it.effect("a defect fails the run, and interrupts the other calls", () =>
    Effect.gen(function* () {
      let interrupted = false
      const slow = Tool.make({
        name: "slow",
        run: () => Effect.onInterrupt(Effect.never, () => Effect.sync(() => (interrupted = true)))
      })
      const buggy = Tool.make({ name: "buggy", run: () => assert.fail("A bug.") })
      const cause = yield* Effect.flip(Effect.sandbox(Agent.run(Agent.make({ tools: [slow, buggy] }), "?")))
      assert.match(String([...Cause.defects(cause)]), /A bug\./)
      assert.deepEqual([interrupted, yield* requestCount], [true, 1])
    }).pipe(scripted(reply(call("slow"), call("buggy")), "Done."))
  )

  it.effect("a forced tool is forced on the first step alone, and a loop asks for the prompt cache", () =>
    Effect.gen(function* () {
      yield* runWith(makeLookup().lookup, { settings: { toolChoice: "required" } })
      assert.deepEqual(
        (yield* TestModel.requests).map(({ settings }) => settings),
        [
          { toolChoice: "required", cache: "auto" },
          { toolChoice: "auto", cache: "auto" }
        ]
      )
    }).pipe(scripted(reply(lookUp("a")), "Done."))
  )

  it.effect("what a tool or an inner agent asks the model is on the bill, once", () =>
    Effect.gen(function* () {
      const work = Effect.all([Effect.map(ModelAdapter.request("?"), ModelResponse.text), Agent.run(Agent.make(), "?")])
      const { cost, usage, steps } = yield* runWith(Tool.make({ name: "work", run: () => work }))
      assert.deepEqual([cost?.total, usage.requests, steps], ["0.4", 4, 2])
    }).pipe(scripted(reply(call("work")), reply("a"), reply("b"), reply("Done.")))
  )

  it.effect("the run and each call have a span, with no text in it", () =>
    Effect.gen(function* () {
      const { spans, layer } = caughtSpans()
      yield* Effect.provide(runWith(makeLookup().lookup, { name: "clerk", instructions: "SECRET" }), layer)
      assert.deepEqual(
        spans.map(({ name }) => name),
        ["invoke_agent clerk", "execute_tool lookup"]
      )
      assert.equal(spans[0]?.attributes.get("gen_ai.usage.input_tokens"), 20)
      assert.notInclude(JSON.stringify(spans.map(({ attributes }) => [...attributes])), "SECRET")
    }).pipe(scripted(reply(call("lookup", { key: "SECRET" })), reply("SECRET")))
  )
})

describe("limits", () => {
  const endless = scripted(...Array.from({ length: 60 }, (_, at) => reply(lookUp(String(at)))))

  it.effect("a runaway run ends after 50 requests", () =>
    Effect.gen(function* () {
      const error = yield* failure("RunLimitExceeded", runWith(makeLookup().lookup))
      assert.deepEqual([error.limit, error.cost?.total, yield* requestCount], ["maxSteps", "5", 50])
      assertAnswered(error.messages)
    }).pipe(endless)
  )

  it.effect.each([
    ["maxInputTokens", 30, "30"],
    ["maxInputTokens", 31, "40"],
    ["maxOutputTokens", 15, "15"],
    ["maxTotalTokens", 45, "45"],
    ["maxCost", "0.30", "0.3"],
    ["maxCost", 0.31, "0.4"]
  ] as const)(
    "%j: no request starts once it is reached, and no tool runs once it is passed",
    ([limit, allowed, used]) =>
      Effect.gen(function* () {
        const { asked, lookup } = makeLookup()
        const error = yield* failure("RunLimitExceeded", runWith(lookup, { limits: { [limit]: allowed } }))
        assert.deepEqual([error.limit, error.used, asked.length], [limit, used, 3])
        assertAnswered(error.messages)
      }).pipe(endless)
  )

  it.effect("a run's limits are laid over the agent's, and the last step may answer", () =>
    Effect.gen(function* () {
      const agent = Agent.make({ tools: [makeLookup().lookup], limits: { maxSteps: 1, maxOutputTokens: 10 } })
      assert.equal((yield* Agent.run(agent, "?", { limits: { maxSteps: 2 } })).output, "Done.")
      const error = yield* failure("RunLimitExceeded", Agent.run(agent, "?", { limits: { maxSteps: 9 } }))
      assert.equal(error.limit, "maxOutputTokens")
    }).pipe(scripted(reply(lookUp("a")), reply("Done."), reply(lookUp("a")), reply(lookUp("b")), reply("Late.")))
  )

  it.effect("an unknown cost is absent, and a cost limit that cannot be kept says so", () =>
    Effect.gen(function* () {
      const result = yield* Agent.run(Agent.make(), "?")
      assert.deepEqual([result.cost, result.unpricedRequests], [undefined, 1])
      const error = yield* failure("RunLimitExceeded", Agent.run(Agent.make({ limits: { maxCost: 1 } }), "?"))
      assert.include(error.message, "no known price")
    }).pipe(scripted({ ...reply("a"), cost: undefined }, { ...reply("b"), cost: undefined }))
  )
})

it.effect("a model's error keeps its class, gains the run's progress, and prints no history", () =>
  Effect.gen(function* () {
    const busy = new ModelError.ApiError({ kind: "overloaded", message: "Busy." })
    const run = Agent.run(Agent.make({ tools: [makeLookup().lookup] }), Message.user("SECRET"), { runId: "r" })
    const error = yield* failure("ApiError", run.pipe(scripted(reply(lookUp("a")), busy)))
    assert.instanceOf(error, ModelError.ApiError)
    assert.deepEqual([error.message, error.retryable, error.runId], [busy.message, true, "r"])
    assert.deepEqual([error.usage.totalTokens, error.cost?.total, error.messages.length], [15, "0.1", 3])
    assert.notInclude(JSON.stringify(error) + Cause.pretty(Cause.fail(error)), "SECRET")
    assert.notProperty(busy, "usage")
  })
)
