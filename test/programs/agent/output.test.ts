import { assert, describe, it } from "@effect/vitest"
import { Effect, Redacted, Schema } from "effect"
import { Agent, Message, ModelResponse, type OutputMedia, OutputPolicy, Part, TestModel } from "../../../src/index.js"
import { Answer, call, failure, lastSent, lookUp, makeLookup, PARIS, rawAnswer, reply } from "./kit.js"
import { requestCount, scripted } from "./kit.js"

const ask = <A>(output: OutputPolicy.OutputPolicy<A>) => Agent.run(Agent.make({ output }), "Capital of France?")
const typed = OutputPolicy.typed(Answer)
const raw = OutputPolicy.structured(rawAnswer)

/** What the model would be told about `text`. */
const complaint = (output: OutputPolicy.OutputPolicy<unknown>, text: TestModel.Reply) =>
  failure("OutputRetryLimitExceeded", ask(OutputPolicy.withRetries(output, 0))).pipe(
    Effect.map(({ lastMessage }) => lastMessage),
    scripted(text)
  )

describe("results", () => {
  it.effect("without a schema the output is the text as it came, with the history and the bill", () =>
    Effect.gen(function* () {
      const result = yield* Agent.run(Agent.make({ instructions: "Be brief." }), "Hi")
      assert.deepInclude(result, { output: ` ${PARIS}\n`, text: ` ${PARIS}\n`, steps: 1, finishReason: "stop" })
      assert.notProperty(result, "json")
      assert.deepEqual(result.messages, [Message.user("Hi"), ModelResponse.toMessage(reply(` ${PARIS}\n`))])
      assert.deepEqual([result.usage.totalTokens, result.cost?.total], [15, "0.1"])
      const [request] = yield* TestModel.requests
      assert.equal(request?.instructions, "Be brief.")
      assert.doesNotHaveAnyKeys(request, ["output", "tools"])
      yield* failure("StructuredOutputError", Agent.structured(result, Answer))
    }).pipe(scripted(reply(` ${PARIS}\n`)))
  )

  it.effect("a raw schema gives parsed JSON, directly or in a policy, and structured decodes it", () =>
    Effect.gen(function* () {
      for (const result of [yield* Agent.run(Agent.make({ output: rawAnswer }), "?"), yield* ask(raw)]) {
        assert.deepEqual([result.output, result.text], [{ answer: "Paris" }, PARIS])
        assert.deepEqual(yield* Agent.structured(result, Answer), { answer: "Paris" })
        const wrong = Agent.structured(result, Schema.Struct({ answer: Schema.Number }))
        assert.include((yield* failure("StructuredOutputError", wrong)).message, "$.answer must be a number")
      }
      for (const { output } of yield* TestModel.requests) {
        assert.deepEqual(output, { ...rawAnswer, mode: "auto", strict: true })
      }
    }).pipe(scripted(PARIS, PARIS))
  )

  it.effect("one Schema gives the JSON Schema and the decoder", () =>
    Effect.gen(function* () {
      class Trip extends Schema.Class<Trip>("Travel.Trip--V2")({
        day: Schema.Date,
        seats: Schema.Int.pipe(Schema.positive()).annotations({ description: "People who travel" })
      }) {}
      const { output, json } = yield* ask(OutputPolicy.typed(Trip))
      assert.instanceOf(output, Trip)
      assert.deepEqual(output.day, new Date("2026-03-01"))
      assert.deepEqual(json, { day: "2026-03-01", seats: 2 })
      const [request] = yield* TestModel.requests
      assert.equal(request?.output?.name, "travel_trip_v2")
      assert.nestedInclude(request?.output?.schema, {
        type: "object",
        "properties.seats.description": "People who travel",
        "properties.seats.exclusiveMinimum": 0
      })
    }).pipe(scripted('{"day":"2026-03-01","seats":2}'))
  )

  it.effect("the name is the given one, else the identifier, else output", () =>
    Effect.gen(function* () {
      const Named = Answer.annotations({ identifier: "Final Answer" })
      yield* Effect.forEach([OutputPolicy.typed(Named, { name: "Mine" }), OutputPolicy.typed(Named), typed], ask)
      const names = (yield* TestModel.requests).map(({ output }) => output?.name)
      assert.deepEqual(names, ["Mine", "final_answer", "output"])
    }).pipe(scripted(PARIS, PARIS, PARIS))
  )

  it.effect.each([`\n ${PARIS}\n`, "```json\n" + PARIS + "\n```", " ```\r\n" + PARIS + "\r\n```\n", "\uFEFF" + PARIS])(
    "space and one fence are removed from %j",
    (text) =>
      Effect.map(ask(typed), (result) => assert.deepInclude(result, { output: { answer: "Paris" }, text })).pipe(
        scripted(text)
      )
  )

  it.effect.each([`Here: ${PARIS}`, "See\n```json\n" + PARIS + "\n```", `${PARIS} ${PARIS}`])(
    "JSON is not dug out of %j",
    (text) => Effect.map(complaint(typed, text), (said) => assert.include(said, "not valid JSON"))
  )

  it.effect("null, false and 0 are outputs like any other", () =>
    Effect.gen(function* () {
      const policy = OutputPolicy.typed(Schema.Union(Schema.Null, Schema.Boolean, Schema.Number))
      for (const value of [null, false, 0]) assert.deepInclude(yield* ask(policy), { output: value, json: value })
    }).pipe(scripted("null", "```\nfalse\n```", "```0```"))
  )
})

describe("the retry budget", () => {
  it.effect("a second attempt sees the rejected reply and a retry prompt, and both are billed", () =>
    Effect.gen(function* () {
      const result = yield* ask(OutputPolicy.withRetries(raw, 2))
      assert.deepEqual([result.output, result.cost?.total, yield* requestCount], [{ answer: "Paris" }, "0.2", 2])
      assert.deepEqual(result.messages[1]?.parts, [Part.text("text first")])
      assert.equal(result.messages[2]?.role, "user")
      assert.deepEqual(
        (yield* lastSent).map(({ type }) => type),
        ["retryPrompt"]
      )
    }).pipe(scripted(reply("text first"), reply(PARIS)))
  )

  it.effect("the default allows one retry, whatever the causes", () =>
    Effect.gen(function* () {
      const error = yield* failure("OutputRetryLimitExceeded", ask(raw))
      assert.deepEqual([error.retries, Redacted.value(error.lastOutput), yield* requestCount], [1, '{"answer":1}', 2])
      assert.include(error.lastMessage, "$.answer must be string")
    }).pipe(scripted("nope", '{"answer":1}', PARIS))
  )

  it.effect("a budget of 0 allows one attempt, and the policy's beats the agent's", () =>
    Effect.gen(function* () {
      const agent = Agent.make({ outputRetries: 5, output: OutputPolicy.withRetries(raw, 0) })
      assert.equal((yield* failure("OutputRetryLimitExceeded", Agent.run(agent, "?"))).retries, 0)
      assert.equal(yield* requestCount, 1)
    }).pipe(scripted("nope", PARIS))
  )

  it.effect("fail ends the run with its message and no further request", () =>
    Effect.gen(function* () {
      const policy = OutputPolicy.withValidator(OutputPolicy.withRetries(raw, 2), () => OutputPolicy.fail("Banned."))
      assert.equal((yield* failure("OutputRejected", ask(policy))).message, "Banned.")
      assert.equal(yield* requestCount, 1)
    }).pipe(scripted(PARIS, PARIS))
  )

  it.effect("tool rounds use none of it", () =>
    Effect.gen(function* () {
      const agent = Agent.make({ tools: [makeLookup().lookup], output: typed, outputRetries: 0 })
      assert.equal((yield* Agent.run(agent, "?")).steps, 3)
    }).pipe(scripted(reply("Let me see.", lookUp("a")), reply(call("lookup", { key: 1 })), PARIS))
  )
})

describe("validators", () => {
  it.effect("run in order after the schema, and the first failure ends the attempt", () =>
    Effect.gen(function* () {
      const seen: Array<string> = []
      const policy = OutputPolicy.typed(Answer, { retries: 2 }).pipe(
        OutputPolicy.withValidator(({ answer }, { step, retries }) => {
          seen.push(`first ${answer} ${step} ${retries}`)
          return answer === "Paris" ? Effect.void : OutputPolicy.retry("Not the capital.")
        }),
        OutputPolicy.withValidator(({ answer }) => void seen.push(`second ${answer}`))
      )
      yield* ask(policy)
      assert.deepEqual(seen, ["first Lyon 2 1", "first Paris 3 2", "second Paris"])
      assert.deepEqual(yield* lastSent, [{ type: "retryPrompt", text: "Not the capital." }])
    }).pipe(scripted("{}", '{"answer":"Lyon"}', PARIS))
  )

  it.effect("see plain text too, and adding one leaves the policy as it was", () =>
    Effect.gen(function* () {
      const plain = OutputPolicy.text()
      const short = OutputPolicy.withValidator(plain, (text) => OutputPolicy.retry(`${text.length} is too long.`))
      assert.equal(yield* complaint(short, "Paris"), "5 is too long.")
      assert.equal((yield* ask(plain)).output, "Paris")
    }).pipe(scripted("Paris"))
  )

  it.effect("a failure of their own ends the run as its cause", () =>
    Effect.gen(function* () {
      const policy = OutputPolicy.withValidator(typed, () => Effect.fail("database down"))
      assert.equal((yield* failure("ExtensionError", ask(policy))).cause, "database down")
    }).pipe(scripted(PARIS))
  )
})

describe("retry prompts", () => {
  const Shape = Schema.Union(
    Schema.Struct({ kind: Schema.Literal("circle"), radius: Schema.Number }),
    Schema.Struct({ kind: Schema.Literal("square"), side: Schema.Number })
  )
  const cases: Array<[Schema.Schema.AnyNoContext, unknown, string]> = [
    [Schema.Number, "SECRET", "$.x must be a number"],
    [Schema.String, undefined, "$.x is missing, and must be a string"],
    [Schema.Literal("a", "b"), "SECRET", '$.x must be "a" or "b"'],
    [Schema.NullOr(Schema.Number), "SECRET", "$.x must be a number or null"],
    [Schema.String.pipe(Schema.maxLength(3)), "SECRET", '$.x must satisfy {"maxLength":3}'],
    [Schema.String.pipe(Schema.filter(() => "no such city")), "SECRET", "$.x is invalid: no such city"],
    [Schema.String.pipe(Schema.filterEffect(() => Effect.succeed("taken"))), "SECRET", "$.x is invalid: taken"],
    [Schema.NumberFromString, "SECRET", "$.x cannot be read as number"],
    [Schema.URL, "SECRET", "$.x cannot be read as URL"],
    [Schema.Date, "SECRET", "$.x must be a valid Date"],
    [Schema.Array(Answer), [{ answer: "a", more: "SECRET" }], "$.x[0].more is not allowed"],
    [Shape, { kind: "square", side: "SECRET" }, "$.x.side must be a number"],
    [Shape, { kind: "SECRET" }, '$.x.kind must be "circle" or "square"'],
    [Schema.NullOr(Answer), { answer: ["SECRET"] }, "$.x.answer must be a string"],
    [Schema.NullOr(Schema.Date), "SECRET", "$.x must be a valid Date"],
    [Schema.NullOr(Schema.String.pipe(Schema.maxLength(3))), "SECRET", '$.x must satisfy {"maxLength":3}']
  ]
  it.effect.each(cases.map(([type, x, expected]) => ({ type, x, expected })))("$expected", ({ type, x, expected }) =>
    Effect.gen(function* () {
      const said = yield* complaint(OutputPolicy.typed(Schema.Struct({ x: type })), JSON.stringify({ x }))
      assert.deepEqual(said.split("\n").slice(1), [`- ${expected}`])
    })
  )

  it.effect("a raw schema is checked whole, formats included", () =>
    Effect.gen(function* () {
      const properties = { mail: { format: "email" }, size: { enum: ["s", "m"] }, price: { multipleOf: 0.01 } }
      const schema = { properties, required: ["id"], additionalProperties: false }
      const text = JSON.stringify({ mail: "SECRET", size: "SECRET", price: 0.07, "a b": "SECRET" })
      assert.sameMembers((yield* complaint(OutputPolicy.structured({ schema }), text)).split("\n- ").slice(1), [
        "$.id is missing",
        '$["a b"] is not allowed',
        '$.mail must match format "email"',
        '$.size must be one of ["s","m"]'
      ])
    })
  )

  it.effect("at most ten problems are listed", () =>
    Effect.gen(function* () {
      const rawList = OutputPolicy.structured({ schema: { items: { type: "number" } } })
      for (const policy of [OutputPolicy.typed(Schema.Array(Schema.Number)), rawList]) {
        assert.lengthOf((yield* complaint(policy, JSON.stringify(Array(30).fill("x")))).split("\n- "), 11)
      }
    })
  )

  it.effect("an empty reply, broken JSON and a reply that was cut off are told apart", () =>
    Effect.gen(function* () {
      assert.include(yield* complaint(typed, reply()), "The answer is empty.")
      assert.match(yield* complaint(typed, '{"SECRET" 1}'), /^The answer is not valid JSON: it breaks at position 10\./)
      assert.notInclude(yield* complaint(typed, "SECRET"), "SECRET")
      const cut = ModelResponse.fromText('{"answer":"Pa', { finishReason: "length" })
      assert.include(yield* complaint(typed, cut), "cut off at the token limit")
    })
  )
})

describe("a policy for one run", () => {
  const refusing = OutputPolicy.typed(Answer, { mode: "prompted", retries: 2 }).pipe(
    OutputPolicy.withFunction({ name: "give_up", parameters: Answer, handler: Effect.succeed }),
    OutputPolicy.withValidator(() => OutputPolicy.fail("The agent's own."))
  )
  const agent = Agent.make({ output: refusing })

  it.effect("replaces the schema, mode, validators and functions, inherits the retries and leaves no trace", () =>
    Effect.gen(function* () {
      const once = Agent.run(agent, "?", { output: OutputPolicy.typed(Schema.Number) })
      assert.equal((yield* failure("OutputRetryLimitExceeded", once)).retries, 2)
      yield* failure("OutputRejected", Agent.run(agent, "?"))
      const asked = (yield* TestModel.requests).map(({ output, tools }) => `${output?.mode} ${tools?.length}`)
      assert.deepEqual(asked, ["auto undefined", "auto undefined", "auto undefined", "prompted 1"])
    }).pipe(scripted("a", "b", "c", PARIS))
  )

  it.effect("is not seen by a concurrent run", () =>
    Effect.gen(function* () {
      const pause = <A>(policy: OutputPolicy.OutputPolicy<A>) =>
        OutputPolicy.withValidator(policy, () => Effect.yieldNow())
      const runs = [pause(typed), pause(OutputPolicy.text())].map((output: OutputPolicy.OutputPolicy<unknown>) =>
        Effect.map(Agent.run(agent, "?", { output }), (result) => result.output)
      )
      assert.deepEqual(yield* Effect.all(runs, { concurrency: 2 }), [{ answer: "Paris" }, PARIS])
    }).pipe(scripted(PARIS, PARIS))
  )
})

describe("media", () => {
  const image = { url: "resource://generated/image-1", mediaType: "image/png" }
  const file = ({ url, mediaType }: OutputMedia.OutputMedia) => Part.file(url, mediaType)

  it.effect("an image comes with its text", () =>
    Effect.gen(function* () {
      const result = yield* ask(OutputPolicy.image())
      assert.deepEqual([result.output, Agent.imageOutputs(result)], ["generated image", [image]])
      assert.deepEqual((yield* TestModel.requests)[0]?.output, { mode: "image" })
    }).pipe(scripted(reply("generated image", file(image))))
  )

  it.effect("only the final reply's files count, in order and of every kind", () =>
    Effect.gen(function* () {
      const files = ["audio/wav", "image/png", "video/mp4", "text/csv"].map((mediaType) => ({ ...image, mediaType }))
      const run = Agent.run(Agent.make({ tools: [makeLookup().lookup] }), "?")
      const result = yield* run.pipe(scripted(reply(file(image), lookUp("a")), reply(...files.map(file))))
      assert.deepEqual(Agent.mediaOutputs(result), files)
      assert.deepEqual(Agent.imageOutputs(result), [image])
      assert.deepEqual(Agent.mediaOutputs(yield* run.pipe(scripted(reply(file(image), lookUp("a")), "None."))), [])
    })
  )
})
