import { cpSync, readdirSync } from "node:fs"
import { KeyValueStore } from "@effect/platform"
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Option, Schema } from "effect"
import { Agent, AgentCheckpoint, FunctionModel, Message, ModelContext, Session } from "../../src/index.js"
import { createClient } from "../../src/programs/promise/index.js"
import { call, reply } from "../programs/agent/kit.js"
import { scratchFile } from "../support/files.js"
import { jsonOf, linesOf, pathOf, textOf } from "./samples.js"
import { claude, CLERK_STEPS, clerkOptions, LONG_ID, makeClerk, makePayer, pinned } from "./scenes.js"

const checkpoints = linesOf("v1/checkpoints.jsonl")
const last = checkpoints.at(-1)
const session = jsonOf("v1/store/heddle-session-desk-1")

/** In memory, so that the samples are not written to. A file's name is its key. */
const storeOf = (folder: string) =>
  Layer.tap(KeyValueStore.layerMemory, (services) =>
    Effect.forEach(readdirSync(pathOf(folder)), (key) =>
      Effect.flatMap(KeyValueStore.KeyValueStore, (store) => store.set(key, textOf(`${folder}/${key}`)))
    ).pipe(Effect.provide(services))
  )
const store = storeOf("v1/store")

/** A checkpoint at each node, by its sequence number, and how many of the clerk's steps lay behind it. */
const BEHIND = { 0: 0, 4: 1, 5: 2, 9: 3, 11: 4, 12: 5, 13: 5, 14: 6, 16: 7 }

it.effect("a checkpoint is read and written again with nothing lost", () =>
  Effect.forEach(checkpoints, (stored) =>
    Effect.map(AgentCheckpoint.decode(JSON.stringify(stored)), (checkpoint) =>
      expect(Schema.encodeSync(AgentCheckpoint.AgentCheckpoint)(checkpoint)).toMatchObject(stored)
    )
  )
)

for (const [sequence, behind] of Object.entries(BEHIND)) {
  const stored = checkpoints[Number(sequence)]
  it.effect(`a checkpoint at ${stored.node} resumes to the same end and repeats nothing`, () =>
    Effect.gen(function* () {
      const { agent, model, done } = makeClerk()
      const later: Array<AgentCheckpoint.AgentCheckpoint> = []
      const result = yield* Agent.resume(agent, yield* AgentCheckpoint.decode(stored), {
        onCheckpoint: (checkpoint) => Effect.succeed(later.push(checkpoint))
      }).pipe(Effect.provide(model))
      expect(done).toEqual(CLERK_STEPS.slice(behind))
      expect(result).toMatchObject({ runId: "run-1", output: { booked: 7 }, usage: last.usage, cost: last.cost })
      // The tools' results hold their idempotency keys. The last message is in heddle's own words, which may change.
      expect(result.messages.slice(0, -1)).toMatchObject(last.messages.slice(0, -1))
      const { settings: _, ...kept } = clerkOptions
      for (const checkpoint of later) expect(checkpoint).toMatchObject(kept)
    }).pipe(pinned)
  )
}

it.effect("a saved checkpoint is found by its run's id", () =>
  Effect.gen(function* () {
    expect(Option.getOrThrow(yield* AgentCheckpoint.load("run-1"))).toMatchObject(jsonOf("v1/store/heddle-run-run-1"))
  }).pipe(Effect.provide(store))
)

it.effect("a run that was saved whole goes on as a log", () =>
  Effect.gen(function* () {
    const { agent, model } = makeClerk()
    const load = Effect.flatten(AgentCheckpoint.load("run-1"))
    const result = yield* Effect.provide(
      Agent.resume(agent, yield* load, { onCheckpoint: AgentCheckpoint.save }),
      model
    )
    expect(yield* load).toMatchObject({ status: "completed", messages: result.messages })
  }).pipe(pinned, Effect.provide(store))
)

it.effect("a run that was saved as a log still waits for its decision, with every digit of its call", () =>
  Effect.gen(function* () {
    const { agent, model, paid, sent } = makePayer()
    const checkpoint = yield* Effect.flatten(AgentCheckpoint.load("run-2"))
    expect(checkpoint).toEqual(jsonOf("v2/suspended.json"))
    const resume = (options = {}) => Effect.provide(Agent.resume(agent, checkpoint, options), model)
    expect(yield* Effect.flip(resume())).toMatchObject({ _tag: "RunSuspended", reason: "Ask the manager." })
    expect((yield* resume({ decisions: { call_1: { approved: true } } })).output).toBe("Done.")
    expect(paid).toEqual([1234567890123456789n])
    expect(sent[0]!.raw).toContain(":1234567890123456789}")
  }).pipe(pinned, Effect.provide(storeOf("v2/suspended")))
)

it.effect("a run that died after an approval makes that call, and waits for the other", () =>
  Effect.gen(function* () {
    const { agent, model, paid } = makePayer()
    const checkpoint = yield* AgentCheckpoint.decode(jsonOf("v2/approved.json"))
    expect(yield* Effect.flip(Effect.provide(Agent.resume(agent, checkpoint), model))).toMatchObject({
      reason: "Ask the manager.",
      pending: [{ id: "call_0" }]
    })
    expect(paid).toEqual([1234567890123456789n])
  }).pipe(pinned)
)

it.effect("a session is found by its id, however long, with its history and its bill", () =>
  Effect.gen(function* () {
    const { agent } = makeClerk()
    const { version: _, messages, ...totals } = session
    const desk = yield* Session.stored(agent, "desk-1")
    expect(yield* desk.history).toMatchObject(messages)
    expect(yield* desk.totals).toMatchObject(totals)
    expect(yield* (yield* Session.stored(agent, LONG_ID)).history).toMatchObject([Message.user("Hello.")])
  }).pipe(Effect.provide(store))
)

it.scoped("a promise client finds the same session in its folder", () =>
  Effect.gen(function* () {
    const sessions = yield* scratchFile("sessions")
    cpSync(pathOf("v1/store"), sessions, { recursive: true })
    const client = createClient({ model: "anthropic/claude-sonnet-5-6", simulator: {}, sessions })
    const read = client.session({}, { id: "desk-1" }).then((desk) => Promise.all([desk.history(), desk.totals()]))
    const { version: _, messages, ...totals } = session
    expect(yield* Effect.promise(() => read.finally(client.close))).toMatchObject([messages, totals])
  })
)

it.effect("a session goes on from its anchor, and is saved with all that it held", () => {
  const model = { providerName: claude.provider, modelName: claude.model, profile: { contextWindow: 200_000 } }
  return Effect.gen(function* () {
    const { agent } = makeClerk()
    yield* (yield* Session.stored(agent, "desk-1")).run("And order 8.")
    const [request] = yield* FunctionModel.requests
    expect(ModelContext.measureRequestContext(model, request!).anchored).toBe(true)
    const again = yield* Session.stored(agent, "desk-1")
    expect((yield* again.history).slice(0, session.messages.length)).toMatchObject(session.messages)
    expect(yield* again.totals).toMatchObject({ usage: { requests: 4 }, cost: { total: "0.100315" } })
  }).pipe(Effect.provide([store, FunctionModel.layer(() => reply(call("book", { order: 8 })), model)]))
})

it.effect("a checkpoint or a session of a newer version is refused by name", () =>
  Effect.gen(function* () {
    yield* (yield* KeyValueStore.KeyValueStore).set("heddle-session-new", JSON.stringify({ ...session, version: 99 }))
    const refusals = [
      yield* Effect.flip(AgentCheckpoint.decode({ ...last, version: 99 })),
      yield* Effect.flip(Session.stored(makeClerk().agent, "new"))
    ]
    for (const { message } of refusals) expect(message).toMatch(/version 99.*Upgrade heddle/)
  }).pipe(Effect.provide(store))
)
