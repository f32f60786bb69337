import { PgClient } from "@effect/sql-pg"
import { type Duration, Effect, Layer, Logger, LogLevel, ManagedRuntime, Option, Redacted } from "effect"
import { inspect } from "node:util"
import { beforeAll, describe, expect, it, onTestFinished, vi } from "vitest"
import {
  Agent,
  DurableAgent,
  FunctionModel,
  Message,
  ModelAdapter,
  ModelError,
  TestModel,
  Tool
} from "../../../src/index.js"
import { call, reply } from "../../programs/agent/kit.js"
import { idsOf, makeDesk, NO, payer, YES } from "../../programs/durable/desk.js"
import { caughtLogs, caughtSpans } from "../../support/observed.js"
import { PASSWORD, startPostgres } from "../support/postgres.js"
import { freePort } from "../support/processes.js"
import { KEY, modelAt, shopAgent } from "./durable/agent.js"
import { openProxy } from "./durable/proxy.js"
import { DUE, openShop } from "./durable/shop.js"
import { spawnRunner } from "./durable/spawn.js"

const PROMPT = "Ship the order of Ada Quillfeather."
const key = "order-quillfeather"
const SECRETS = new RegExp(["quillfeather", PASSWORD, KEY].join("|"), "i")
const ONCE_EACH = { "model 1": 1, "ship a": 1, "ship b": 1, "model 2": 1, "ship c": 1, "model 3": 1, validate: 1 }

let postgres: Awaited<ReturnType<typeof startPostgres>>

beforeAll(async () => {
  postgres = await startPostgres()
  return postgres.remove
})

const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 90_000, interval: 100 })

/** Builds `layer` for one test, and gives a way to run effects on it. */
const using = <R, E>(layer: Layer.Layer<R, E>) => {
  const runtime = ManagedRuntime.make(layer)
  onTestFinished(() => runtime.dispose())
  return runtime.runPromise
}

/** An empty database and a shop, with this process as a client. */
const openScene = async () => {
  const [url, shop] = await Promise.all([postgres.newDatabase(), openShop()])
  onTestFinished(shop.close)
  const startRunner = (options: Partial<DurableAgent.RunnerOptions<never>> = {}) => {
    const { child, ended } = spawnRunner(url, shop.origin, options)
    let log = ""
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text: string) => (log += text))
    onTestFinished(async () => {
      child.kill("SIGKILL")
      await ended
      expect(log).not.toMatch(SECRETS)
    })
    return { child, ended, logs: (text: string) => eventually(() => expect(log).toContain(text)) }
  }
  const stepsRecorded = (count: number) =>
    eventually(async () =>
      expect(await postgres.query(url, "SELECT count(*) FROM heddle_cluster_replies")).toBe(String(count))
    )
  const client = using(DurableAgent.layerClient({ url }))
  return { url, shop, agent: shopAgent(shop.origin), client, startRunner, stepsRecorded }
}

/** What the same agent gives in one process, with nothing going wrong. */
const undisturbed = async (runId: string) => {
  const { origin, close } = await openShop()
  onTestFinished(close)
  return Effect.runPromise(Effect.provide(Agent.run(shopAgent(origin), PROMPT, { runId }), modelAt(origin)))
}

describe("a run whose runner", () => {
  it("gets kill -9 in a tool call finishes on a second, with the same result and no request sent twice", async () => {
    const { shop, agent, client, startRunner, stepsRecorded } = await openScene()
    const shipping = shop.hold("ship b")
    const first = startRunner()
    const runId = await client(DurableAgent.start(agent, PROMPT, { key }))
    await shipping
    await stepsRecorded(2)
    first.child.kill("SIGKILL")
    startRunner()

    const result = await client(DurableAgent.await(agent, key))
    expect(result.output).toEqual({ receipts: ["did ship a", "did ship b", "did ship c"], due: DUE })
    expect(result.cost?.total).toBe("0.00099")
    expect(result).toEqual(await undisturbed(runId))
    expect(shop.counts()).toEqual({ ...ONCE_EACH, "ship b": 2 })
    const keys = shop.received.flatMap(({ step, idempotencyKey }) => (idempotencyKey ? step + idempotencyKey : []))
    expect([keys.length, new Set(keys).size]).toEqual([4, 3])
  })

  it("freezes in a model request moves on, repeats that request alone, and is not spoilt when the runner thaws", async () => {
    const { shop, agent, client, startRunner } = await openScene()
    const asking = shop.hold("model 2")
    const first = startRunner({ takeoverAfter: "6 seconds", gracePeriod: "2 seconds" })
    const runId = await client(DurableAgent.start(agent, PROMPT, { key }))
    const answerLate = await asking
    first.child.kill("SIGSTOP")
    const validating = shop.hold("validate")
    startRunner({ takeoverAfter: "6 seconds" })
    const finish = await validating
    answerLate()
    first.child.kill("SIGCONT")
    first.child.kill("SIGTERM")
    await first.ended
    finish()

    expect(await client(DurableAgent.await(agent, key))).toEqual(await undisturbed(runId))
    expect(shop.counts()).toEqual({ ...ONCE_EACH, "model 2": 2 })
  })

  // With these settings only a handover can end the test in time.
  const patient = { takeoverAfter: "1 hour", gracePeriod: "1 hour" } as const

  it("gets SIGTERM keeps the reply that it was waiting for, and goes on elsewhere", async () => {
    const { url, shop, agent, client, startRunner } = await openScene()
    const asking = shop.hold("model 2")
    const first = startRunner(patient)
    const runId = await client(DurableAgent.start(agent, PROMPT, { key }))
    const answer = await asking
    first.child.kill("SIGTERM")
    await eventually(async () => expect(await postgres.query(url, "TABLE heddle_cluster_runners")).toBe(""))
    answer()
    await first.ended
    expect(await client(DurableAgent.poll(agent, key))).toEqual(Option.none())

    startRunner(patient)
    expect(await client(DurableAgent.await(agent, key))).toEqual(await undisturbed(runId))
    expect(shop.counts()).toEqual(ONCE_EACH)
  })

  it("gets SIGTERM in a tool that outlasts the grace period does not fail", async () => {
    const { shop, agent, client, startRunner } = await openScene()
    const shipping = shop.hold("ship c")
    const first = startRunner({ ...patient, gracePeriod: "100 millis" })
    const runId = await client(DurableAgent.start(agent, PROMPT, { key }))
    await shipping
    first.child.kill("SIGTERM")
    await first.ended

    startRunner(patient)
    expect(await client(DurableAgent.await(agent, key))).toEqual(await undisturbed(runId))
    expect(shop.counts()).toEqual({ ...ONCE_EACH, "ship c": 2 })
  })

  it("loses PostgreSQL as a reply comes keeps that reply, and finishes when it is back", async () => {
    const { url, shop, agent, client, startRunner } = await openScene()
    const asking = shop.hold("model 2")
    const runner = startRunner()
    const runId = await client(DurableAgent.start(agent, PROMPT, { key }))
    const result = client(DurableAgent.await(agent, key))
    const answer = await asking
    // At its next heartbeat the runner would give up the request, so the outage starts just after one.
    const heartbeat = () => postgres.query(url, "SELECT last_heartbeat FROM heddle_cluster_runners")
    const last = await heartbeat()
    await eventually(async () => expect(await heartbeat()).not.toBe(last))
    await postgres.stop()
    try {
      answer()
      const refused = await client(Effect.flip(DurableAgent.start(agent, PROMPT, { key: "later" })))
      expect(refused).toMatchObject({ _tag: "DurableError", reason: "unavailable" })
      expect(inspect(refused, { depth: null })).not.toMatch(SECRETS)
      await runner.logs("Shard lock storage is unhealthy")
    } finally {
      await postgres.start()
    }

    expect(await result).toEqual(await undisturbed(runId))
    expect(shop.counts()).toEqual(ONCE_EACH)
  })
})

describe("a run that waits for approval", () => {
  const openDesk = async () => {
    const url = await postgres.newDatabase()
    const { agent, done } = makeDesk()
    const runner = () => DurableAgent.layerRunner({ url, agents: [agent] }).pipe(Layer.provide(payer()))
    const newClient = () => using(DurableAgent.layerClient({ url }))
    const isAsleep = async () =>
      expect(await postgres.query(url, "SELECT tag FROM heddle_cluster_messages WHERE NOT processed")).toBe("")
    return { url, agent, done, runner, newClient, isAsleep }
  }

  it("outlasts its runners in the release's tables, and goes on with decisions made while there was none", async () => {
    const { url, agent, done, runner, newClient, isAsleep } = await openDesk()
    await newClient()(DurableAgent.start(agent, "ann bob cy", { key }))
    await postgres.query(url, "DROP TABLE heddle_approvals")
    const [first, ann, bob] = [ManagedRuntime.make(runner()), newClient(), newClient()]
    onTestFinished(() => first.dispose())
    const [calls] = await Promise.all(
      [ann, bob, first.runPromise].map((on) => on(DurableAgent.awaitPending(agent, key)))
    )
    expect(idsOf(calls!)).toEqual(["ann", "bob", "cy"])
    await eventually(isAsleep)
    await first.dispose()

    await Promise.all([
      ann(DurableAgent.decide(agent, key, { ann: YES })),
      bob(DurableAgent.decide(agent, key, { bob: NO }))
    ])
    const together = "SELECT tag FROM heddle_cluster_messages m JOIN heddle_approvals a ON m.xmin = a.xmin"
    expect(await postgres.query(url, together)).toBe("deferred")
    expect(await bob(Effect.flip(DurableAgent.decide(agent, key, { ann: NO })))).toMatchObject({
      reason: "alreadyDecided"
    })
    expect([idsOf(await ann(DurableAgent.pending(agent, key))), done]).toEqual([["cy"], ["look"]])

    const second = using(runner())
    await second(Effect.void)
    await eventually(() => expect(done).toEqual(["look", "ann"]))
    await second(DurableAgent.decide(agent, key, { cy: YES }))
    expect(await ann(DurableAgent.awaitPending(agent, key))).toEqual([])
    const { output, cost } = await ann(DurableAgent.await(agent, key))
    expect([output, cost?.total, done]).toEqual([expect.stringContaining("Too much."), "0.2", ["look", "ann", "cy"]])
    await ann(DurableAgent.remove(agent, key))
    expect(await postgres.query(url, "TABLE heddle_approvals")).toBe("")
  })

  it("keeps no decision that could not wake it, and ends with its cost when a client cancels it", async () => {
    const { url, agent, done, runner, newClient, isAsleep } = await openDesk()
    const start = DurableAgent.start(agent, "ann", { key })
    await using(runner())(Effect.zipRight(start, DurableAgent.awaitPending(agent, key)))
    await eventually(isAsleep)
    const client = newClient()
    await postgres.query(url, "ALTER TABLE heddle_cluster_messages ADD CONSTRAINT deaf CHECK (tag <> 'deferred')")
    expect(await client(Effect.flip(DurableAgent.decide(agent, key, { ann: YES })))).toMatchObject({
      reason: "unavailable"
    })
    await postgres.query(url, "ALTER TABLE heddle_cluster_messages DROP CONSTRAINT deaf")
    expect(idsOf(await client(DurableAgent.pending(agent, key)))).toEqual(["ann"])

    await newClient()(DurableAgent.cancel(agent, key))
    const error = await client(Effect.flip(DurableAgent.await(agent, key)))
    expect([error, done]).toMatchObject([{ _tag: "RunCancelled", cost: { total: "0.1" } }, ["look"]])
  })

  it("is woken though the query that resumes it fails at first", async () => {
    const { url, agent, done, runner, isAsleep } = await openDesk()
    const logs = caughtLogs()
    const on = using(Layer.provide(runner(), logs.layer))
    await on(Effect.zipRight(DurableAgent.start(agent, "ann", { key }), DurableAgent.awaitPending(agent, key)))
    await eventually(isAsleep)
    // The first message is the one that executes the run.
    await postgres.query(url, "ALTER TABLE heddle_cluster_messages ADD CONSTRAINT stuck CHECK (rowid > 1 OR processed)")
    await on(DurableAgent.decide(agent, key, { ann: YES }))
    await eventually(() => expect(logs.messages.join()).toContain('"stuck"'))
    await postgres.query(url, "ALTER TABLE heddle_cluster_messages DROP CONSTRAINT stuck")
    await on(DurableAgent.await(agent, key))
    expect(done).toEqual(["look", "ann"])
  })
})

describe("on PostgreSQL", () => {
  const echo = Agent.make({ name: "echo" })
  const Echo = FunctionModel.layer(({ messages }) =>
    reply(...messages[0]!.parts.filter((part) => part.type === "text"))
  )

  it("runners that start together, or join in mid-run, share the runs and do no step twice", async () => {
    const { url, shop, agent, client } = await openScene()
    const startRunner = () =>
      using(DurableAgent.layerRunner({ url, agents: [agent] }).pipe(Layer.provide(modelAt(shop.origin))))(Effect.void)
    await Promise.all([startRunner(), startRunner()])
    const keys = Array.from({ length: 40 }, (_, at) => `order-${at}`)
    const results = Promise.all(
      keys.map((key, at) => client(Effect.delay(DurableAgent.run(agent, PROMPT, { key }), 90 * at)))
    )
    await shop.hold("model 2").then((answer) => startRunner().then(answer))

    expect((await results).map(({ cost }) => cost?.total)).toEqual(keys.map(() => "0.00099"))
    expect(shop.counts()).toEqual(Object.fromEntries(Object.keys(ONCE_EACH).map((step) => [step, keys.length])))
  })

  /** Twenty runs wait for the model on one runner. The requests end when `answers` opens. */
  const openWait = async (gracePeriod?: Duration.DurationInput) => {
    const url = await postgres.newDatabase()
    const answers = Effect.unsafeMakeLatch()
    const requests = { sent: 0, interrupted: 0 }
    const model = FunctionModel.layer(() =>
      Effect.sync(() => requests.sent++).pipe(
        Effect.zipRight(answers.await),
        Effect.as(reply("Done.")),
        Effect.onInterrupt(() => Effect.sync(() => requests.interrupted++))
      )
    )
    const runner = () => DurableAgent.layerRunner({ url, agents: [echo], gracePeriod }).pipe(Layer.provide(model))
    const first = ManagedRuntime.make(runner())
    onTestFinished(() => first.dispose())
    const keys = Array.from({ length: 20 }, (_, at) => `order-${at}`)
    await first.runPromise(Effect.forEach(keys, (key) => DurableAgent.start(echo, "Hi", { key })))
    await eventually(() => expect(requests.sent).toBe(20))
    const handovers = "SELECT id FROM heddle_cluster_messages WHERE tag = 'deferred'"
    const areMoving = () => eventually(async () => expect(await postgres.query(url, handovers)).not.toBe(""))
    const finishing = Effect.zipRight(
      answers.open,
      Effect.forEach(keys, (key) => DurableAgent.await(echo, key))
    )
    return { url, keys, requests, runner, first, areMoving, finishing }
  }

  /** As `openWait`, once a second runner has joined. */
  const openMove = async (gracePeriod: Duration.DurationInput) => {
    const scene = await openWait(gracePeriod)
    const second = using(scene.runner())
    await second(Effect.void)
    await scene.areMoving()
    return { ...scene, second, finish: () => second(scene.finishing) }
  }

  it("a runner that joins answers for the runs that are moving to it, and takes none before its request has ended", async () => {
    const { keys, requests, second, finish } = await openMove(0)
    const outcomes = await second(Effect.forEach(keys, (key) => DurableAgent.poll(echo, key)))
    expect(outcomes).toEqual(keys.map(() => Option.none()))
    await finish()
    expect(requests).toEqual({ sent: 20, interrupted: 0 })
  })

  it("a runner that loses its locks takes its own runs back, and sends no request twice", async () => {
    const { url, requests, first, areMoving, finishing } = await openWait()
    await postgres.query(url, "DELETE FROM heddle_cluster_locks")
    await areMoving()
    await first.runPromise(finishing)
    expect(requests).toEqual({ sent: 20, interrupted: 0 })
  })

  it("a runner that stops while its runs are moving gives their requests the grace period, and no more", async () => {
    const patient = await openMove("1 hour")
    const stopped = patient.first.dispose()
    const runners = "SELECT count(*) FROM heddle_cluster_runners"
    await eventually(async () => expect(await postgres.query(patient.url, runners)).toBe("1"))
    await Promise.all([patient.finish(), stopped])
    expect(patient.requests).toEqual({ sent: 20, interrupted: 0 })

    const hasty = await openMove(0)
    await hasty.first.dispose()
    await eventually(() => expect(hasty.requests).toEqual({ sent: 40, interrupted: 20 }))
    await hasty.finish()
  })

  it("calls that are given up do not make others fail", async () => {
    const { client } = await openScene()
    await client(DurableAgent.start(echo, "Hi", { key }))
    const giveUp = Effect.raceAll(
      [1, 2, 3, 4].map((ms) => Effect.forever(Effect.timeoutOption(Effect.forever(DurableAgent.poll(echo, key)), ms)))
    )
    const keys = Array.from({ length: 1000 }, (_, at) => `order-${at}`)
    const starting = Effect.forEach(keys, (key) => DurableAgent.start(echo, "Hi", { key }), { concurrency: 4 })
    expect(new Set(await client(Effect.raceFirst(starting, giveUp))).size).toBe(1000)
  })

  it("a start that is given up is finished all the same, though its message's first id is taken", async () => {
    const { url, client } = await openScene()
    await using(DurableAgent.layerRunner({ url, agents: [echo] }).pipe(Layer.provide(Echo)))(Effect.void)
    await postgres.query(
      url,
      `CREATE SEQUENCE tries;
      CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.5); RETURN NEW; END';
      CREATE FUNCTION taken() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN IF nextval('tries') = 1 THEN RAISE unique_violation; END IF; RETURN NEW; END $$;
      CREATE TRIGGER slow BEFORE INSERT ON heddle_runs FOR EACH ROW EXECUTE FUNCTION slow();
      CREATE TRIGGER taken BEFORE INSERT ON heddle_cluster_messages FOR EACH ROW EXECUTE FUNCTION taken()`
    )
    await client(Effect.timeoutOption(DurableAgent.start(echo, "Hi", { key }), 250))
    const ended = "SELECT count(*) FROM heddle_runs WHERE outcome IS NOT NULL"
    await eventually(async () => expect(await postgres.query(url, ended)).toBe("1"))
  })

  it("a run is no part of the caller's transaction, whichever database that is on", async () => {
    const [url, other] = [await postgres.newDatabase(), await postgres.newDatabase()]
    const inTransactionOn = <A, E>(url: string, effect: Effect.Effect<A, E>) =>
      Effect.flatMap(PgClient.PgClient, (sql) => sql.withTransaction(effect)).pipe(
        Effect.provide(PgClient.layer({ url: Redacted.make(url) })),
        Effect.runPromise
      )
    const runner = DurableAgent.layerRunner({ url, agents: [echo] }).pipe(Layer.provide(Echo))
    const ask = (key: string) => Effect.provide(DurableAgent.run(echo, key, { key }), runner)
    expect((await inTransactionOn(other, ask("other"))).output).toBe("other")
    expect((await inTransactionOn(url, ask("same"))).output).toBe("same")
    expect(await postgres.query(other, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")).toBe("")
  })

  it("a key starts one run, whoever asks, until the run is removed with all that it stored", async () => {
    const { url, client } = await openScene()
    const runner = using(DurableAgent.layerRunner({ url, agents: [echo] }).pipe(Layer.provideMerge(Echo)))
    const text = "NUL \0, half a pair \ud83d, 'quotes' and 🧵"
    const ask = DurableAgent.run(echo, text, { key: text })
    const results = await Promise.all([client(ask), client(ask), runner(ask)])
    expect([...results, await client(ask)].map(({ output }) => output)).toEqual([text, text, text, text])
    expect(await runner(TestModel.requests)).toHaveLength(1)
    const reuse = DurableAgent.run(echo, "Another", { key: text })
    expect(await client(Effect.flip(reuse))).toMatchObject({ reason: "keyInUse" })

    await client(DurableAgent.remove(echo, text))
    const rows = "SELECT request FROM heddle_runs UNION ALL SELECT payload FROM heddle_cluster_replies"
    expect(await postgres.query(url, rows)).not.toContain("NUL")
    expect(await client(Effect.flip(DurableAgent.await(echo, text)))).toMatchObject({ reason: "unknownKey" })
    const another = await client(reuse)
    expect(another.output).toBe("Another")
    expect(new Set([...results, another].map(({ runId }) => runId)).size).toBe(2)
  })

  it("a run waits for a runner that has its agent, and one that is cancelled meanwhile sends nothing", async () => {
    const { url, shop, agent, client } = await openScene()
    await client(DurableAgent.start(agent, PROMPT, { key }))
    const echoing = using(DurableAgent.layerRunner({ url, agents: [echo] }).pipe(Layer.provide(Echo)))
    await echoing(DurableAgent.run(echo, "Hi", { key }))
    expect(await client(Effect.flip(DurableAgent.remove(agent, key)))).toMatchObject({ reason: "stillRunning" })

    await client(DurableAgent.cancel(agent, key))
    const runner = using(DurableAgent.layerRunner({ url, agents: [agent] }).pipe(Layer.provide(modelAt(shop.origin))))
    expect(await runner(Effect.flip(DurableAgent.await(agent, key)))).toMatchObject({ _tag: "RunCancelled" })
    expect(shop.counts()).toEqual({})

    const shipping = shop.hold("ship c")
    await client(DurableAgent.start(agent, PROMPT, { key: "stuck" }))
    await shipping
    await client(DurableAgent.cancel(agent, "stuck"))
    expect(await client(Effect.flip(DurableAgent.await(agent, "stuck")))).toMatchObject({
      _tag: "RunCancelled",
      cost: { total: "0.00051" }
    })
  })

  it("a run that no runner has begun can be cancelled and removed without one", async () => {
    const { url, client } = await openScene()
    const runId = await client(DurableAgent.start(echo, "Hi", { key }))
    await client(DurableAgent.cancel(echo, key))
    expect(await client(Effect.flip(DurableAgent.poll(echo, key)))).toMatchObject({ _tag: "RunCancelled", runId })
    await client(DurableAgent.remove(echo, key))
    expect(await postgres.query(url, "SELECT id FROM heddle_runs UNION SELECT tag FROM heddle_cluster_messages")).toBe(
      ""
    )
  })

  /** Its model calls the tools that the prompt names, all at once. Each `consult` pays for a request and then waits. */
  const openCrowd = async () => {
    const url = await postgres.newDatabase()
    const tools = { waiting: 0, interrupted: 0 }
    const consult = Tool.make({
      name: "consult",
      run: () =>
        ModelAdapter.request({ messages: [Message.user("Aside")] }).pipe(
          Effect.tap(() => tools.waiting++),
          Effect.zipRight(Effect.never),
          // So that they end one after another.
          Effect.onInterrupt(() =>
            Effect.delay(
              Effect.sync(() => tools.interrupted++),
              100 * tools.waiting--
            )
          )
        )
    })
    const fall = Tool.make({
      name: "fall",
      run: () =>
        Effect.zipRight(
          Effect.promise(() => eventually(() => expect(tools.waiting).toBe(1))),
          Effect.dieMessage("A bug.")
        )
    })
    const agent = Agent.make({ name: "crowd", tools: [consult, fall] })
    const model = FunctionModel.layer(({ messages, tools }) => {
      const [part] = messages[0]!.parts
      if (tools === undefined || part?.type !== "text") return reply("An aside.")
      return reply(...part.text.split(" ").map((name, at) => call(name, {}, `call_${at}`)))
    })
    const runner = using(DurableAgent.layerRunner({ url, agents: [agent], gracePeriod: 0 }).pipe(Layer.provide(model)))
    return { url, agent, tools, runner }
  }

  it("a cancelled run is charged for each of its parallel tools", async () => {
    const { agent, tools, runner } = await openCrowd()
    await runner(DurableAgent.start(agent, "consult consult consult consult", { key }))
    await eventually(() => expect(tools.waiting).toBe(4))
    await runner(DurableAgent.cancel(agent, key))
    const error = await runner(Effect.flip(DurableAgent.await(agent, key)))
    expect(error).toMatchObject({ _tag: "RunCancelled", cost: { total: "0.5" }, usage: { requests: 5 } })
  })

  it("a tool that dies interrupts its sibling, which is recorded before the run ends", async () => {
    const { url, agent, tools, runner } = await openCrowd()
    await expect(runner(DurableAgent.run(agent, "consult fall", { key }))).rejects.toThrow("A bug.")
    expect(tools.interrupted).toBe(1)
    const steps = "SELECT processed FROM heddle_cluster_messages WHERE tag = 'activity'"
    expect(await postgres.query(url, steps)).toBe("t\nt\nt")
  })

  it("a runner that stops in a replay does not wait for a step that it has not reached", async () => {
    const url = await postgres.newDatabase()
    let calls = 0
    const work = Tool.make({
      name: "work",
      run: () => Effect.suspend(() => (++calls === 1 ? Effect.never : Effect.void))
    })
    const agent = Agent.make({ name: "long", tools: [work] })
    const model = FunctionModel.layer(({ messages }) => (messages.length === 1 ? reply(call("work")) : reply("Done.")))
    const runnerWith = (gracePeriod: Duration.DurationInput) =>
      DurableAgent.layerRunner({ url, agents: [agent], gracePeriod }).pipe(Layer.provide([model, caughtLogs().layer]))
    const stopsWhen = (check: () => unknown) => Effect.promise(() => eventually(check))

    const start = DurableAgent.start(agent, "Go", { key })
    await Effect.runPromise(
      Effect.provide(
        Effect.zip(
          start,
          stopsWhen(() => expect(calls).toBe(1))
        ),
        runnerWith(0)
      )
    )
    // Every replay now stalls before its first step.
    await postgres.query(
      url,
      "ALTER TABLE heddle_runs RENAME begun TO hidden; UPDATE heddle_cluster_messages SET last_read = NULL"
    )
    const read = "SELECT count(*) FROM heddle_cluster_messages WHERE tag = 'activity' AND last_read IS NOT NULL"
    await Effect.runPromise(
      Effect.provide(
        stopsWhen(async () => expect(await postgres.query(url, read)).toBe("1")),
        runnerWith("1 hour")
      )
    )
    expect(calls).toBe(1)

    await postgres.query(url, "ALTER TABLE heddle_runs RENAME hidden TO begun")
    expect((await using(runnerWith(0))(DurableAgent.await(agent, key))).output).toBe("Done.")
  }, 60_000)

  it("a client and a lone runner go on after their connections fall silent", async () => {
    const proxy = await openProxy(await postgres.newDatabase())
    onTestFinished(proxy.close)
    const { url } = proxy
    const runner = using(
      DurableAgent.layerRunner({ url, agents: [echo] }).pipe(Layer.provide([Echo, caughtLogs().layer]))
    )
    const client = using(DurableAgent.layerClient({ url }))
    await Promise.all([runner(Effect.void), client(DurableAgent.run(echo, "Hi", { key }))])
    proxy.silence()

    expect(await client(Effect.flip(DurableAgent.poll(echo, key)))).toMatchObject({ reason: "unavailable" })
    const again = Effect.retry(DurableAgent.run(echo, "Again", { key: "again" }), { times: 2 })
    expect((await client(again)).output).toBe("Again")
  })

  it("a query that PostgreSQL refuses is logged, and its run goes on once that is fixed", async () => {
    const [url, logs] = [await postgres.newDatabase(), caughtLogs()]
    const runner = using(DurableAgent.layerRunner({ url, agents: [echo] }).pipe(Layer.provide([Echo, logs.layer])))
    await runner(Effect.void)
    await postgres.query(url, "ALTER TABLE heddle_runs ADD CONSTRAINT endless CHECK (outcome IS NULL)")
    const result = runner(DurableAgent.run(echo, PROMPT, { key }))
    await eventually(() => expect(logs.messages.join()).toMatch(/PostgreSQL refused a query: .*"endless"/))
    await postgres.query(url, "ALTER TABLE heddle_runs DROP CONSTRAINT endless")
    expect((await result).output).toBe(PROMPT)
    expect(logs.entries.join()).not.toMatch(SECRETS)
  })

  it("a lone runner stops without a warning", async () => {
    const [url, logs] = [await postgres.newDatabase(), caughtLogs()]
    const slow = Tool.make({ name: "slow", run: () => Effect.never })
    const agent = Agent.make({ name: "slow", tools: [slow] })
    const layer = DurableAgent.layerRunner({ url, agents: [agent], gracePeriod: "3 seconds" }).pipe(
      Layer.provide([TestModel.withResponses([reply(call("slow"))]), logs.layer])
    )
    const steps = "SELECT count(*) FROM heddle_cluster_messages WHERE tag = 'activity' AND last_read IS NOT NULL"
    const inTool = Effect.promise(() => eventually(async () => expect(await postgres.query(url, steps)).toBe("2")))
    await Effect.runPromise(Effect.provide(Effect.zip(DurableAgent.start(agent, "Go", { key }), inTool), layer))
    expect(logs.messages).toEqual([])
  })

  it("errors and defects end a run once, tools keep their own database, and no log or span holds a secret", async () => {
    const [url, other] = [await postgres.newDatabase(), await postgres.newDatabase()]
    const where = Effect.flatMap(PgClient.PgClient, (sql) => sql<{ name: string }>`SELECT current_database() AS name`)
    const fall = Tool.make({ name: "fall", run: () => Effect.flatMap(where, ([row]) => Effect.dieMessage(row!.name)) })
    const agent = Agent.make({ name: "frail", tools: [fall] })
    const refusal = new ModelError.ApiError({ kind: "authentication", message: "No." })
    const [logs, spans] = [caughtLogs(), caughtSpans()]
    const runner = using(
      DurableAgent.layerRunner({ url: Redacted.make(url), agents: [agent] }).pipe(
        Layer.provideMerge(TestModel.withResponses([refusal, reply(PROMPT, call("fall"))])),
        Layer.provide(PgClient.layer({ url: Redacted.make(other) })),
        Layer.provideMerge(Layer.mergeAll(logs.layer, spans.layer, Logger.minimumLogLevel(LogLevel.All)))
      )
    )
    expect(await runner(Effect.flip(DurableAgent.run(agent, PROMPT, { key })))).toBeInstanceOf(ModelError.ApiError)
    await expect(runner(DurableAgent.run(agent, PROMPT, { key: "falls" }))).rejects.toThrow(other.split("/").at(-1))
    expect(await runner(TestModel.requests)).toHaveLength(2)

    const parents = spans.spans.map(({ name, parent }) => [
      name,
      Option.getOrUndefined(parent as Option.Option<{ name?: string }>)?.name
    ])
    expect(parents).toEqual([
      ["invoke_agent frail", undefined],
      ["invoke_agent frail", undefined],
      ["execute_tool fall", "invoke_agent frail"],
      ["sql.execute", "execute_tool fall"]
    ])
    const traced = spans.spans.map(({ attributes, status }) => [
      attributes,
      status._tag === "Ended" && String(status.exit)
    ])
    expect(inspect([logs.entries, traced], { depth: null, maxStringLength: null })).not.toMatch(SECRETS)
  })

  it("a runner can stop while the database is down", async () => {
    const url = await postgres.newDatabase()
    const logs = caughtLogs()
    const runner = ManagedRuntime.make(
      DurableAgent.layerRunner({ url, agents: [echo], takeoverAfter: "3 seconds" }).pipe(
        Layer.provide(Echo),
        Layer.provide(logs.layer)
      )
    )
    await runner.runPromise(DurableAgent.run(echo, "Hi", { key }))
    await postgres.stop()
    onTestFinished(async () => void (await postgres.start()))
    await eventually(() => expect(logs.messages.join()).toContain("unhealthy"))
    await expect(runner.dispose()).resolves.toBeUndefined()
  }, 60_000)

  it("a layer that cannot use the database says why, without the password", async () => {
    const url = await postgres.newDatabase()
    const problems = {
      ECONNREFUSED: url.replace(/:\d+\//, `:${await freePort()}/`),
      "password authentication failed": url.replace(PASSWORD, `${PASSWORD}x`),
      'database "missing" does not exist': url.replace(/\w+$/, "missing"),
      "encoding is LATIN1": await postgres.newDatabase("ENCODING LATIN1 TEMPLATE template0")
    }
    for (const [problem, url] of Object.entries(problems)) {
      const error = await Effect.runPromise(Effect.flip(Effect.provide(Effect.void, DurableAgent.layerClient({ url }))))
      expect(String(error)).toMatch(new RegExp(`^SetupError: DurableAgent cannot use PostgreSQL: .*${problem}`))
      expect(inspect(error, { depth: null })).not.toMatch(SECRETS)
    }
  })
})
