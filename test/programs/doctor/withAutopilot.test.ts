import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { AuditRecorder, Cost, Doctor, Message, Part } from "../../../src/index.js"
import { CLAUDE, fly, GPT, long, pass, settle, type Setup, tools } from "../../layers/wrappers/autopilot/kit.js"

type Flight = Effect.Effect.Success<ReturnType<typeof fly>>

/** Two conversations with one opening, and pauses of up to a quarter of an hour. */
const paused =
  (fields: object) =>
  ({ conversation }: Flight) => {
    const turns = ["a", "b"].map((name) =>
      conversation(long(name), { tools, instructions: long("rules"), context: { conversationId: name }, ...fields })
    )
    return Effect.forEach([1, 7, 1, 12, 1, 8, 15, 1, 7, 30], (minutes) => Effect.all([...turns, pass(minutes)]))
  }

const oneOffs = ({ ask }: Flight) =>
  Effect.forEach(Array.from({ length: 12 }), (_, at) =>
    Effect.zipRight(
      ask({ instructions: long("manual"), messages: [Message.user(long(`${at}`, 500))] }),
      pass(at < 11 ? 1 : 30)
    )
  )

const fanOut = ({ ask }: Flight) =>
  Effect.gen(function* () {
    const call = (at: number) => ask({ messages: [Message.user(long("manual"), Part.cachePoint(), `${at}`)] })
    yield* Effect.forkAll(Array.from({ length: 10 }, (_, at) => call(at)))
    yield* Effect.zipRight(settle, pass(30))
  })

const run = (traffic: (flight: Flight) => Effect.Effect<unknown, unknown>, setup: Setup) =>
  Effect.gen(function* () {
    const audit = yield* Layer.build(AuditRecorder.layerMemory({ policy: "redactedPayloads" }))
    const flight = yield* fly({ ...setup, replies: () => "Fine.", services: Layer.succeedContext(audit) })
    yield* traffic(flight)
    const total = Number(Cost.sum((yield* flight.spent).map(({ cost }) => cost!)).total)
    return { total, records: yield* Effect.provide(AuditRecorder.snapshots, audit) }
  }).pipe(Effect.scoped)

it.effect.each([
  {
    log: "conversations with automatic points",
    traffic: paused({ settings: { cache: "auto" } }),
    setup: { model: CLAUDE }
  },
  { log: "unmarked conversations", traffic: paused({}), setup: { model: CLAUDE } },
  {
    log: "conversations with their own marks",
    traffic: paused({ settings: { anthropicCache: true } }),
    setup: { model: CLAUDE }
  },
  {
    log: "usage alone",
    traffic: paused({ instructions: undefined, settings: { anthropicCache: true } }),
    setup: { model: CLAUDE },
    isUsageOnly: true
  },
  { log: "one-off requests", traffic: oneOffs, setup: { model: CLAUDE } },
  { log: "one-off requests to GPT-5.6", traffic: oneOffs, setup: { model: GPT } },
  { log: "calls that start together", traffic: fanOut, setup: { model: CLAUDE, latency: "2 seconds" as const } }
])("for $log, the doctor's figures are within 10% of the autopilot's bills", ({ traffic, setup, isUsageOnly }) =>
  Effect.gen(function* () {
    const { total, records } = yield* run(traffic, { ...setup, isOff: true })
    const bills = [yield* run(traffic, setup), yield* run(traffic, { ...setup, keepWarm: true })].map((it) => it.total)
    const { autopilot } = yield* Doctor.diagnose(isUsageOnly ? records.map(({ body, ...record }) => record) : records)
    const errors = [autopilot!.cost, autopilot!.keepWarmCost].map((stated, at) => Number(stated) / bills[at]! - 1)
    expect(Math.max(...errors.map(Math.abs))).toBeLessThan(0.1)
    expect(Math.min(...bills)).toBeLessThan(0.8 * total)
  })
)

it.effect("a log that has renewals in it, or only models that cache by themselves, gets no such figures", () =>
  Effect.gen(function* () {
    for (const setup of [{ keepWarm: true }, { model: "openai/gpt-4.1" }]) {
      const { records } = yield* run(({ conversation }) => Effect.zipRight(conversation(long("task")), pass(5)), setup)
      expect((yield* Doctor.diagnose(records)).autopilot).toBeUndefined()
    }
  })
)
