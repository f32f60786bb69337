// What an older process does with data of a later release, during a rolling deploy or after a rollback.
import { expect, it } from "@effect/vitest"
import { Effect, Either, TestClock } from "effect"
import { Agent, TestModel } from "../../src/index.js"
import { makeStoredRun } from "../../src/programs/durable/records.js"
import { makeWorker } from "../../src/programs/durable/worker.js"
import { openAiChat } from "../../src/programs/gateway/inbound/chat/protocol.js"
import { caughtLogs } from "../support/observed.js"

const NEWER = JSON.stringify({ version: 2, content: {} })

it.effect.each(["request", "step"])("a runner leaves a run unfinished whose %s is newer", (what) =>
  Effect.gen(function* () {
    const agent = Agent.make({ name: "clerk" })
    const { work } = yield* makeWorker({ agents: [agent] })
    const run = yield* makeStoredRun(agent, "Hi", { key: "a" })
    const journal = {
      record: () => Effect.succeed(NEWER),
      isCancelled: Effect.succeed(false),
      awaitCancel: Effect.never
    }
    const logs = caughtLogs()
    const working = yield* Effect.fork(
      Effect.provide(work(what === "request" ? { ...run, request: NEWER } : run, journal), logs.layer)
    )
    yield* TestClock.adjust("1 hour")
    expect(working.unsafePoll()).toBeNull()
    expect(logs.messages).toEqual([expect.stringContaining(`The ${what} has version 2`)])
  }).pipe(Effect.provide(TestModel.withText("ok")))
)

it("the gateway sends no provider a newer reasoning envelope", () => {
  const messages = [{ role: "assistant", content: "Hi", reasoning_details: [{ data: "heddle.v2.e30" }] }]
  const { request } = Either.getOrThrow(openAiChat.decode(JSON.stringify({ model: "a/b", messages })))
  expect(request.messages).toEqual([{ role: "assistant", parts: [{ type: "text", text: "Hi" }] }])
})
