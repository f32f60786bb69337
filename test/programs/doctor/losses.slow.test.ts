// The same day runs through the simulator with a fault and with its fix. The stated loss must match the two bills.
import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import type { Doctor } from "../../../src/index.js"
import { prose } from "./logs.js"
import {
  analyzed,
  asDigests,
  asUsage,
  OWNERS,
  simulated,
  toClaude,
  toGpt,
  type Turn,
  withoutUsage,
  workingDay
} from "./traffic.js"

type Change = (turn: Turn) => Partial<Turn>

interface Case {
  readonly name: string
  readonly cause: Doctor.Cause
  readonly fault: Change
  /** By default, the day as it is. */
  readonly fix?: Change
  readonly only?: "Claude" | "GPT-5.6"
  /** Digests do not show that the change is a time, so an opening with one may be another agent's. */
  readonly needsText?: boolean
  readonly showsInUsage?: boolean
}

const rotated = <A>(items: ReadonlyArray<A>, by: number) => items.map((_, at) => items[(at + by) % items.length]!)
const stamped = (system: string, at: number) => `It is ${new Date(at).toISOString()}. ${system}`
const editing = (messages: Turn["messages"], isEdited: (index: number) => boolean, edit: (text: string) => string) =>
  messages.map((blocks, index) => (isEdited(index) ? blocks.map(edit) : blocks))

/** The same day with no pause to speak of. */
const hurried: Change = ({ at }) => ({ at: Math.round(at / 100) })

const manyBlocks: Change = ({ messages, conversation }) => ({
  messages: messages.map((blocks, at) =>
    at % 2 ? blocks : [...blocks, ...Array.from({ length: 24 }, (_, page) => `Page ${page} of ${conversation}.${at}.`)]
  )
})

const shortSystem: Change = ({ owner }) => ({ tools: [], system: prose(owner, 20) })

const single =
  (sentences: number): Change =>
  (turn) => ({
    ...hurried(turn),
    tools: [],
    system: prose(turn.owner.slice(0, 6), sentences),
    messages: [[`Question ${turn.at}?`]]
  })

const CASES: ReadonlyArray<Case> = [
  {
    name: "a clock in every request",
    cause: "systemChanged",
    fault: ({ system, at }) => ({ system: stamped(system, at) })
  },
  {
    name: "a clock that moves each minute",
    cause: "systemChanged",
    fault: ({ system, at }) => ({ system: stamped(system, at - (at % 60_000)) })
  },
  {
    name: "a clock that is read once for each conversation",
    cause: "systemChanged",
    fault: ({ system, conversation }) => ({ system: stamped(system, conversation * 1000) }),
    needsText: true
  },
  {
    name: "a clock, with no point on the system prompt",
    cause: "systemChanged",
    fault: ({ system, at }) => ({ system: stamped(system, at), points: ["end"] }),
    fix: () => ({ points: ["end"] })
  },
  {
    name: "tools in a changing order",
    cause: "toolsChanged",
    fault: ({ tools, at }) => ({ tools: rotated(tools, at / 1000) })
  },
  {
    name: "an order of tools for each conversation",
    cause: "toolsChanged",
    fault: ({ tools, conversation }) => ({ tools: rotated(tools, conversation) })
  },
  {
    name: "a tool that comes and goes",
    cause: "toolsChanged",
    fault: ({ tools, turn }) => ({ tools: turn % 3 === 2 ? tools.slice(1) : tools })
  },
  { name: "a sliding window", cause: "messagesChanged", fault: ({ messages }) => ({ messages: messages.slice(-9) }) },
  {
    name: "old messages that are cleared",
    cause: "messagesChanged",
    fault: ({ messages }) => ({
      messages: editing(
        messages,
        (index) => index % 2 === 0 && index < messages.length - 4,
        () => "[cleared]"
      )
    })
  },
  {
    name: "a clock in the first message",
    cause: "messagesChanged",
    fault: ({ messages, at }) => ({
      messages: editing(
        messages,
        (index) => index === 0,
        (text) => stamped(text, at)
      )
    })
  },
  {
    name: "a changing effort",
    cause: "settingsChanged",
    fault: ({ turn }) => ({ effort: turn % 3 === 2 ? "low" : "high" }),
    fix: () => ({ effort: "high" })
  },
  {
    name: "a changing model",
    cause: "modelChanged",
    fault: ({ turn }) => ({ otherModel: turn % 3 === 2 }),
    showsInUsage: true
  },
  {
    name: "a cache key for each request",
    cause: "cacheKeyChanged",
    fault: ({ at }) => ({ cacheKey: `${at}` }),
    only: "GPT-5.6"
  },
  { name: "pauses", cause: "expired", fault: () => ({}), fix: hurried, showsInUsage: true },
  { name: "no points", cause: "noCachePoint", fault: () => ({ points: [] }) },
  {
    name: "a point on the system prompt alone",
    cause: "noCachePoint",
    fault: () => ({ points: ["system"] }),
    showsInUsage: true
  },
  {
    name: "a point at the end alone",
    cause: "noCachePoint",
    fault: (turn) => ({ ...hurried(turn), points: ["end"] }),
    fix: hurried
  },
  { name: "a point at the end alone, with pauses", cause: "noCachePoint", fault: () => ({ points: ["end"] }) },
  {
    name: "a point after a short system prompt",
    cause: "belowMinimum",
    fault: (turn) => ({ ...shortSystem(turn), points: ["system"] }),
    fix: shortSystem
  },
  {
    name: "single questions on a prompt that is just too short",
    cause: "belowMinimum",
    fault: single(95),
    fix: single(106)
  },
  {
    name: "turns of many blocks",
    cause: "lookBackExceeded",
    fault: manyBlocks,
    fix: (turn) => ({ ...manyBlocks(turn), points: ["system", "previous", "end"] }),
    only: "Claude"
  },
  { name: "two accounts", cause: "unexplained", fault: ({ turn }) => ({ account: turn % 2 }), showsInUsage: true }
]

const lossIn = ({ causes }: Doctor.Report, cause: Doctor.Cause) =>
  Number(causes.find((sum) => sum.cause === cause)?.lostCost)

describe.each([
  ["Claude", toClaude, 6],
  ["GPT-5.6", toGpt, 31]
] as const)("on %s", (vendor, wire, pause) => {
  const day = workingDay(pause)
  const run = (change: Change = () => ({})) =>
    simulated(
      day.map((turn) => ({ ...turn, ...change(turn) })),
      wire
    )
  // Most cases have the same fix.
  const billOf = Effect.runSync(
    Effect.cachedFunction((change?: Change) => Effect.map(run(change), (log) => Number(analyzed(log).cost!.total)))
  )
  const common = CASES.filter(({ only }) => only === undefined)
  const cases = [...common, ...CASES.filter(({ only }) => only === vendor)]

  it.effect.each(cases)("$name loses what its fix saves", (given) =>
    Effect.gen(function* () {
      const { cause, needsText, showsInUsage } = given
      const log = yield* run(given.fault)
      const report = analyzed(log)
      const saved = Number(report.cost!.total) - (yield* billOf(given.fix))
      const reports = {
        whole: report,
        ...(cause !== "unexplained" && { withoutUsage: analyzed(log.map(withoutUsage)) }),
        ...(!needsText && { digests: analyzed(log.map(asDigests)) }),
        ...(showsInUsage && { usage: analyzed(log.map(asUsage)) })
      }
      for (const [form, report] of Object.entries(reports)) {
        expect(Math.abs(lossIn(report, cause) / saved - 1), form).toBeLessThan(0.1)
        const rows = report.rootCauses.filter((root) => root.cause === cause)
        expect(rows.map(({ owner }) => owner).sort(), form).toEqual(OWNERS.toSorted())
      }
    })
  )

  it.effect("a day without faults loses only to pauses, as usage alone shows too", () =>
    Effect.gen(function* () {
      const log = yield* run()
      const [whole, usage] = [analyzed(log), analyzed(log.map(asUsage))]
      for (const report of [whole, usage]) {
        expect(report).toMatchObject({ conversations: 15, causes: [{ cause: "expired" }] })
      }
    })
  )

  it.effect("a longer lifetime saves what the report says", () =>
    Effect.gen(function* () {
      const report = analyzed(yield* run())
      const saved = Number(report.cost!.total) - (yield* billOf(() => ({ isLong: true })))
      const stated = report.rootCauses.reduce((sum, { longerLifetime }) => sum + Number(longerLifetime!.saved), 0)
      expect(Math.abs(stated / saved - 1)).toBeLessThan(0.1)
    })
  )
})
