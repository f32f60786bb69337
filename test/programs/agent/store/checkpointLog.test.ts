import { KeyValueStore } from "@effect/platform"
import { assert, it } from "@effect/vitest"
import { Effect, Exit } from "effect"
import { Agent, AgentCheckpoint, Message, Tool } from "../../../../src/index.js"
import { call, failure, lookUp, makeLookup, reply, scripted } from "../kit.js"

type Checkpoint = AgentCheckpoint.AgentCheckpoint

const Store = KeyValueStore.KeyValueStore
const memory = Effect.provide(KeyValueStore.layerMemory)
const load = Effect.flatten(AgentCheckpoint.load("r"))

const RESULT_BYTES = 10_000

const bytesWritten = (results: number, atOnce: boolean) =>
  Effect.gen(function* () {
    const store = yield* Store
    let bytes = 0
    const read = Tool.make({
      name: "read",
      run: (_, { toolCallId }) => Effect.succeed(toolCallId.padEnd(RESULT_BYTES))
    })
    const calls = Array.from({ length: results }, (_, at) => call("read", {}, `call_${at}`))
    const options = { runId: "r", onCheckpoint: AgentCheckpoint.save, limits: { maxSteps: results + 1 } }
    const { messages } = yield* Agent.run(Agent.make({ tools: [read] }), "?", options).pipe(
      scripted(...(atOnce ? [reply(...calls)] : calls.map((one) => reply(one))), reply("Done.")),
      Effect.provideService(Store, { ...store, set: (key, text) => ((bytes += text.length), store.set(key, text)) })
    )
    assert.deepEqual((yield* load).messages, messages)
    return bytes
  }).pipe(memory)

it.effect.each([
  ["one after another", false],
  ["of one reply", true]
] as const)("what is written grows linearly with tool results %s", ([, atOnce]) =>
  Effect.gen(function* () {
    const [few, many] = [yield* bytesWritten(20, atOnce), yield* bytesWritten(200, atOnce)]
    assert.isBelow(many / few, 11)
    assert.isBelow(many, 4 * 200 * RESULT_BYTES)
  })
)

/** Those of a run with tools and an output retry, then one whose history was rewritten. */
const checkpoints = Effect.gen(function* () {
  const taken: Array<Checkpoint> = []
  const onCheckpoint = (checkpoint: Checkpoint) => Effect.sync(() => taken.push(checkpoint))
  yield* Agent.run(Agent.make({ tools: [makeLookup().lookup] }), "?", { runId: "r", onCheckpoint })
  return [...taken, { ...taken.at(-1)!, messages: [Message.user("A summary.")] }]
}).pipe(
  scripted(
    reply(lookUp("a"), lookUp("b")),
    { ...reply(lookUp("c")), diagnostics: [{ kind: "note", message: "Noted." }] },
    reply("Done.")
  )
)

it.effect("any checkpoint comes back as it was saved, whichever was saved before it", () =>
  Effect.gen(function* () {
    const taken = yield* checkpoints
    for (const before of taken) {
      for (const checkpoint of taken) {
        yield* AgentCheckpoint.save(before)
        yield* AgentCheckpoint.save(structuredClone(checkpoint))
        assert.deepEqual(yield* load, checkpoint)
      }
    }
    yield* AgentCheckpoint.remove("r")
    assert.equal(yield* (yield* Store).size, 0)
  }).pipe(memory)
)

it.effect("a process that dies at any write leaves a whole checkpoint, and nothing that remove misses", () =>
  Effect.gen(function* () {
    const taken = yield* checkpoints
    const store = yield* Store
    for (const [at, next] of taken.slice(1).entries()) {
      for (let writes = 0, saved = false; !saved; writes++) {
        yield* Effect.forEach(taken.slice(0, at + 1), AgentCheckpoint.save)
        let left = writes
        const dying: typeof store = {
          ...store,
          set: (key, text) => {
            if (left-- > 0) return store.set(key, text)
            // A lock is too short to be torn.
            return Effect.zipRight(
              left < -1 || key.startsWith("lock") ? Effect.void : store.set(key, text.slice(0, 9)),
              Effect.die("Dead.")
            )
          },
          remove: (key) => (left-- > 0 ? store.remove(key) : Effect.die("Dead."))
        }
        saved = Exit.isSuccess(yield* Effect.exit(Effect.provideService(AgentCheckpoint.save(next), Store, dying)))
        assert.deepInclude([taken[at], next], yield* load)
        if (writes % 2 === 0) assert.deepEqual(yield* Effect.zipRight(AgentCheckpoint.save(next), load), next)
        yield* AgentCheckpoint.remove("r")
        assert.equal(yield* store.size, 0)
      }
    }
  }).pipe(memory)
)

it.effect.each(['[["messages",0,{"role":"user","parts":[]}]]', "[[", undefined])(
  "a log with the entry %s is refused",
  (entry) =>
    Effect.gen(function* () {
      yield* Effect.forEach((yield* checkpoints).slice(0, -1), AgentCheckpoint.save)
      const [store, key] = [yield* Store, "log0-0-heddle-run-r"]
      yield* entry === undefined ? store.remove(key) : store.set(key, entry)
      assert.include((yield* failure("SetupError", load)).message, "missing or damaged")
    }).pipe(memory)
)
