// Servers that validate a body tend to quote the piece that they refuse, as it is or as JSON text.
import type { ModelRequest } from "../../../../schema/ModelRequest.js"
import type { Part } from "../../../../schema/Part.js"
import { splitInstructions } from "../../../../schema/request/instructions.js"

/** Shorter matches happen by chance: of a whole text, and of a piece of one. */
const MIN_WHOLE = 8
const MIN_PIECE = 24

/** Any shared piece covers one probe of this length, so most of a text is cleared with few searches. */
const PROBE = MIN_PIECE / 2

/** An echo is the start of a file, if anything. */
const FILE_CHARS = 2048

const stringsIn = (value: unknown): ReadonlyArray<string> => {
  if (typeof value === "string") return [value]
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : []
}

const textsOf = (part: Part): ReadonlyArray<string> => {
  if (part.type === "toolCall") return stringsIn(part.arguments)
  if (part.type === "toolResult") return stringsIn(part.content)
  if (part.type === "invalidToolCall") return [part.raw]
  if (part.type === "file") return [part.url.slice(0, FILE_CHARS)]
  return "text" in part ? [part.text] : []
}

/** The prose of tools and schemas. Their names and keywords stay legible, as a complaint is about those. */
const descriptionsIn = (value: unknown): ReadonlyArray<string> =>
  Object.entries(typeof value === "object" && value !== null ? value : {}).flatMap(([key, inner]) =>
    key === "description" && typeof inner === "string" ? [inner] : descriptionsIn(inner)
  )

const promptsOf = (request: ModelRequest): ReadonlyArray<string> => {
  const { fixed, dynamic } = splitInstructions(request)
  const history = request.messages.flatMap(({ parts }) => parts.flatMap(textsOf))
  return [...fixed, ...dynamic, ...history, ...descriptionsIn([request.tools, request.output])]
}

/** For each character of `text`, whether it repeats the request. */
export type FindEchoes = (text: string) => ReadonlyArray<boolean>

/** `normalise` is what each text will have been through. */
export const makeEchoFinder = (request: ModelRequest, normalise: (text: string) => string): FindEchoes => {
  const prompts = promptsOf(request)
    .flatMap((prompt) => [...new Set([prompt, JSON.stringify(prompt).slice(1, -1)])].map(normalise))
    .filter((prompt) => prompt.length >= MIN_WHOLE)
  const short = new Set(prompts.filter(({ length }) => length < MIN_PIECE))
  const all = prompts.join("\0")

  return (text) => {
    const echoed = Array.from({ length: text.length }, () => false)
    for (const prompt of short) {
      for (let at = text.indexOf(prompt); at >= 0; at = text.indexOf(prompt, at + 1)) {
        echoed.fill(true, at, at + prompt.length)
      }
    }
    for (let probe = 0; probe + PROBE <= text.length; probe += PROBE) {
      if (!all.includes(text.slice(probe, probe + PROBE))) continue
      for (let at = Math.max(0, probe - PROBE + 1); at <= probe && at + MIN_PIECE <= text.length; at++) {
        if (all.includes(text.slice(at, at + MIN_PIECE))) echoed.fill(true, at, at + MIN_PIECE)
      }
    }
    return echoed
  }
}
