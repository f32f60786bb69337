import { describe, expect, it } from "@effect/vitest"
import { makeCache } from "../../../src/schema/cache/cache.js"
import type { JsonObject } from "../../../src/schema/internal/json.js"
import { BREAKPOINT, chat, claude, gpt, MARK, MARK_1H, openRouter, sized, text, user } from "./requests.js"

const MINUTE = 60_000

const account = (read: typeof claude, capacity?: number) => {
  const cache = makeCache(capacity)
  return (body: JsonObject, minute = 0, answered = minute) => {
    const { outline, rules } = read(body)
    return cache.serve(outline, rules, minute * MINUTE, answered * MINUTE)
  }
}

const many = <A>(length: number, make: (at: number) => A) => Array.from({ length }, (_, at) => make(at))
const LONG = sized(2000)

describe("Claude's cache", () => {
  const marked = { system: [text(LONG, MARK)], messages: [user(text(sized(10)))] }

  it("writes up to the point, then reads it", () => {
    const send = account(claude)
    expect(send(marked)).toMatchObject({ inputTokens: 2010, readTokens: 0, writeTokens: 2000, keptBlocks: 1 })
    expect(send(marked)).toMatchObject({ readTokens: 2000, readBlocks: 1, writeTokens: 0, missed: undefined })
  })

  it("keeps nothing without a point, or below the minimum", () => {
    const send = account(claude)
    expect(send({ system: LONG })).toMatchObject({ writeTokens: 0, unkept: "noCachePoint" })
    expect(send({ system: [text(sized(511), MARK)] })).toMatchObject({ writeTokens: 0, unkept: "belowMinimum" })
    expect(send({ system: [text(sized(512), MARK)] })).toMatchObject({ writeTokens: 512, unkept: undefined })
  })

  it("has entries only where a request put a point, and reads only for a request that has one", () => {
    const send = account(claude)
    send({ ...MARK, system: LONG, messages: [user(text("A"))] })
    expect(send({ ...MARK, system: LONG, messages: [user(text("B"))] }).readTokens).toBe(0)
    expect(send({ system: LONG, messages: [user(text("B"))] }).missed?.reason).toBe("unmarked")
  })

  it("renews an entry with each read, and lets it expire", () => {
    const send = account(claude)
    expect([0, 4, 8, 12].map((minute) => send(marked, minute).readTokens)).toEqual([0, 2000, 2000, 2000])
    expect(send(marked, 18)).toMatchObject({
      writeTokens: 2000,
      missed: { reason: "expired", tokens: 2000, ttl: "5m", idleMillis: 6 * MINUTE }
    })
  })

  it("charges each stretch at its own lifetime", () => {
    const send = account(claude)
    const body = { system: [text(LONG, MARK_1H)], messages: [user(text(sized(100), MARK))] }
    expect(send(body).writeTokensByTtl).toEqual({ "1h": 2000, "5m": 100 })
    expect(send(body, 30)).toMatchObject({ readTokens: 2000, writeTokensByTtl: { "5m": 100 } })
  })

  it("cannot read an entry before its response starts", () => {
    const send = account(claude)
    send(marked, 0, 1)
    expect(send(marked, 0.5, 2)).toMatchObject({ readTokens: 0, missed: { reason: "pending" } })
    expect(send(marked, 1).readTokens).toBe(2000)
  })

  it.each([
    [19, 2000, undefined],
    [20, 0, "lookBackExceeded"]
  ])("looks back over %i new blocks and reads %i", (added, read, reason) => {
    const send = account(claude)
    send({ ...MARK, messages: [user(text(LONG))] })
    const outcome = send({ ...MARK, messages: [user(text(LONG), ...many(added, (at) => text(`${at}`)))] })
    expect([outcome.readTokens, outcome.missed?.reason]).toEqual([read, reason])
  })

  it("counts a run of calls or results once on the Claude API, and each of them elsewhere", () => {
    const first = user(text(LONG))
    const calls = { role: "assistant", content: many(25, (at) => ({ type: "tool_use", id: `${at}` })) }
    const results = user(...many(25, (at) => ({ type: "tool_result", tool_use_id: `${at}` })))
    const reads = [claude, openRouter].map((read) => {
      const send = account(read)
      send({ ...MARK, messages: [first] })
      return send({ ...MARK, messages: [first, calls, results] }).readTokens
    })
    expect(reads).toEqual([2000, 0])
  })

  it.each<[JsonObject, number]>([
    [{ model: "claude-opus-5-6" }, 0],
    [{ tools: [{ name: "other", ...MARK }] }, 0],
    [{ speed: "fast" }, 1],
    [{ system: [text("Other", MARK)] }, 1],
    [{ tool_choice: { type: "none" } }, 2],
    [{ output_config: { effort: "low" } }, 2],
    [{ messages: [user(text("Hi", MARK), { type: "image" })] }, 2],
    [{ max_tokens: 5, temperature: 1 }, 3]
  ])("after the change %j reads %i sections", (change, sections) => {
    const send = account(claude)
    const body = { tools: [{ name: LONG, ...MARK }], system: [text("S", MARK)], messages: [user(text("Hi", MARK))] }
    send(body)
    expect(send({ ...body, ...change }).readBlocks).toBe(sections)
  })

  it("forgets the prefixes used longest ago once it is full", () => {
    const send = account(claude, 4)
    const prompt = (name: string) => ({ system: [text(name + LONG, MARK)] })
    send(prompt("idle"))
    for (let at = 0; at < 12; at++) {
      send(prompt("busy"))
      send(prompt(`${at}`))
    }
    expect(["busy", "idle"].map((name) => send(prompt(name)).readBlocks)).toEqual([1, 0])
  })
})

describe("the cache of GPT-5.6 and later", () => {
  const explicit = { prompt_cache_options: { mode: "explicit" } }

  it("writes at the latest message by itself, and finds it any number of blocks later, for 30 minutes", () => {
    const send = account(gpt)
    expect(send({ input: LONG }).writeTokensByTtl).toEqual({ "30m": 2000 })
    const input = [user(text(LONG)), ...many(200, (at) => user(text(`${at}`)))]
    expect(send({ input }, 29).readTokens).toBe(2000)
    expect(send({ input }, 60).missed?.reason).toBe("expired")
  })

  it("shares a beginning between two questions only if a marker ends it", () => {
    const reads = [{}, BREAKPOINT].map((mark) => {
      const send = account(gpt)
      send({ input: [user(text(LONG, mark), text("A"))] })
      return send({ input: [user(text(LONG, mark), text("B"))] }).readTokens
    })
    expect(reads).toEqual([0, 2000])
  })

  it("in explicit mode keeps nothing without markers, and needs the old marker to read", () => {
    const send = account(gpt)
    expect(send({ ...explicit, input: LONG }).unkept).toBe("noCachePoint")
    send({ ...explicit, input: [user(text(LONG, BREAKPOINT))] })
    expect(send({ ...explicit, input: [user(text(LONG), text("A", BREAKPOINT))] }).missed?.reason).toBe("unmarked")
    expect(send({ ...explicit, input: [user(text(LONG, BREAKPOINT), text("B", BREAKPOINT))] }).readTokens).toBe(2000)
  })

  it.each([
    ["implicit", 3],
    ["explicit", 4]
  ])("in %s mode writes the last %i markers", (mode, slots) => {
    const reads = [slots - 1, slots].map((later) => {
      const send = account(gpt)
      const first = text(LONG, BREAKPOINT)
      const input = [user(first, ...many(later, (at) => text(`${at}`, BREAKPOINT)), text("End"))]
      send({ prompt_cache_options: { mode }, input })
      return send({ prompt_cache_options: { mode }, input: [user(first)] }).readTokens
    })
    expect(reads).toEqual([2000, 0])
  })

  it.each([
    [79, 2000],
    [80, 0]
  ])("behind %i newer markers reads %i", (later, read) => {
    const send = account(gpt)
    send({ input: [user(text(LONG, BREAKPOINT))] })
    const input = [user(text(LONG, BREAKPOINT), ...many(later, (at) => text(`${at}`, BREAKPOINT)))]
    expect(send({ input }).readTokens).toBe(read)
  })

  it.each<JsonObject>([{ prompt_cache_key: "b" }, { reasoning: { effort: "low" } }, { text: { verbosity: "low" } }])(
    "loses everything to %j",
    (change) => {
      const send = account(gpt)
      send({ input: LONG })
      expect(send({ input: LONG, ...change }).readTokens).toBe(0)
    }
  )

  it("from GPT-6.2 neither caches the instructions field nor minds a change in it", () => {
    const send = account(gpt)
    const body = { model: "gpt-6.2-sol", input: LONG }
    expect(send({ ...body, instructions: sized(500) })).toMatchObject({ inputTokens: 2500, writeTokens: 2000 })
    expect(send({ ...body, instructions: "Other" }).readTokens).toBe(2000)
  })
})

describe("automatic caching", () => {
  const ask = (question: string) => ({ messages: [{ role: "system", content: LONG }, user(text(question))] })

  it("keeps every prefix for free, and reads in steps of 128 tokens", () => {
    const send = account(chat)
    expect(send(ask("A"))).toMatchObject({ writeTokens: 0, keptBlocks: 2 })
    expect(send(ask("B")).readTokens).toBe(1920)
    expect(send(ask("B"), 6).missed?.reason).toBe("expired")
  })

  it("lasts a day when asked to", () => {
    const send = account(chat)
    send({ ...ask("A"), prompt_cache_retention: "24h" })
    expect(send(ask("B"), 600).readTokens).toBe(1920)
  })
})
