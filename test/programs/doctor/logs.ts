import { Effect } from "effect"
import { Doctor } from "../../../src/index.js"
import type { ParsedEntry } from "../../../src/programs/doctor/entry.js"
import { readRequest } from "../../../src/schema/cache/read.js"
import type { JsonObject } from "../../../src/schema/internal/json.js"
import { MARK, text } from "../../schema/cache/requests.js"

export const prose = (topic: string, sentences = 200) =>
  Array.from({ length: sentences }, (_, at) => `Rule ${at} on ${topic} holds in every case.`).join(" ")

export const MANUAL = prose("looms")
export const tool = (name: string) => ({ name, description: `Does ${name}.`, input_schema: { type: "object" } })

/** Alternate user and assistant texts, up to the user's turn `turn`. */
export const said = (turn: number, who = "A") =>
  Array.from({ length: 2 * turn - 1 }, (_, at) => (at % 2 ? `Answer ${at}.` : `Question ${at} from ${who}.`))

export const turnsOf = (texts: ReadonlyArray<string>, mark: object = MARK) =>
  texts.map((words, at) => ({
    role: at % 2 ? "assistant" : "user",
    content: [text(words, at === texts.length - 1 ? { ...mark } : {})]
  }))

/** A well-cached request to Claude, with `fields` laid over it. */
export const claude = (texts: ReadonlyArray<string>, fields: object = {}, line: object = {}) => ({
  url: "https://api.anthropic.com/v1/messages",
  body: { model: "claude-sonnet-5-6", system: [text(MANUAL, MARK)], messages: turnsOf(texts), ...fields },
  ...line
})

export const system = (words: string) => ({ system: [text(words, MARK)] })

export const gpt = (texts: ReadonlyArray<string>, fields: object = {}, line: object = {}) => ({
  url: "https://api.openai.com/v1/responses",
  body: {
    model: "gpt-5.6-terra",
    instructions: MANUAL,
    input: texts.map((content, at) => ({ role: at % 2 ? "assistant" : "user", content })),
    ...fields
  },
  ...line
})

export const minute = (minutes: number) => ({ at: new Date(Date.UTC(2026, 11, 25, 9, minutes)).toISOString() })

export const reportOn = (...log: ReadonlyArray<Doctor.Entry>) => Effect.runSync(Doctor.diagnose(log))

export const causesIn = (...log: ReadonlyArray<Doctor.Entry>) =>
  reportOn(...log)
    .findings.toSorted((a, b) => a.line - b.line)
    .map(({ line, cause }) => `${line} ${cause}`)

/** As a reader hands it to the analyzer. */
export const entryOf = (
  { url, body }: { url: string; body: object },
  fields: Partial<ParsedEntry> = {}
): ParsedEntry => ({
  ...readRequest({ url, body: body as JsonObject })!,
  line: 1,
  at: undefined,
  usage: undefined,
  cost: undefined,
  ...fields
})
