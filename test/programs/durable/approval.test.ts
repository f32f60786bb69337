import { assert, describe, it } from "@effect/vitest"
import { Effect, Fiber, Layer, Option, TestClock } from "effect"
import {
  Agent,
  DurableAgent,
  FunctionModel,
  type ModelAdapter,
  ModelError,
  TestModel,
  Tool,
  Toolset,
  Usage
} from "../../../src/index.js"
import { caughtLogs } from "../../support/observed.js"
import { assertAnswered, call, failure, reply, requestCount, returnsIn } from "../agent/kit.js"
import { idsOf, makeDesk, NO, pay, payer, YES } from "./desk.js"

const key = "order-7"

type AnyAgent = Agent.Agent<unknown>

const inMemory = <R, E>(agent: AnyAgent, model: Layer.Layer<R | ModelAdapter.ModelAdapter, E>) =>
  Effect.provide(DurableAgent.layerMemory({ agents: [agent] }).pipe(Layer.provideMerge(model)))

const waiting = (agent: AnyAgent) => Effect.map(DurableAgent.awaitPending(agent, key), idsOf)

const refusal = (agent: AnyAgent, decisions: Parameters<typeof DurableAgent.decide>[2]) =>
  failure("DurableError", DurableAgent.decide(agent, key, decisions))

it.effect("a run waits for days, takes its decisions one at a time, and is billed once", () => {
  const { agent, done } = makeDesk()
  return Effect.gen(function* () {
    const running = yield* Effect.fork(DurableAgent.run(agent, "ann bob", { key, metadata: { team: "a" } }))
    yield* TestClock.adjust("30 days")
    assert.deepEqual(yield* DurableAgent.pending(agent, key), [
      { id: "ann", name: "pay", arguments: { to: "ann" } },
      { id: "bob", name: "pay", arguments: { to: "bob" } }
    ])
    assert.deepEqual([yield* DurableAgent.poll(agent, key), done], [Option.none(), ["look"]])
    assert.equal((yield* failure("DurableError", DurableAgent.remove(agent, key))).reason, "stillRunning")

    yield* DurableAgent.decide(agent, key, { bob: YES })
    assert.deepEqual(yield* waiting(agent), ["ann"])
    yield* TestClock.adjust("30 days")
    assert.deepEqual(done, ["look", "bob"])
    yield* DurableAgent.decide(agent, key, { ann: NO })

    assert.deepEqual(yield* waiting(agent), [])
    const { output, cost } = yield* Fiber.join(running)
    assert.match(output, /denied.*Too much\..*"paid":"bob","team":"a"/)
    assert.deepEqual([done, cost?.total, yield* requestCount], [["look", "bob"], "0.2", 2])
  }).pipe(inMemory(agent, payer()))
})

it.effect("the first decision on a call stands, and a batch with a refused one stores nothing", () => {
  const { agent, done } = makeDesk()
  return Effect.gen(function* () {
    yield* DurableAgent.start(agent, "ann bob cy", { key })
    assert.equal((yield* refusal(agent, { ann: YES })).reason, "notPending")
    assert.deepEqual(yield* waiting(agent), ["ann", "bob", "cy"])
    assert.match((yield* refusal(agent, { ann: YES, look_1: YES })).message, /"look_1" does not wait/)
    const bad = DurableAgent.decide(agent, key, { ann: true } as never)
    assert.include((yield* failure("SetupError", bad)).message, "decisions.ann")
    assert.equal((yield* failure("DurableError", DurableAgent.decide(agent, "other", {}))).reason, "unknownKey")

    const together = [{ ann: NO }, { bob: YES }, { bob: YES }].map((one) => DurableAgent.decide(agent, key, one))
    yield* Effect.all(together, { concurrency: "unbounded" })
    assert.match((yield* refusal(agent, { cy: YES, ann: YES })).message, /"ann" was already denied/)
    assert.deepEqual(yield* waiting(agent), ["cy"])
    yield* DurableAgent.decide(agent, key, { bob: YES, cy: NO })
    yield* DurableAgent.await(agent, key)
    yield* DurableAgent.decide(agent, key, { bob: YES })
    assert.equal((yield* refusal(agent, { bob: NO })).reason, "alreadyDecided")
    assert.deepEqual(done, ["look", "bob"])
  }).pipe(inMemory(agent, payer()))
})

it.effect("a waiting run that is cancelled ends with its progress, and takes no more decisions", () => {
  const { agent, done } = makeDesk()
  return Effect.gen(function* () {
    yield* DurableAgent.start(agent, "ann", { key })
    yield* waiting(agent)
    yield* DurableAgent.cancel(agent, key)
    assert.deepEqual(yield* DurableAgent.pending(agent, key), [])
    assert.match((yield* refusal(agent, { ann: YES })).message, /was cancelled/)
    const { cost, messages } = yield* failure("RunCancelled", DurableAgent.await(agent, key))
    assertAnswered(messages)
    assert.deepEqual([cost?.total, messages.length, done], ["0.1", 3, ["look"]])
  }).pipe(inMemory(agent, payer()))
})

it.effect("a run that fails after an approval has the cost of both rounds, and its limits still hold", () => {
  const { agent } = makeDesk()
  return Effect.gen(function* () {
    yield* DurableAgent.start(agent, "ann", { key, limits: { maxCost: 0.15 }, settings: { temperature: 0 } })
    yield* waiting(agent)
    yield* DurableAgent.decide(agent, key, { ann: YES })
    assert.equal((yield* failure("RunLimitExceeded", DurableAgent.await(agent, key))).cost?.total, "0.2")
    assert.equal((yield* TestModel.requests)[1]!.settings?.temperature, 0)
  }).pipe(inMemory(agent, payer()))
})

it.effect("a decision does not apply to a later call with its id, even when compaction has dropped the first", () => {
  const { tools, done } = makeDesk()
  const agent = Agent.make({ name: "desk", tools, compact: (messages) => Effect.succeed(messages.slice(0, 1)) })
  const long = { ...reply(pay("ann", "call_0")), usage: Usage.make({ inputTokens: 199_000, outputTokens: 5 }) }
  const replies = [long, reply(pay("bob", "call_0")), "Done."]
  return Effect.gen(function* () {
    yield* DurableAgent.start(agent, "Go", { key })
    assert.deepEqual(yield* waiting(agent), ["call_0"])
    yield* DurableAgent.decide(agent, key, { call_0: YES })
    const [second] = yield* waiting(agent)
    yield* DurableAgent.decide(agent, key, { call_0: YES })
    assert.deepEqual([yield* waiting(agent), done], [[second], ["ann"]])
    yield* DurableAgent.decide(agent, key, { [second!]: YES })
    const { diagnostics } = yield* DurableAgent.await(agent, key)
    assert.deepEqual([done, diagnostics.map(({ kind }) => kind)], [["ann", "bob"], ["historyCompacted"]])
  }).pipe(inMemory(agent, TestModel.withResponses(replies, { profile: { contextWindow: 200_000 } })))
})

const delegating = (...calls: Array<ReturnType<typeof call>>) =>
  FunctionModel.layer(({ messages }) => (messages.length === 1 ? reply(...calls) : reply("Done.")))

const ask = (name: string, prompt: string) => call(name, { prompt }, `${name}_${prompt}`)

describe("a child agent", () => {
  it.effect("waits through its parent, nested, in parallel and on a model of its own", () => {
    const { agent: desk, done } = makeDesk()
    const clerk = Agent.asTool(desk, { name: "clerk", model: payer() })
    const middle = Agent.asTool(Agent.make({ tools: [clerk] }), {
      name: "office",
      model: delegating(ask("clerk", "ann"))
    })
    const agent = Agent.make({ name: "boss", tools: [clerk, middle] })
    return Effect.gen(function* () {
      yield* DurableAgent.start(agent, "Go", { key })
      const calls = yield* DurableAgent.awaitPending(agent, key)
      assert.deepEqual(
        calls.map(({ via }) => via),
        [["clerk"], ["clerk"], ["office", "clerk"]]
      )
      for (const [at, { id }] of calls.entries()) {
        assert.deepEqual(yield* waiting(agent), idsOf(calls.slice(at)))
        yield* DurableAgent.decide(agent, key, { [id]: at === 0 ? NO : YES })
        yield* TestClock.adjust("1 day")
      }
      const { cost } = yield* DurableAgent.await(agent, key)
      assert.deepEqual([done, cost?.total], [["look", "look", "bob", "ann"], "0.8"])
    }).pipe(inMemory(agent, delegating(ask("clerk", "ann bob"), ask("office", "Go"))))
  })

  it.effect("whose model cannot be built after its approval waits until it can", () => {
    const { agent: desk, done } = makeDesk()
    let builds = 0
    const model = Layer.suspend(() => (++builds === 2 ? Layer.fail("A secret.") : payer()))
    const agent = Agent.make({ name: "boss", tools: [Agent.asTool(desk, { name: "clerk", model })] })
    const logs = caughtLogs()
    return Effect.gen(function* () {
      yield* DurableAgent.start(agent, "Go", { key })
      yield* waiting(agent)
      yield* DurableAgent.decide(agent, key, { ann: YES })
      yield* TestClock.adjust("1 minute")
      yield* DurableAgent.await(agent, key)
      assert.deepEqual(done, ["look", "ann"])
      assert.deepEqual(logs.messages, ["A durable run could not build a child agent's model, and waits until it can."])
    }).pipe(inMemory(agent, delegating(ask("clerk", "ann"))), Effect.provide(logs.layer))
  })

  it.effect("that is at work when the run is cancelled does not make it wait, though its sibling does", () => {
    const { tools } = makeDesk()
    const stuck = Agent.make({ tools: [Tool.make({ name: "hang", run: () => Effect.never })] })
    const child = Agent.asTool(stuck, { name: "child", model: delegating(call("hang")) })
    const agent = Agent.make({ name: "boss", tools: [...tools, child] })
    return Effect.gen(function* () {
      yield* DurableAgent.start(agent, "Go", { key })
      yield* TestClock.adjust("1 day")
      yield* DurableAgent.cancel(agent, key)
      const { cost, messages } = yield* failure("RunCancelled", DurableAgent.await(agent, key))
      assert.equal(cost?.total, "0.2")
      assert.match(JSON.stringify(returnsIn(messages)), /skipped.*interrupted/)
    }).pipe(inMemory(agent, delegating(pay("ann"), ask("child", "Go"))))
  })
})

describe("a toolset that cannot be opened", () => {
  const makeFlaky = () => {
    const { tools, done } = makeDesk()
    const server = { isUp: true, connections: 0 }
    const connect = Effect.acquireRelease(
      Effect.sync(() => server.connections++),
      () => Effect.sync(() => server.connections--)
    )
    const open = Effect.flatMap(connect, () =>
      server.isUp ? Toolset.make(tools).open : new ModelError.SetupError({ message: "The server is down." })
    )
    const toolset: Toolset.Toolset = { open }
    return { server, done, agent: Agent.make({ name: "desk", toolsets: [toolset] }) }
  }

  it.effect("ends a run that has done nothing yet", () => {
    const { server, agent } = makeFlaky()
    server.isUp = false
    return failure("SetupError", DurableAgent.run(agent, "ann", { key })).pipe(
      Effect.map(({ message }) => assert.equal(message, "The server is down.")),
      inMemory(agent, payer())
    )
  })

  it.effect.each([
    ["agent", "is up again"],
    ["agent", "is cancelled"],
    ["child", "is up again"],
    ["child", "is cancelled"]
  ])("keeps an approved %s waiting until it %s", ([who, until]) => {
    const { server, done, agent: desk } = makeFlaky()
    const boss = Agent.make({ name: "boss", tools: [Agent.asTool(desk, { name: "clerk", model: payer() })] })
    const [agent, model] = who === "agent" ? [desk, payer()] : [boss, delegating(ask("clerk", "ann"))]
    const logs = caughtLogs()
    return Effect.gen(function* () {
      yield* DurableAgent.start(agent, "ann", { key })
      yield* waiting(agent)
      server.isUp = false
      yield* DurableAgent.decide(agent, key, { ann: YES })
      yield* TestClock.adjust("5 minutes")
      assert.deepEqual([yield* DurableAgent.poll(agent, key), server.connections], [Option.none(), 0])
      assert.include(logs.messages.join(), "The server is down.")
      if (until === "is cancelled") {
        yield* DurableAgent.cancel(agent, key)
        const { cost } = yield* failure("RunCancelled", DurableAgent.await(agent, key))
        return assert.deepEqual([cost?.total, done], [who === "agent" ? "0.1" : "0.2", ["look"]])
      }
      server.isUp = true
      yield* TestClock.adjust("1 minute")
      yield* DurableAgent.await(agent, key)
      assert.deepEqual([done, server.connections], [["look", "ann"], 0])
    }).pipe(inMemory(agent, model), Effect.provide(logs.layer))
  })
})
