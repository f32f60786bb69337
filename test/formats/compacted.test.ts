import { KeyValueStore } from "@effect/platform"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { readdirSync } from "node:fs"
import { Agent, AgentCheckpoint, Session, TestModel } from "../../src/index.js"
import { pay, read, summariesIn } from "../programs/agent/compact/kit.js"
import { returnsIn } from "../programs/agent/kit.js"
import { pathOf, textOf } from "./samples.js"

const agent = Agent.make({ tools: [read, pay] })
const decisions = { "b-3": { approved: true } }

/** In memory, so that the samples are not written to. A file's name is its key. */
const withSamples = <A, E, R>(work: Effect.Effect<A, E, R>) =>
  Effect.flatMap(KeyValueStore.KeyValueStore, (store) =>
    Effect.forEach(readdirSync(pathOf("v2/compacted")), (key) => store.set(key, textOf(`v2/compacted/${key}`)))
  ).pipe(Effect.zipRight(work), Effect.provide([KeyValueStore.layerMemory, TestModel.withText("Done.")]))

const resultsIn = (messages: Parameters<typeof returnsIn>[0]) =>
  returnsIn(messages).map((part) => part.type === "toolResult" && JSON.stringify(part.content).slice(1, 7))

const PAGES = ["Page 0", "Page 1", "Page 2"]

it.effect("a compacted session opens with its summary and its transcript, and its run still waits", () =>
  Effect.gen(function* () {
    const session = yield* Session.stored(agent, "desk-2")
    expect(summariesIn(yield* session.history)).toHaveLength(1)
    const [checkpoint] = yield* session.suspended
    expect(checkpoint).toEqual(yield* Effect.flatten(AgentCheckpoint.load("run-4")))
    yield* session.run(checkpoint!, { decisions })
    const transcript = yield* session.transcript
    expect(resultsIn(transcript)).toEqual([...PAGES, ...PAGES, 'Paid."'])
    expect(transcript).toHaveLength(18)
  }).pipe(withSamples)
)

it.effect("a compacted run that was saved as a log resumes with its transcript", () =>
  Effect.gen(function* () {
    const checkpoint = yield* Effect.flatten(AgentCheckpoint.load("run-4"))
    const { transcript } = yield* Agent.resume(agent, checkpoint, { decisions, onCheckpoint: AgentCheckpoint.save })
    expect(resultsIn(transcript).slice(-4)).toEqual([...PAGES, 'Paid."'])
  }).pipe(withSamples)
)
