// Servers tend to quote the part of a request that they refuse, so error text is cleared of prompts and secrets.
import { MIN_SECRET_CHARS } from "../../../../schema/audit/mask.js"
import { REDACTED } from "../../../../schema/audit/redact/scan.js"
import type { ModelRequest } from "../../../../schema/ModelRequest.js"
import type { Part } from "../../../../schema/Part.js"
import { splitInstructions } from "../../../../schema/request/instructions.js"

/** The shortest matches that count, of a whole text and of a piece of one. Shorter ones happen by chance. */
const MIN_WHOLE = 8
const MIN_PIECE = 24

/** Any shared piece covers one probe of this length, so most of a text is cleared with few searches. */
const PROBE = MIN_PIECE / 2

/** An error quotes at most the start of a file. */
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

/** The prose of tools and schemas. Their names and keywords stay legible, since errors are about those. */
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
type FindEchoes = (text: string) => ReadonlyArray<boolean>

/** `normalise` is what each text will have been through. */
const makeEchoFinder = (request: ModelRequest, normalise: (text: string) => string): FindEchoes => {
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

/** Makes a provider's text fit for an error: one bounded line, with no secret and no echo of the prompt. */
export type Scrub = (text: string) => string

const MAX_BYTES = 512

/** Only this much is searched for echoes. It leaves room for the text to shrink before the cut. */
const SEARCHED_CHARS = 2048

const oneLine = (text: string): string => text.replace(/[\p{Cc}\s]+/gu, " ").trim()

/** Python writes "é" in JSON as \u00e9, and PHP writes "/" as \/. Either would hide a key or a prompt from the search. */
const withoutEscapes = (text: string): string =>
  text.replace(/\\(?:\\|\/|u(?!00[01])([\da-f]{4}))/gi, (escape, hex: string | undefined) =>
    hex === undefined ? escape.replace("\\/", "/") : String.fromCharCode(parseInt(hex, 16))
  )

const cut = (text: string, truncated: boolean): string => {
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(MAX_BYTES))
  return read < text.length || truncated ? `${text.slice(0, read)}…(truncated)` : text
}

/** A placeholder key such as "x" is hidden only where it stands alone, or no message would be legible. */
const hideSecret = (text: string, secret: string): string =>
  secret.length >= MIN_SECRET_CHARS
    ? text.replaceAll(secret, REDACTED)
    : text.replace(new RegExp(`(?<!\\w)${secret.replace(/\W/g, "\\$&")}(?!\\w)`, "g"), REDACTED)

const hideEchoes = (text: string, findEchoes: FindEchoes): string => {
  const echoed = findEchoes(text)
  return echoed.map((hidden, at) => (!hidden ? text[at] : echoed[at - 1] ? "" : REDACTED)).join("")
}

/** `request` is left out for fields such as an error's type, which a prompt may well mention. */
export const makeScrub = (secrets: ReadonlyArray<string>, request?: ModelRequest): Scrub => {
  // A secret may be echoed as part of a URL. The longest goes first, as it may hold another.
  const variants = secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]).sort((a, b) => b.length - a.length)
  const findEchoes = request && makeEchoFinder(request, (prompt) => oneLine(withoutEscapes(prompt)))
  return (text) => {
    const line = oneLine(variants.reduce(hideSecret, withoutEscapes(text)))
    const head = line.slice(0, SEARCHED_CHARS)
    return cut(findEchoes === undefined ? head : hideEchoes(head, findEchoes), head.length < line.length)
  }
}
