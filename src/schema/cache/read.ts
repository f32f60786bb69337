import * as Record from "effect/Record"
import { sha256 } from "../internal/digest.js"
import type { JsonObject } from "../internal/json.js"
import { objectOf, textOf } from "../internal/wire.js"
import { hasStoredHistory } from "../request/nativeBody.js"
import { type Address, addressOf, namesClaude } from "./address.js"
import { isAttribution, removesAttribution } from "./attribution.js"
import { placeBlocks, type Placed, pointOf, ttlOf } from "./blocks.js"
import { placeConverseBlocks } from "./converse.js"
import { camelCased, placeGeminiBlocks } from "./gemini.js"
import { hiddenTokens } from "./hiddenTokens.js"
import type { Block, Outline } from "./outline.js"
import { readSettings } from "./rules.js"

/** An outline, and beside it the text that it leaves out. */
export interface Reading {
  readonly outline: Outline
  /** One for each block. A file or encrypted reasoning has none to show, and is "". */
  readonly texts: ReadonlyArray<string>
  /** By the keys of `outline.settings`. */
  readonly settings: Readonly<Record<string, string>>
}

const BLOCK_TOKENS = 3
const FILE_TOKENS = 1_500

/** A middle guess for prose, where the estimate that guards the context window is meant to run high. */
export const guessTokens = (text: string): number => Math.ceil(Buffer.byteLength(text) / 4)

const digest = (text: string): string => {
  const hex = sha256(text)
  // V8 copies a short slice, where one of 16 characters would keep all 64 in memory.
  return hex.slice(0, 8) + hex.slice(8, 16)
}

const SAMPLE_CHARS = 128
const MIN_SAMPLED_CHARS = 4 * SAMPLE_CHARS

/** One is measured from the start and one from the end, so an edit in either half leaves one of them in place. */
const samplesOf = (text: string): Block["samples"] => {
  const reach = 2 ** Math.floor(Math.log2(text.length / 2))
  const from = (start: number, side: string): string => digest(side + text.slice(start, start + SAMPLE_CHARS))
  return [from(reach - SAMPLE_CHARS, "<"), from(text.length - reach, ">")]
}

const outlineBlock = ({ path, section, role, content }: Placed, withSamples: boolean, hidden = 0): Block => {
  const { kind, text, identity, files, point } = content
  return {
    path,
    section,
    kind,
    digest: digest(JSON.stringify([role, kind, identity]) + text),
    ...(withSamples && text.length >= MIN_SAMPLED_CHARS && { samples: samplesOf(text) }),
    size: text.length,
    tokens: BLOCK_TOKENS + guessTokens(text) + files * FILE_TOKENS + hidden,
    ...(point && { point })
  }
}

const place = ({ protocol, nativeProtocol }: Address, body: JsonObject): ReadonlyArray<Placed> => {
  if (nativeProtocol === undefined) return placeBlocks(protocol, body)
  return nativeProtocol === "gemini" ? placeGeminiBlocks(body) : placeConverseBlocks(body)
}

const withoutAttribution = (placed: ReadonlyArray<Placed>): ReadonlyArray<Placed> => {
  const first = placed.find(({ section }) => section === "system")
  return first && isAttribution(first.content.text) ? placed.filter((block) => block !== first) : placed
}

/**
 * Reads a request from any client, in one pass, and validates nothing. The body must pass `isJson`, which bounds its
 * depth. Samples take two more hashes for each long block, and only the doctor reads them.
 */
export const readBody = (address: Address, given: JsonObject, { withSamples = true } = {}): Reading => {
  const body = address.nativeProtocol === "gemini" ? camelCased(given) : given
  // Gemini's clients may repeat the model in the body, as a resource name.
  const model = (address.nativeProtocol === undefined ? textOf(body.model) : undefined) ?? address.model
  const sent = place(address, body)
  const placed = removesAttribution({ ...address, model }) ? withoutAttribution(sent) : sent
  const hidden = namesClaude(model) ? hiddenTokens(placed, body, guessTokens) : []
  const settings = readSettings(body)
  const options = objectOf(body.prompt_cache_options)
  const outline: Outline = {
    version: 1,
    ...address,
    model,
    settings: Record.map(settings, digest),
    automaticPoint: pointOf(body),
    explicitOnly: options.mode === "explicit" || undefined,
    ttl: ttlOf(options.ttl),
    retention: ttlOf(body.prompt_cache_retention),
    storedHistory: hasStoredHistory(body) || undefined,
    blocks: placed.map((block, at) => outlineBlock(block, withSamples, hidden[at]))
  }
  return { outline, texts: placed.map(({ content }) => content.text), settings }
}

/** As `readBody`. It gives `undefined` for the URL of another protocol or endpoint. */
export const readRequest = (request: { readonly url: string; readonly body: JsonObject }): Reading | undefined => {
  const address = addressOf(request.url)
  return address && readBody(address, request.body)
}
