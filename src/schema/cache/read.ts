import * as Record from "effect/Record"
import { vendors } from "../catalog/vendors.js"
import { sha256 } from "../internal/digest.js"
import type { JsonObject } from "../internal/json.js"
import { isPresent, objectOf, textOf } from "../internal/wire.js"
import { placeBlocks, type Placed, pointOf, ttlOf } from "./blocks.js"
import type { Block, Outline, WireProtocol } from "./outline.js"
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

const digest = (text: string): string => sha256(text).slice(0, 16)

/** By the end of the URL's path, so that any host or prefix will do. */
export const protocolOf = (url: string): WireProtocol | undefined => {
  const path = url.split(/[?#]/, 1)[0]!
  if (/\/messages\/?$/.test(path)) return "anthropic"
  if (/\/chat\/completions\/?$/.test(path)) return "openai-chat"
  return /\/responses\/?$/.test(path) ? "openai-responses" : undefined
}

// A local server has no key variable, and its address says nothing of what listens there.
const origins = [...vendors].flatMap(([name, { baseUrl, keyVariable }]) =>
  keyVariable === undefined || baseUrl === undefined ? [] : [{ name, origin: `${new URL(baseUrl).origin}/` }]
)

const SAMPLE_CHARS = 128
const MIN_SAMPLED_CHARS = 4 * SAMPLE_CHARS

/** One is measured from the start and one from the end, so an edit in either half leaves one of them in place. */
const samplesOf = (text: string): Block["samples"] => {
  const reach = 2 ** Math.floor(Math.log2(text.length / 2))
  const from = (start: number, side: string): string => digest(side + text.slice(start, start + SAMPLE_CHARS))
  return [from(reach - SAMPLE_CHARS, "<"), from(text.length - reach, ">")]
}

const outlineBlock = ({ path, section, role, content }: Placed): Block => {
  const { kind, text, identity, files, point } = content
  return {
    path,
    section,
    kind,
    digest: digest(JSON.stringify([role, kind, identity]) + text),
    ...(text.length >= MIN_SAMPLED_CHARS && { samples: samplesOf(text) }),
    size: text.length,
    tokens: BLOCK_TOKENS + guessTokens(text) + files * FILE_TOKENS,
    ...(point && { point })
  }
}

/**
 * Reads a request from any client, in one pass, and validates nothing. It gives `undefined` for
 * the URL of another protocol or endpoint. The body must pass `isJson`, which bounds its depth.
 */
export const readRequest = (request: { readonly url: string; readonly body: JsonObject }): Reading | undefined => {
  const { url, body } = request
  const protocol = protocolOf(url)
  if (protocol === undefined) return undefined
  const placed = placeBlocks(protocol, body)
  const settings = readSettings(body)
  const options = objectOf(body.prompt_cache_options)
  const outline: Outline = {
    version: 1,
    protocol,
    provider: origins.find(({ origin }) => url.startsWith(origin))?.name,
    // Azure names the model in the URL alone.
    model: textOf(body.model) ?? /\/deployments\/([^/]+)/.exec(url)?.[1] ?? "",
    settings: Record.map(settings, digest),
    automaticPoint: pointOf(body),
    explicitOnly: options.mode === "explicit" || undefined,
    ttl: ttlOf(options.ttl),
    retention: ttlOf(body.prompt_cache_retention),
    storedHistory: isPresent(body.previous_response_id ?? body.conversation) || undefined,
    blocks: placed.map(outlineBlock)
  }
  return { outline, texts: placed.map(({ content }) => content.text), settings }
}
