import { KeyValueStore } from "@effect/platform"
import { assert, describe, expectTypeOf, it } from "@effect/vitest"
import { Context, Effect, Fiber, Layer, Schema } from "effect"
import { z } from "zod"
import {
  Agent,
  AgentCheckpoint,
  Budget,
  FallbackModel,
  FunctionModel,
  Ledger,
  Message,
  ModelAdapter,
  ModelError,
  Provider,
  Session,
  Simulator,
  TestModel,
  Tool,
  Toolset
} from "../../../src/index.js"
import { call, eventsOf, failure, lastSent, lookUp, makeLookup, reply, requestCount, scripted } from "./kit.js"

const [yes, no] = [{ approved: true }, { approved: false }]
const ask = (prompt: string, id = prompt, name = "helper") => call(name, { prompt }, id)
const parentOf = <R>(tool: Tool.Tool<R>) => Agent.make({ name: "lead", tools: [tool] })

it.effect("a child on another model is part of its parent's bill, events and ledger", () =>
  Effect.gen(function* () {
    const seen: Array<unknown> = []
    const whose = Tool.make({ name: "whose", run: (_, { metadata }) => Effect.succeed(seen.push(metadata)) })
    const replies = [{ toolCalls: [{ name: "whose", arguments: {} }] }, { json: { days: 2 } }]
    const model = Layer.provide(Provider.layer("openai/gpt-5.6-terra"), Simulator.layer({ replies }))
    const child = Agent.make({ tools: [whose], output: z.object({ days: z.number() }) })
    const metadata = { customer: "ada", apiKey: "hunter2hunter2" }
    const events = yield* eventsOf(
      Agent.stream(parentOf(Agent.asTool(child, { name: "helper", model })), "?", { metadata })
    )

    assert.deepInclude((yield* lastSent)[0], { content: { days: 2 } })
    assert.deepEqual(seen, [metadata])
    const inner = events.flatMap((event) =>
      event.type === "childEvent" && event.event.type !== "modelStream" ? `${event.call.id} ${event.event.type}` : []
    )
    assert.includeMembers(inner, ["When? toolCall", "When? toolResult", "When? partialOutput"])
    const entries = yield* Ledger.entries
    assert.deepEqual(
      entries.map(({ agentName }) => agentName),
      ["lead", "helper", "helper", "lead"]
    )
    assert.deepEqual(
      entries.map((entry) => entry.metadata?.customer),
      Array(4).fill("ada")
    )
    assert.notInclude(JSON.stringify(entries), "hunter2")
    const { result } = events.find((event) => event.type === "result")!
    assert.deepEqual([result.cost, result.steps], [(yield* Ledger.summary).total.cost, 2])
  }).pipe(scripted(reply(ask("When?")), reply("Done.")), Effect.provide(Ledger.layerMemory()))
)

it.effect("a child's prompt is made from its parameters", () =>
  Effect.gen(function* () {
    const parameters = Schema.Struct({ city: Schema.String })
    const tools = [
      Agent.asTool(Agent.make(), { name: "a", parameters }),
      Agent.asTool(Agent.make(), { name: "b", parameters, prompt: ({ city }) => `About ${city}` })
    ]
    yield* Agent.run(Agent.make({ tools, toolConcurrency: 1 }), "?")
    const prompts = (yield* TestModel.requests).map(({ messages }) => Message.latestUserText(messages))
    assert.deepEqual(prompts.slice(1, 3), ['{"city":"Oslo"}', "About Oslo"])
  }).pipe(scripted(reply(call("a", { city: "Oslo" }), call("b", { city: "Oslo" })), "1", "2", "Done."))
)

it("what a child and its model require is in the tool's type", () => {
  class Orders extends Context.Tag("Orders")<Orders, 1>() {}
  class Keys extends Context.Tag("Keys")<Keys, 2>() {}
  const child = Agent.make({ tools: [Tool.make({ name: "find", run: () => Orders })] })
  const model = FunctionModel.layer(() => Effect.map(Keys, String))
  expectTypeOf(Agent.asTool(child, { name: "a" })).toEqualTypeOf<Tool.Tool<Orders>>()
  expectTypeOf(Agent.asTool(child, { name: "a", model })).toEqualTypeOf<Tool.Tool<Orders | Keys>>()
})

describe("limits", () => {
  const endless = FunctionModel.layer(() => reply(lookUp("a")))
  const child = () => Agent.make({ tools: [makeLookup().lookup] })

  it.effect("the parent's stop a child on any model, and then the parent", () =>
    Effect.gen(function* () {
      const parent = parentOf(Agent.asTool(child(), { name: "helper", model: endless }))
      const error = yield* failure("RunLimitExceeded", Agent.run(parent, "?", { limits: { maxCost: 0.4 } }))
      assert.deepEqual([error.limit, error.cost?.total, yield* requestCount], ["maxCost", "0.4", 1])
    }).pipe(scripted(reply(ask("Go")), reply("Done.")))
  )

  it.effect("a budget on the child's model lasts for the run, and the parent hears what the child had done", () =>
    Effect.gen(function* () {
      const model = Layer.provide(Budget.layer({ usd: 0.2 }), endless)
      const result = yield* Agent.run(parentOf(Agent.asTool(child(), { name: "helper", model })), "?")
      assert.match(JSON.stringify(result.messages[2]), /BudgetExceeded.*"toolsCalled":\["lookup"\]/)
      assert.equal(result.cost?.total, "0.5")
    }).pipe(scripted(reply(ask("One")), reply(ask("Two")), reply("Done.")))
  )

  it.effect.each([undefined, "ada"])("a budget around the parent's model holds a child on another: %s", (account) =>
    Effect.gen(function* () {
      const manager = parentOf(Agent.asTool(child(), { name: "helper", model: endless }))
      const parent = parentOf(
        Agent.asTool(manager, { name: "helper", model: FunctionModel.layer(() => reply(ask("Go"))) })
      )
      const error = yield* failure("BudgetExceeded", Agent.run(parent, "?"))
      assert.equal(error.cost?.total, "0.4")
    }).pipe(Effect.provide(Budget.layer({ usd: 0.4, account })), scripted(reply(ask("Go"))))
  )

  it.effect("a budget that both models have counts a child once", () =>
    Effect.gen(function* () {
      const parent = parentOf(Agent.asTool(Agent.make(), { name: "helper", model: yield* ModelAdapter.ModelAdapter }))
      assert.equal((yield* Agent.run(parent, "?")).output, "Done.")
    }).pipe(Effect.provide(Budget.layer({ usd: 0.3 })), scripted(reply(ask("Go")), reply("Gone."), reply("Done.")))
  )

  it.effect("a budget on one model of a fallback does not hold a child", () => {
    const lead = FunctionModel.layer(({ messages }) => (messages.length === 1 ? reply(ask("Go")) : reply("Done.")))
    const helper = Agent.asTool(Agent.make(), { name: "helper", model: FunctionModel.layer(() => reply("Gone.")) })
    return Agent.run(parentOf(helper), "?").pipe(
      Effect.map(({ cost }) => assert.equal(cost?.total, "0.3")),
      Effect.provide(FallbackModel.layer([Layer.provide(Budget.layer({ usd: 0.2 }), lead)]))
    )
  })

  it.effect("the parent hears of calls that were compacted away, and not of those that never ran", () =>
    Effect.gen(function* () {
      const replies = [reply(lookUp("a")), reply(call("never"))]
      const model = FunctionModel.layer(() => replies.shift()!)
      const forgetful = Agent.make({
        tools: [makeLookup().lookup, Tool.make({ name: "never", run: () => Effect.void })],
        settings: { maxTokens: 184_990 },
        compact: (messages) => Effect.succeed(messages.slice(0, 1)),
        limits: { maxOutputTokens: 7 }
      })
      yield* Agent.run(parentOf(Agent.asTool(forgetful, { name: "helper", model })), "?")
      assert.match(JSON.stringify(yield* lastSent), /"toolsCalled":\["lookup"\]/)
    }).pipe(scripted(reply(ask("Go")), "Done."))
  )

  it.effect("a tool's own request is charged to the customer of its run", () =>
    Effect.gen(function* () {
      const think = Tool.make({ name: "think", run: () => ModelAdapter.request("Think") })
      yield* Agent.run(Agent.make({ tools: [think] }), "?", { metadata: { customer: "ada" } })
      assert.deepEqual(
        (yield* Ledger.entries).map(({ accounts }) => accounts),
        Array(3).fill(["budget:ada"])
      )
    }).pipe(
      Effect.provide(Budget.layer({ usd: 1, account: ({ metadata }) => metadata?.customer as string })),
      scripted(reply(call("think")), reply("Hm."), reply("Done.")),
      Effect.provide(Ledger.layerMemory())
    )
  )
})

it.effect.each([
  Agent.asTool(Agent.make({ outputRetries: -1 }), { name: "helper" }),
  Agent.asTool(Agent.make(), { name: "helper", model: Layer.fail(new ModelError.SetupError({ message: "No key." })) })
])("a child that cannot be set up fails its parent", (tool) =>
  failure("SetupError", Agent.run(parentOf(tool), "?")).pipe(scripted(reply(ask("Go")), "Done."))
)

describe("approval", () => {
  /** Each child pays for its prompt under the id `pay`, and then says how that went. */
  const setUp = (after: Effect.Effect<void> = Effect.void) => {
    const paid: Array<{ what: string; key: string }> = []
    const pay = Tool.make({
      name: "pay",
      parameters: Schema.Struct({ what: Schema.String }),
      needsApproval: true,
      run: ({ what }, { idempotencyKey }) => Effect.sync(() => (paid.push({ what, key: idempotencyKey }), "Paid."))
    })
    const model = FunctionModel.layer(({ messages }) =>
      messages.length === 1
        ? reply(call("pay", { what: Message.latestUserText(messages)! }, "pay"))
        : Effect.as(after, reply(JSON.stringify(messages.at(-1)!.parts)))
    )
    const child = Agent.make({ tools: [pay] })
    return { paid, child, model, helper: Agent.asTool(child, { name: "helper", model }) }
  }

  it.effect("rises from children that run side by side, and each decision goes to its own call", () =>
    Effect.gen(function* () {
      const { paid, helper } = setUp()
      const parent = parentOf(helper)
      const first = yield* failure("RunSuspended", Agent.run(parent, "?"))
      const jam = first.pending[1]!.id
      assert.match(jam, /^pay@/)
      assert.deepEqual(first.pending, [
        { id: "pay", name: "pay", arguments: { what: "tea" }, via: ["helper"] },
        { id: jam, name: "pay", arguments: { what: "jam" }, via: ["helper"] }
      ])
      const resume = ({ checkpoint }: typeof first, decisions: Record<string, Agent.Decision>) =>
        Agent.resume(parent, JSON.parse(JSON.stringify(checkpoint)), { decisions })
      // Approving the call that runs a child approves nothing inside it.
      const second = yield* failure("RunSuspended", resume(first, { pay: yes, jam: yes }))
      assert.deepEqual([second.pending, paid.length], [first.pending.slice(1), 1])

      const third = yield* failure("RunSuspended", resume(second, { pay: yes, [jam]: { ...no, reason: "No jam." } }))
      assert.match(JSON.stringify(yield* lastSent), /Paid\..*No jam\./)
      const milk = third.pending[0]!.id
      assert.notInclude(["pay", jam], milk)
      yield* failure("RunSuspended", resume(third, { pay: yes }))
      const result = yield* resume(third, { [milk]: yes })
      assert.deepEqual([paid.map(({ what }) => what), result.cost?.total], [["tea", "milk"], "0.9"])
    }).pipe(scripted(reply(ask("tea"), ask("jam")), reply(ask("milk")), reply("Done.")))
  )

  it.effect("rises through two levels and a stored session, after the child's own start was approved", () =>
    Effect.gen(function* () {
      const { paid, helper } = setUp()
      const open = Session.stored(
        parentOf(Agent.asTool(parentOf(helper), { name: "manager", needsApproval: true })),
        "s"
      )
      yield* failure("RunSuspended", (yield* open).run("?"))
      const decide = (id: string) =>
        Effect.flatMap(open, (session) =>
          Effect.flatMap(session.suspended, ([checkpoint]) => session.run(checkpoint!, { decisions: { [id]: yes } }))
        )
      const { pending } = yield* failure("RunSuspended", decide("pay"))
      assert.deepEqual(
        [pending.map(({ id, via }) => [id === "pay", via]), paid],
        [[[false, ["manager", "helper"]]], []]
      )
      assert.equal((yield* decide(pending[0]!.id)).output, "Done.")
      assert.deepEqual([paid.length, (yield* (yield* open).totals).cost?.total], [1, "0.6"])
    }).pipe(
      scripted(reply(ask("Manage", "pay", "manager")), reply(ask("tea")), reply("Managed."), reply("Done.")),
      Effect.provide(KeyValueStore.layerMemory)
    )
  )

  it.effect("gives no id twice in a session", () =>
    Effect.gen(function* () {
      const session = yield* Session.make(parentOf(setUp().helper))
      const suspensions = yield* Effect.forEach(["a", "b", "c"], (text) => failure("RunSuspended", session.run(text)))
      assert.equal(new Set(suspensions.map(({ pending }) => pending[0]!.id)).size, 3)
    }).pipe(Effect.provide(FunctionModel.layer(() => reply(ask("tea")))))
  )

  it.effect.each(["model", "toolset"])("can be given again if the child's %s was down", (part) =>
    Effect.gen(function* () {
      let isDown = false
      const check = Effect.suspend(() => (isDown ? new ModelError.SetupError({ message: "Down." }) : Effect.void))
      const { paid, child, model } = setUp()
      const toolset: Toolset.Toolset = { open: Effect.zipRight(check, Toolset.make([]).open) }
      const helper =
        part === "model"
          ? Agent.asTool(child, { name: "helper", model: Layer.tap(model, () => check) })
          : Agent.asTool(Agent.make({ ...child, toolsets: [toolset] }), { name: "helper", model })
      const session = yield* Session.make(parentOf(helper))
      const { checkpoint } = yield* failure("RunSuspended", session.run("?"))
      const [before, approve] = [yield* session.history, session.run(checkpoint, { decisions: { pay: yes } })]
      isDown = true
      yield* failure("SetupError", approve)
      assert.deepEqual(yield* session.history, before)
      isDown = false
      assert.deepEqual([(yield* approve).output, paid.length], ["Done.", 1])
    }).pipe(scripted(reply(ask("tea")), "Done."))
  )

  it.effect("a call that has run does not run again when the process dies later in the child", () =>
    Effect.gen(function* () {
      const [asked, answers] = [yield* Effect.makeLatch(), yield* Effect.makeLatch()]
      const { paid, helper } = setUp(Effect.zipRight(asked.open, answers.await))
      const [parent, onCheckpoint, stored] = [
        parentOf(helper),
        AgentCheckpoint.save,
        Effect.flatten(AgentCheckpoint.load("j"))
      ]
      yield* failure("RunSuspended", Agent.run(parent, "?", { runId: "j", onCheckpoint }))
      const waiting = yield* stored
      const approve = Agent.resume(parent, waiting, { onCheckpoint, decisions: { pay: yes } })
      const dying = yield* Effect.fork(approve)
      yield* asked.await
      yield* failure("ExtensionError", approve)
      yield* Effect.zipRight(Fiber.interrupt(dying), answers.open)
      assert.equal((yield* Agent.resume(parent, yield* stored, { onCheckpoint })).output, "Done.")
      assert.lengthOf(paid, 1)
    }).pipe(scripted(reply(ask("tea")), "Done."), Effect.provide(KeyValueStore.layerMemory))
  )

  it.effect("a child that is run again gives its calls the same idempotency keys", () =>
    Effect.gen(function* () {
      const { paid, helper } = setUp()
      for (const runId of ["a", "a", "b"]) {
        const { checkpoint } = yield* failure("RunSuspended", Agent.run(parentOf(helper), "?", { runId }))
        yield* Agent.resume(parentOf(helper), checkpoint, { decisions: { pay: yes } })
      }
      assert.deepEqual(
        paid.map(({ key }) => key === paid[0]!.key),
        [true, true, false]
      )
    }).pipe(
      Effect.provide(FunctionModel.layer(({ messages }) => (messages.length === 1 ? reply(ask("tea")) : "Done.")))
    )
  )

  it.effect("a suspension inside a tool that cannot resume it fails the run", () =>
    Effect.gen(function* () {
      const { child, model } = setUp()
      const helper = Tool.make({ name: "helper", run: () => Effect.provide(Agent.run(child, "tea"), model) })
      assert.match((yield* failure("SetupError", Agent.run(parentOf(helper), "?"))).message, /Agent\.asTool/)
    }).pipe(scripted(reply(call("helper")), "Done."))
  )
})
