import { expect, it } from "@effect/vitest"
import { Cause, Effect, Layer, TestClock } from "effect"
import { type Agent, DurableAgent, Message, ModelResponse, Part } from "../../src/index.js"
import { approvalsFormat, checkpointFormat } from "../../src/programs/durable/approvals.js"
import {
  attemptFormat,
  type Format,
  outcomeFormat,
  readOutcome,
  requestFormat
} from "../../src/programs/durable/records.js"
import { type Pause, Runs, type StoredRun } from "../../src/programs/durable/store.js"
import { makeWorker } from "../../src/programs/durable/worker.js"
import { Json } from "../../src/schema/internal/json.js"
import { makeOffice, YES } from "../programs/durable/desk.js"
import { decideIn, type Kept, outcomeOf } from "../programs/durable/journal.js"
import { jsonOf, linesOf } from "./samples.js"
import { CLERK_STEPS, clerkOptions, makeClerk, pinned } from "./scenes.js"

/** All that a store was given for one run. */
interface Sample {
  readonly key: string
  readonly run: StoredRun
  readonly steps: Readonly<Record<string, string>>
  readonly outcome: string
}

const finished: Sample = jsonOf("v1/durable-run.json")
const failed: ReadonlyArray<Sample> = linesOf("v1/durable-failures.jsonl")
const { state } = JSON.parse(finished.outcome).content

/** A store that holds one run, under the id that it was stored with. */
const holding = ({ run, outcome }: Sample) => {
  const found = <A>(id: string, value: A) => (id === run.id ? Effect.succeed(value) : Effect.dieMessage("Another id."))
  return Effect.provide(Layer.mock(Runs, { start: ({ id }) => found(id, run), await: (id) => found(id, outcome) }))
}

/** The outcome that a runner comes to when it finds `steps`. */
const takeOver = (agent: Agent.Agent<unknown>, run: StoredRun, steps: ReadonlyMap<string, string>) =>
  Effect.gen(function* () {
    // Past the wait that the failed attempt has stored.
    yield* TestClock.setTime(Date.parse("2100-01-01"))
    return yield* outcomeOf(yield* makeWorker({ agents: [agent] }), run, { steps: new Map(steps) })
  })

const survives = <A>({ read, write }: Format<A>, text: string) =>
  Effect.map(Effect.flatMap(read(text), write), (again) =>
    expect(JSON.parse(again).content).toMatchObject(JSON.parse(text).content)
  )

const modelStep = attemptFormat(ModelResponse.ModelResponse)
const toolStep = attemptFormat(Part.ToolResult)
const otherStep = attemptFormat(Json)

it.effect("a request, a step and an outcome are read and written again with nothing lost", () =>
  Effect.gen(function* () {
    for (const { run, steps, outcome } of [finished, ...failed]) {
      yield* survives(requestFormat, run.request)
      yield* survives(outcomeFormat, outcome)
      for (const [name, text] of Object.entries(steps)) {
        if (name.startsWith("model-")) yield* survives(modelStep, text)
        else if (name.startsWith("tool-")) yield* survives(toolStep, text)
        else yield* survives(otherStep, text)
      }
    }
  })
)

it.effect("the same key and request find the stored run, and its result", () =>
  Effect.gen(function* () {
    const { agent, done } = makeClerk()
    const options = { ...clerkOptions, key: finished.key, history: [Message.system("Be brief.")] }
    expect(yield* DurableAgent.start(agent, "Book order 7.", options)).toBe(finished.run.runId)
    const { messages, usage, cost } = state
    expect(yield* DurableAgent.await(agent, finished.key)).toMatchObject({
      output: { booked: 7 },
      messages,
      usage,
      cost
    })
    expect(done).toEqual([])
  }).pipe(holding(finished))
)

for (const name of ["model-1.1", "tool-1-0.1", "output-3-0.1"]) {
  // The first record is of an attempt that failed, and each later one is of one of the clerk's steps.
  const at = Object.keys(finished.steps).indexOf(name)
  it.effect(`a run that is taken over after ${name} ends the same and repeats nothing`, () =>
    Effect.gen(function* () {
      const { agent, model, done } = makeClerk()
      const steps = new Map(Object.entries(finished.steps).slice(0, at + 1))
      const outcome = yield* Effect.provide(takeOver(agent, finished.run, steps), model)
      const result = yield* DurableAgent.await(agent, finished.key).pipe(holding({ ...finished, outcome }))
      expect(done).toEqual(CLERK_STEPS.slice(at))
      expect(result).toMatchObject({ output: { booked: 7 }, usage: state.usage, cost: state.cost })
      expect(result.messages.slice(0, -1)).toMatchObject(state.messages.slice(0, -1))
    }).pipe(pinned)
  )
}

it.effect("a run that failed fails again in the same way, with its progress", () =>
  Effect.forEach(failed, (sample) =>
    Effect.gen(function* () {
      const cause = yield* Effect.flip(Effect.sandbox(DurableAgent.await(makeClerk().agent, sample.key)))
      const { progress } = JSON.parse(sample.outcome).content
      if (sample.key === "defect")
        expect([...Cause.defects(cause)]).toMatchObject([{ name: "RangeError", message: "A bug." }])
      else expect([...Cause.failures(cause)]).toMatchObject([{ _tag: sample.key, ...progress }])
    }).pipe(holding(sample))
  )
)

it.effect("an outcome of a newer version is refused by name", () =>
  Effect.gen(function* () {
    const { message } = yield* Effect.flip(DurableAgent.await(makeClerk().agent, finished.key))
    expect(message).toMatch(/version 99.*Upgrade heddle/)
  }).pipe(holding({ ...finished, outcome: JSON.stringify({ ...JSON.parse(finished.outcome), version: 99 }) }))
)

it.effect("a run that waits for approval keeps its calls and decisions, and repeats nothing", () =>
  Effect.gen(function* () {
    const { key, run, steps, pause }: Omit<Sample, "outcome"> & { pause: Pause } = jsonOf("v2/durable-waiting.json")
    yield* survives(approvalsFormat, pause.approvals)
    yield* survives(checkpointFormat, pause.checkpoint)
    const { agent, model, done } = makeOffice()
    const standing = () => Effect.succeed({ approvals: pause.approvals, cancelled: false, ended: false })
    expect(yield* Effect.provide(DurableAgent.pending(agent, key), Layer.mock(Runs, { standing }))).toEqual([
      { id: "bob", name: "pay", arguments: { to: "bob" }, via: ["clerk"] }
    ])

    const kept: Kept = { steps: new Map(Object.entries(steps)), pause }
    yield* decideIn(kept, { bob: YES })
    const worker = yield* Effect.provide(makeWorker({ agents: [agent] }), model)
    const { cost, messages } = yield* readOutcome(agent, yield* outcomeOf(worker, run, kept))
    expect([done, cost?.total]).toEqual([["bob"], "0.4"])
    expect(JSON.stringify(messages[2])).toMatch(/Too much\..*paid.*ann.*team.*paid.*bob.*team/)
  })
)
