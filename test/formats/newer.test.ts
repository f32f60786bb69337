// What an older process does with data of a later release, during a rolling deploy or after a rollback.
import { expect, it } from "@effect/vitest"
import { Effect, Either, TestClock } from "effect"
import { Agent, TestModel } from "../../src/index.js"
import { makeStoredRun } from "../../src/programs/durable/records.js"
import { makeWorker } from "../../src/programs/durable/worker.js"
import { openAiChat } from "../../src/programs/gateway/inbound/chat/protocol.js"
import { journalOver } from "../programs/durable/journal.js"
import { caughtLogs } from "../support/observed.js"

const NEWER = JSON.stringify({ version: 2, content: {} })

it.effect.each(["request", "step", "record of approvals"])(
  "a runner leaves a run unfinished whose %s is newer",
  (what) =>
    Effect.gen(function* () {
      const agent = Agent.make({ name: "clerk" })
      const { work } = yield* makeWorker({ agents: [agent] })
      const run = yield* makeStoredRun(agent, "Hi", { key: "a" })
      const steps = new Map([["model-1.1", NEWER]])
      const pause = what === "record of approvals" ? { approvals: NEWER, checkpoint: NEWER } : undefined
      const journal = journalOver({ steps, pause })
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
