import { describe, expect, it } from "vitest"
import { FastCheck as fc } from "effect"
import { Message, type ModelError, type ModelSettings, Part } from "../../../src/index.js"
import { call, CLAUDE, GPT, hour, image, lookup, marksOf, overChat, point } from "../../support/sending.js"
import { outcomeOf, type Request, ROUTED_CLAUDE, signed, withoutMarks } from "../../support/sending.js"
import { THOROUGH } from "../../support/thorough.js"

const SEEDED = { seed: 20_260_101, numRuns: THOROUGH ? 150 : 25 }
const FOR_EACH_MODEL = { ...SEEDED, numRuns: THOROUGH ? 40 : 8 }

const marks = fc.oneof(
  { weight: 6, arbitrary: fc.constant([]) },
  { weight: 3, arbitrary: fc.constant([point]) },
  { weight: 1, arbitrary: fc.constantFrom([hour], [hour, point]) }
)
const marked = <P>(part: fc.Arbitrary<P>) => fc.tuple(part, marks).map(([first, rest]) => [first, ...rest])
const text = fc.constantFrom("a", "two words", "é😀").map(Part.text)
const user = fc
  .array(marked(fc.oneof(text, fc.constant(image))), { minLength: 1, maxLength: 3 })
  .map((parts) => Message.user(...parts.flat()))

/** What follows a user's message, up to and including the next one. */
const turn = fc
  .tuple(fc.boolean(), marked(text), fc.array(fc.tuple(fc.constantFrom("a", "b|c"), marks), { maxLength: 2 }), user)
  .map(([thinks, said, calls, next]) => [
    Message.assistant(...(thinks ? [signed] : []), ...said, ...calls.map(([id]) => call(id))),
    ...calls.map(([id, points]) => Message.tool(Part.toolResult(call(id), "found"), ...points)),
    next
  ])

const conversation = fc
  .tuple(fc.array(marked(text), { maxLength: 1 }), user, fc.array(turn, { maxLength: 5 }))
  .map(([system, first, turns]): Array<Message.Message> => [
    ...system.map((parts) => Message.system(...parts)),
    first,
    ...turns.flat()
  ])

const option = fc.constantFrom(undefined, undefined, true, false, "1h" as const)
const settings: fc.Arbitrary<ModelSettings.ModelSettings> = fc.record({
  cache: fc.constantFrom(undefined, "auto" as const),
  anthropicCache: fc.constantFrom(undefined, undefined, undefined, true),
  anthropicCacheInstructions: option,
  anthropicCacheToolDefinitions: option,
  anthropicCacheMessages: option
})

const front: Request = { instructions: "Be brief.", tools: [lookup] }

const unmarked = (messages: Array<Message.Message>) =>
  messages.map((message) => ({ ...message, parts: message.parts.filter(({ type }) => type !== "cachePoint") }) as never)

/** A mark needs a block to sit on, so marked text is a list where unmarked text may be a string. */
const meaning = (body: object) =>
  JSON.parse(withoutMarks(body), (key, value) =>
    /^(system|content|output)$/.test(key) && Array.isArray(value) && value.every((block) => "text" in block)
      ? value.map((block) => block.text).join("\n\n")
      : value
  )

const isRejection = (outcome: object): outcome is ModelError.MappingError => "reason" in outcome

it("any marks give an Anthropic body within four points and in order of lifetime, or a named rejection", async () => {
  const seen = new Set<string>()
  const property = fc.asyncProperty(conversation, settings, async (messages, settings) => {
    const outcome = await outcomeOf(CLAUDE, { ...front, messages, settings })
    if (isRejection(outcome)) return void seen.add(outcome.reason)
    const long = marksOf(outcome.body).map((mark) => mark.endsWith(" 1h"))
    seen.add(`${long.length} points`)
    expect(long.length).toBeLessThanOrEqual(4)
    expect(long).toEqual(long.toSorted().toReversed())
  })
  await fc.assert(property, { ...SEEDED, numRuns: 400 })
  const points = [0, 1, 2, 3, 4].map((count) => `${count} points`)
  expect([...seen].sort()).toEqual([...points, "cacheModeConflict", "cacheTtlConflict", "cacheTtlOrder"])
})

it("automatic points never cause a rejection, nor displace one of the caller's", () =>
  fc.assert(
    fc.asyncProperty(conversation, settings, async (messages, settings) => {
      const own = await outcomeOf(CLAUDE, { ...front, messages, settings: { ...settings, cache: "off" } })
      const both = await outcomeOf(CLAUDE, { ...front, messages, settings: { ...settings, cache: "auto" } })
      expect(isRejection(both)).toBe(isRejection(own))
      if (!isRejection(own) && !isRejection(both))
        expect(marksOf(both.body)).toEqual(expect.arrayContaining(marksOf(own.body)))
    }),
    SEEDED
  ))

describe.each([CLAUDE, ROUTED_CLAUDE, overChat(GPT), "openai/gpt-4.1", "google/gemini-3.1-pro-preview"])(
  "%j",
  (model) => {
    it("gets the same body with its marks removed as without any", () =>
      fc.assert(
        fc.asyncProperty(conversation, async (messages) => {
          const some = await outcomeOf(model, { ...front, messages })
          const none = await outcomeOf(model, { ...front, messages: unmarked(messages) })
          fc.pre(!isRejection(some))
          expect(meaning(some.body)).toEqual(meaning((none as typeof some).body))
        }),
        FOR_EACH_MODEL
      ))
  }
)

describe.each([CLAUDE, ROUTED_CLAUDE, GPT, overChat(GPT), "google/gemini-3.1-pro-preview"])("%j", (model) => {
  it("gets the earlier bytes again, marks aside, when a saved history gains a turn", () =>
    fc.assert(
      fc.asyncProperty(conversation, turn, fc.boolean(), async (given, more, auto) => {
        const messages = auto ? unmarked(given) : given
        const request = { ...front, settings: { cache: auto ? "auto" : "off" } } as const
        const loaded = JSON.parse(JSON.stringify(messages))
        const before = await outcomeOf(model, { ...request, messages })
        const after = await outcomeOf(model, { ...request, messages: [...loaded, ...unmarked(more)] })
        fc.pre(!isRejection(before) && !isRejection(after))
        const start = withoutMarks(before.body).slice(0, -"]}".length)
        expect(withoutMarks(after.body).slice(0, start.length)).toBe(start)
      }),
      FOR_EACH_MODEL
    ))
})
