// Writes a sample of each format that heddle itself writes: npx tsx test/formats/write.ts NEW_FOLDER
import { NodeKeyValueStore } from "@effect/platform-node"
import { Effect, Fiber, Layer, Schema, Stream, TestClock, TestContext } from "effect"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import {
  Agent,
  AgentCheckpoint,
  AuditRecorder,
  Budget,
  Cost,
  FunctionModel,
  Ledger,
  Message,
  ModelAdapter,
  ModelContext,
  ModelError,
  ModelResponse,
  OutputPolicy,
  Part,
  Presets,
  Replay,
  Session,
  Simulator,
  TestModel,
  Usage
} from "../../src/index.js"
import { makeStoredRun, type StartOptions } from "../../src/programs/durable/records.js"
import { makeWorker } from "../../src/programs/durable/worker.js"
import { makeOffice, NO, YES } from "../programs/durable/desk.js"
import { decideIn, dyingAtSuspension, journalOver, type Kept, outcomeOf } from "../programs/durable/journal.js"
import { serve, user, weather as chatTool } from "../programs/gateway/kit.js"
import { bedrock, ok, pdf, png, weather } from "../support/clouds.js"
import { answers, anthropic, json, scriptedClient, stalls, status } from "../support/provider.js"
import {
  anchoredRequest,
  claude,
  clerkOptions,
  fiveRoutes,
  LONG_ID,
  makeClerk,
  makePayer,
  modelOver,
  overBedrock,
  overChat,
  overResponses,
  pinned,
  recordedRequest,
  speakers
} from "./scenes.js"

const folder = process.argv[2]!
// It fails if the folder is there, so no sample is written over.
mkdirSync(folder)
// A stored defect would hold this machine's paths.
Error.stackTraceLimit = 0

const save = (name: string, value: unknown) => writeFileSync(join(folder, name), `${JSON.stringify(value, null, 2)}\n`)
const saveLines = (name: string, values: ReadonlyArray<unknown>) =>
  writeFileSync(join(folder, name), values.map((value) => `${JSON.stringify(value)}\n`).join(""))

const overloaded = status(529, { type: "error", error: { type: "overloaded_error", message: "Overloaded" } })

const history = Effect.gen(function* () {
  const cutCall = { type: "invalidToolCall", id: "cut_1", name: "weather", raw: '{"ci', error: "Cut off." } as const
  const messages: Array<Message.Message> = [
    Message.system("You forecast.", Part.cachePoint({ ttl: "1h" })),
    Message.user("Où est-ce? 🧵", png, pdf, Part.cachePoint()),
    Message.assistant("A map.", png, Part.cachePoint(), cutCall),
    Message.tool({ type: "retryPrompt", text: "Call again.", toolCallId: cutCall.id }, Part.cachePoint()),
    Message.user({ type: "retryPrompt", text: "Name the city." })
  ]
  for (const speaker of speakers) {
    const request = anchoredRequest([...messages])
    const model = modelOver(speaker, scriptedClient(json(speaker.reply)).layer)
    const response = yield* Effect.provide(ModelAdapter.request(request), model)
    const target = { providerName: speaker.provider, modelName: speaker.model }
    const [call] = ModelResponse.toolCalls(response)
    const extras = speaker === claude ? { isError: true, files: [png] } : {}
    messages.push(
      ModelContext.anchoredAssistantMessage(target, request, response),
      Message.tool(Part.toolResult(call!, { celsius: -3.5, wind: null }, extras))
    )
  }
  save("history.json", messages)
})

const checkpoints = Effect.gen(function* () {
  const { agent, model, answer } = makeClerk()
  const options = { ...clerkOptions, runId: "run-1" }
  const kept: Array<AgentCheckpoint.AgentCheckpoint> = []
  const onCheckpoint = (checkpoint: AgentCheckpoint.AgentCheckpoint) => Effect.succeed(kept.push(checkpoint))
  const failing = modelOver(claude, scriptedClient(answer, overloaded).layer)
  yield* Effect.flip(Effect.provide(Agent.run(agent, "Book order 7.", { ...options, onCheckpoint }), failing))
  yield* Effect.provide(Agent.resume(agent, kept.at(-1)!, { onCheckpoint }), model)
  saveLines("checkpoints.jsonl", kept)

  yield* Effect.gen(function* () {
    yield* AgentCheckpoint.save(kept.find(({ node }) => node === "toolReturn")!)
    yield* (yield* Session.stored(agent, "desk-1")).run("Book order 7.")
    yield* (yield* Session.stored(agent, LONG_ID)).setHistory([Message.user("Hello.")])
  }).pipe(Effect.provide([model, NodeKeyValueStore.layerFileSystem(join(folder, "store"))]))
})

/** A run that waits for approval, as `AgentCheckpoint.save` leaves it and as one value. */
const suspended = Effect.gen(function* () {
  const { agent, model } = makePayer()
  const onCheckpoint = (checkpoint: AgentCheckpoint.AgentCheckpoint) =>
    Effect.zipRight(
      AgentCheckpoint.save(checkpoint),
      checkpoint.node === "toolReturn" ? AgentCheckpoint.suspend("Ask the manager.") : Effect.void
    )
  yield* Agent.run(agent, "Pay both.", { runId: "run-2", onCheckpoint }).pipe(
    Effect.catchTag("RunSuspended", ({ checkpoint }) => Effect.sync(() => save("suspended.json", checkpoint))),
    Effect.provide([model, NodeKeyValueStore.layerFileSystem(join(folder, "suspended"))])
  )
})

/** A run that has the approval for one of its two calls, and has not made it yet. */
const approved = Effect.gen(function* () {
  const { agent, model } = makePayer()
  const kept: Array<AgentCheckpoint.AgentCheckpoint> = []
  const onCheckpoint = (checkpoint: AgentCheckpoint.AgentCheckpoint) =>
    kept.push(checkpoint) && checkpoint.node === "toolCall" ? AgentCheckpoint.suspend("Ask the manager.") : Effect.void
  yield* Agent.run(agent, "Pay both.", { runId: "run-3", onCheckpoint }).pipe(
    Effect.catchTag("RunSuspended", ({ checkpoint }) =>
      Agent.resume(agent, checkpoint, { onCheckpoint, decisions: { call_1: { approved: true } } })
    ),
    Effect.ignore,
    Effect.provide(model)
  )
  save(
    "approved.json",
    kept.find(({ approved }) => approved?.length)
  )
})

const traffic = Effect.gen(function* () {
  const simulator = () =>
    Simulator.layer({ replies: ({ text }) => (text === "Fail." ? { error: { status: 500 } } : "Yes.") })
  const ask = (day: string, text: string) =>
    ModelAdapter.request({
      messages: [
        Message.system(`It is ${day}. ${"Be kind to the customer. ".repeat(24)}`, Part.cachePoint()),
        Message.user(text)
      ],
      tools: [weather],
      metadata: { shop: "north", token: "not-for-logs" },
      context: { runId: "run-1", conversationId: "order-7", sessionId: "desk-1", agentName: "clerk" }
    }).pipe(Effect.ignore, Effect.zipRight(TestClock.adjust("1 second")))
  yield* TestClock.setTime(Date.parse("2026-01-05T09:00:00Z"))
  yield* Effect.gen(function* () {
    yield* ask("2026-01-05", "Who?")
    yield* ask("2026-01-05", "What?")
    yield* ask("2026-01-06", "When?")
    yield* ask("2026-01-06", "Fail.")
    yield* TestClock.adjust("10 minutes")
    yield* ask("2026-01-06", "Where?")
  }).pipe(Effect.provide(modelOver(claude, simulator())))
  for (const speaker of [overChat, overResponses]) {
    yield* Effect.provide(ask("2026-01-06", "Why?"), modelOver(speaker, simulator()))
  }
})

const audit = Effect.gen(function* () {
  for (const policy of AuditRecorder.Policy.literals) {
    yield* Effect.provide(traffic, AuditRecorder.layerFile(join(folder, `audit-${policy}.jsonl`), { policy }))
  }
  yield* Effect.provide(traffic, AuditRecorder.layerFile(join(folder, "audit-digests.jsonl"), { digests: true }))
  saveLines("ledger.jsonl", yield* Effect.provide(Effect.zipRight(traffic, Ledger.entries), Ledger.layerMemory()))
})

/** The fields that only some providers' replies have. */
const billed = Effect.gen(function* () {
  const listed = { total: "0.03", input: "0.01", cacheWrite: "0", cacheRead: "0", output: "0.02", saved: "0" }
  const bill = { ...listed, reported: "0.05" }
  const usage = Usage.make({ inputTokens: 10, outputTokens: 20, imageOutputTokens: 15 })
  const replies = [bill, { ...Cost.sum([bill, listed]), unpricedRequests: 1 }].map((cost) =>
    ModelResponse.fromText("Drawn.", { usage, cost })
  )
  const entries = Effect.zipRight(Effect.replicateEffect(ModelAdapter.request("Draw."), 2), Ledger.entries)
  saveLines(
    "ledger-billed.jsonl",
    yield* Effect.provide(entries, [TestModel.withResponses(replies), Ledger.layerMemory()])
  )
})

/** A stream that is left before its count, under a budget. */
const estimated = Effect.gen(function* () {
  const http = scriptedClient(stalls([...anthropic.opening, anthropic.delta("Snow, and then more snow.")])).layer
  const leave = Stream.runDrain(Stream.take(ModelAdapter.stream("Oslo?"), 1))
  const entries = yield* Effect.provide(Effect.zipRight(leave, Ledger.entries), [
    Layer.provide(Budget.layer({ usd: 1 }), modelOver(claude, http)),
    AuditRecorder.layerFile(join(folder, "audit-estimated.jsonl")),
    Ledger.layerMemory()
  ])
  saveLines("ledger-estimated.jsonl", entries)
})

const recording = Effect.gen(function* () {
  const over = (...script: Parameters<typeof scriptedClient>) =>
    Layer.provide(Replay.record(join(folder, "recording.jsonl")), scriptedClient(...script).layer)
  const request = ModelAdapter.request(recordedRequest)
  const stream = Stream.runDrain(ModelAdapter.stream(recordedRequest))
  const limited = status(429, { error: { type: "rate_limit_error", message: "Slow down." } }, { "retry-after": "7" })
  yield* Effect.provide(Effect.flip(request), modelOver(claude, over(limited)))
  for (const speaker of speakers) yield* Effect.provide(request, modelOver(speaker, over(json(speaker.reply))))
  yield* Effect.provide(stream, modelOver(claude, over(answers(anthropic, "Snø."))))
  yield* Effect.provide(stream, modelOver(overBedrock, over(ok(bedrock))))
})

const envelopes = Effect.gen(function* () {
  const gateway = yield* serve(fiveRoutes, Object.fromEntries(speakers.map(({ route, reply }) => [route, json(reply)])))
  const messages: Record<string, unknown> = {}
  for (const { route, protocol } of speakers) {
    const reply = yield* gateway.ask({ model: `acme/${route}`, messages: [user("Oslo?")], tools: [chatTool] })
    messages[protocol] = reply.json.choices[0].message
  }
  save("gateway-replies.json", messages)
}).pipe(Effect.scoped)

/** All that a store is given for one run. */
const durableRun = (agent: Agent.Agent<unknown>, options: StartOptions, { retries = 0, cancelled = false } = {}) =>
  Effect.gen(function* () {
    const steps = new Map<string, string>()
    const run = yield* makeStoredRun(agent, "Book order 7.", options)
    const worker = yield* makeWorker({ agents: [agent], retries })
    const fiber = yield* Effect.fork(outcomeOf(worker, run, { steps, cancelled }))
    yield* TestClock.adjust("1 hour")
    const outcome = yield* Fiber.join(fiber)
    return { key: options.key, run, steps: Object.fromEntries(steps), outcome }
  })

const durable = Effect.gen(function* () {
  const { agent, answer, model } = makeClerk()
  const options = { ...clerkOptions, key: "order-7", history: [Message.system("Be brief.")] }
  const flaky = modelOver(claude, scriptedClient(overloaded, answer).layer)
  save("durable-run.json", yield* Effect.provide(durableRun(agent, options, { retries: 1 }), flaky))

  const apiError = new ModelError.ApiError({
    kind: "rate_limit",
    message: "Slow down.",
    statusCode: 429,
    type: "rate_limit_error",
    requestId: "req_1",
    retryAfter: 7000,
    contextOverflow: false,
    attempts: 3
  })
  const errors = [
    apiError,
    new ModelError.MappingError({ reason: "unsupportedMedia", message: "No video." }),
    new ModelError.RequestBlocked({ url: "http://127.0.0.1:1/v1/messages" }),
    new ModelError.ResponseParseError({ message: "Not JSON." }),
    new ModelError.ContextLimitExceeded({ tokens: 9, inputLimit: 8 }),
    new ModelError.BudgetExceeded({ reason: "usd", limit: "1", used: "1.5" }),
    new ModelError.FallbackExhausted({ failures: [{ modelName: "tiny", providerName: "acme", error: apiError }] }),
    new ModelError.ScriptExhausted({ call: 1 }),
    new ModelError.ExtensionError({ source: "A hook", cause: new Error("No.") })
  ]
  const plain = Agent.make({ name: "clerk" })
  const judged = (verdict: Effect.Effect<never, unknown>) => ({
    ...plain,
    outputRetries: 0,
    output: OutputPolicy.withValidator(OutputPolicy.text(), () => verdict)
  })
  const dated = OutputPolicy.withFunction(OutputPolicy.text(), {
    name: "date",
    parameters: Schema.Struct({}),
    handler: () => Effect.succeed(new Date(0))
  })
  const saying = (reply: Effect.Effect<string | ModelResponse.ModelResponse, unknown>) =>
    Effect.provide(FunctionModel.layer(() => reply))
  const yes = saying(Effect.succeed("Yes."))
  const callsDate = ModelResponse.fromParts([Part.toolCall({ id: "date_1", name: "date", arguments: {} })])
  const failed = yield* Effect.all([
    ...errors.map((error) => durableRun(plain, { key: error._tag }).pipe(saying(Effect.fail(error)))),
    durableRun(judged(OutputPolicy.retry("Again.")), { key: "OutputRetryLimitExceeded" }).pipe(yes),
    durableRun(judged(OutputPolicy.fail("No.")), { key: "OutputRejected" }).pipe(yes),
    durableRun({ ...plain, output: dated }, { key: "SetupError" }).pipe(saying(Effect.succeed(callsDate))),
    durableRun(agent, { key: "RunLimitExceeded", limits: { maxSteps: 1 } }).pipe(Effect.provide(model)),
    durableRun(plain, { key: "RunCancelled" }, { cancelled: true }).pipe(yes),
    durableRun(plain, { key: "defect" }).pipe(saying(Effect.die(new RangeError("A bug."))))
  ])
  saveLines("durable-failures.jsonl", failed)
})

/** Its runner has taken one decision and died before the next suspension, and another decision has come since. */
const durableWaiting = Effect.gen(function* () {
  const { agent, model } = makeOffice()
  const run = yield* makeStoredRun(agent, "Pay them.", { key: "order-8", metadata: { team: "a" } })
  const { work } = yield* Effect.provide(makeWorker({ agents: [agent] }), model)
  const kept: Kept = { steps: new Map() }
  yield* work(run, journalOver(kept))
  yield* decideIn(kept, { ann: YES })
  yield* Effect.exit(work(run, dyingAtSuspension(kept)))
  yield* decideIn(kept, { cy: NO })
  save("durable-waiting.json", { key: "order-8", run, steps: Object.fromEntries(kept.steps), pause: kept.pause })
})

save("preset-names.json", { settings: Presets.listModelSettingsPresets(), configs: Presets.listModelConfigPresets() })

await Effect.all([
  history,
  checkpoints,
  suspended,
  approved,
  audit,
  billed,
  estimated,
  recording,
  envelopes,
  durable,
  durableWaiting
]).pipe(pinned, Effect.provide(TestContext.TestContext), Effect.runPromise)
