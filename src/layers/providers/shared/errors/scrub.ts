import { MIN_SECRET_CHARS } from "../../../../schema/audit/mask.js"
import { REDACTED } from "../../../../schema/audit/redact/scan.js"
import type { ModelRequest } from "../../../../schema/ModelRequest.js"
import { type FindEchoes, makeEchoFinder } from "./echoes.js"

/** Makes a provider's text fit for an error: one bounded line, with no secret and no echo of the prompt. */
export type Scrub = (text: string) => string

const MAX_BYTES = 512

/** Only this much is searched for echoes. It leaves room for the text to shrink before the cut. */
const SEARCHED_CHARS = 2048

const oneLine = (text: string): string => text.replace(/[\p{Cc}\s]+/gu, " ").trim()

/** Python writes "é" in JSON as \u00e9, and PHP writes "/" as \/. A key or a prompt would not be known by either. */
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
  const spellings = secrets
    .flatMap((secret) => [secret, encodeURIComponent(secret)])
    .sort((a, b) => b.length - a.length)
  const findEchoes = request && makeEchoFinder(request, (prompt) => oneLine(withoutEscapes(prompt)))
  return (text) => {
    const line = oneLine(spellings.reduce(hideSecret, withoutEscapes(text)))
    const head = line.slice(0, SEARCHED_CHARS)
    return cut(findEchoes === undefined ? head : hideEchoes(head, findEchoes), head.length < line.length)
  }
}
