import { Effect, Either, Stream, TestClock } from "effect"
import assert from "node:assert/strict"
import { readUsage as readAnthropicUsage } from "../../../src/layers/providers/anthropic/usage.js"
import { readUsage as readOpenAiUsage } from "../../../src/layers/providers/shared/openai/usage.js"
import { makeSimulator } from "../../../src/layers/testing/simulator/simulate.js"
import { analyzeLog } from "../../../src/programs/doctor/analyze.js"
import type { ParsedEntry } from "../../../src/programs/doctor/entry.js"
import { readRequest } from "../../../src/schema/cache/read.js"
import type { JsonObject } from "../../../src/schema/internal/json.js"
import { BREAKPOINT } from "../../schema/cache/requests.js"
import { prose } from "./logs.js"

/** One request of a working day, before it has a protocol. */
export interface Turn {
  readonly owner: string
  readonly conversation: number
  /** From 0. */
  readonly turn: number
  readonly at: number
  readonly tools: ReadonlyArray<string>
  readonly system: string
  /** A message is a list of blocks. */
  readonly messages: ReadonlyArray<ReadonlyArray<string>>
  readonly points: ReadonlyArray<"system" | "previous" | "end">
  readonly isLong?: boolean
  readonly otherModel?: boolean
  readonly effort?: string
  readonly cacheKey?: string
  /** Of the provider's accounts, each of which has a cache of its own. */
  readonly account?: number
}

export const OWNERS = ["search", "billing", "support"]
const START = Date.UTC(2026, 11, 25, 9)

/** Each owner's conversations overlap, differ in length, and pause for `pause` minutes or more before one turn in six. */
export const workingDay = (pause: number, seed = 1): ReadonlyArray<Turn> => {
  const between = (least: number, most: number) =>
    least + ((seed = (seed * 48_271) % 2_147_483_647) % (most - least + 1))
  const conversationOf = (owner: string, conversation: number): ReadonlyArray<Turn> => {
    let at = START + between(0, 240 * pause) * 1000
    const turns = between(2, 10)
    const messages = Array.from({ length: 2 * turns }, (_, index) => [
      prose(`${conversation}.${index}`, between(5, 40))
    ])
    return Array.from({ length: turns }, (_, turn) => ({
      owner,
      conversation,
      turn,
      at: (at += 1000 * (between(1, 6) === 1 ? between(60 * pause, 180 * pause) : between(10, 70))),
      tools: ["find", "read", "write", "send"].map((verb) => `${verb}_${owner}`),
      system: prose(owner, 250),
      messages: messages.slice(0, 2 * turn + 1),
      points: ["system", "end"]
    }))
  }
  return OWNERS.flatMap((owner, at) => [0, 1, 2, 3, 4].flatMap((count) => conversationOf(owner, 5 * at + count)))
}

const contentOf = ({ messages, points }: Turn, part: (text: string, isUser: boolean) => JsonObject, mark: JsonObject) =>
  messages.map((blocks, at) => {
    const point = at === messages.length - 1 ? "end" : at === messages.length - 3 ? "previous" : undefined
    const isMarked = point !== undefined && points.includes(point)
    const content = blocks.map((text, index) => ({
      ...part(text, at % 2 === 0),
      ...(isMarked && index === blocks.length - 1 && mark)
    }))
    return { role: at % 2 ? "assistant" : "user", content }
  })

export type Wire = (turn: Turn) => { readonly url: string; readonly body: JsonObject }

/** The two models of each vendor have the same prices, so that a change of model costs only its misses. */
export const toClaude: Wire = (turn) => {
  const mark = { cache_control: { type: "ephemeral", ttl: turn.isLong ? "1h" : "5m" } }
  return {
    url: "https://api.anthropic.com/v1/messages",
    body: {
      model: turn.otherModel ? "claude-sonnet-4-5" : "claude-sonnet-4-6",
      max_tokens: 100,
      tools: turn.tools.map((name) => ({ name, description: prose(name, 15), input_schema: { type: "object" } })),
      system: [{ type: "text", text: turn.system, ...(turn.points.includes("system") && mark) }],
      messages: contentOf(turn, (text) => ({ type: "text", text }), mark),
      ...(turn.effort && { output_config: { effort: turn.effort } })
    }
  }
}

/** Without a point at its end, the request turns off the one that the provider would add. */
export const toGpt: Wire = (turn) => ({
  url: "https://api.openai.com/v1/responses",
  body: {
    model: turn.otherModel ? "gpt-5.6" : "gpt-5.6-sol",
    tools: turn.tools.map((name) => ({
      type: "function",
      name,
      description: prose(name, 15),
      parameters: { type: "object" },
      strict: false
    })),
    input: [
      {
        role: "developer",
        content: [{ type: "input_text", text: turn.system, ...(turn.points.includes("system") && BREAKPOINT) }]
      },
      ...contentOf(turn, (text, isUser) => ({ type: isUser ? "input_text" : "output_text", text }), {})
    ],
    prompt_cache_options: {
      mode: turn.points.includes("end") ? "implicit" : "explicit",
      ttl: turn.isLong ? "12h" : "30m"
    },
    ...(turn.cacheKey && { prompt_cache_key: turn.cacheKey }),
    ...(turn.effort && { reasoning: { effort: turn.effort } })
  }
})

/** Sends the turns to the simulator, each at its time, and logs them with the usage that it reports. */
export const simulated = (turns: ReadonlyArray<Turn>, wire: Wire) =>
  Effect.gen(function* () {
    const accounts = yield* Effect.replicateEffect(makeSimulator({ replies: () => "Done." }), 2)
    const headers = { "anthropic-version": "2023-06-01", "x-api-key": "dummy", authorization: "Bearer dummy" }
    const clock = yield* TestClock.testClock()
    return yield* Effect.forEach(
      turns.toSorted((a, b) => a.at - b.at),
      (turn, index) =>
        Effect.gen(function* () {
          const { url, body } = wire(turn)
          const reply = yield* accounts[turn.account ?? 0]!({
            method: "POST",
            url,
            headers,
            body: JSON.stringify(body)
          }).pipe(Effect.withClock(Object.create(clock, { currentTimeMillis: { value: Effect.succeed(turn.at) } })))
          assert.equal(reply.status, 200, reply.body)
          const counts = JSON.parse(reply.body).usage
          const { usage } = (
            wire === toClaude ? readAnthropicUsage(counts) : readOpenAiUsage(counts, "input", "output")
          )!
          const { owner, at, conversation } = turn
          const entry = { line: index + 1, at, owner, conversation: `${conversation}`, usage, cost: undefined }
          return { ...readRequest({ url, body })!, ...entry } satisfies ParsedEntry
        })
    )
  })

export const analyzed = (entries: ReadonlyArray<ParsedEntry>) =>
  Effect.runSync(analyzeLog(Stream.fromIterable(entries.map((entry) => Either.right(entry)))))

export const asDigests = ({ texts, settings, ...entry }: ParsedEntry): ParsedEntry => entry

export const withoutUsage = (entry: ParsedEntry): ParsedEntry => ({ ...entry, usage: undefined })

export const asUsage = (entry: ParsedEntry): ParsedEntry => ({
  ...asDigests(entry),
  outline: { ...entry.outline, settings: {}, blocks: [] }
})
