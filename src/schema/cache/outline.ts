import * as Schema from "effect/Schema"
import { optional } from "effect/Schema"

/** In the order in which providers read a prompt. */
export const Section = Schema.Literal("tools", "system", "messages")
export type Section = typeof Section.Type

export const WireProtocol = Schema.Literal("anthropic", "openai-chat", "openai-responses")
export type WireProtocol = typeof WireProtocol.Type

/** Such as `5m` or `12h`. */
export const Ttl = Schema.String.pipe(Schema.pattern(/^\d{1,3}[mh]$/))

/** A cache point: its lifetime, or `true` where the request names none. */
export const Point = Schema.Union(Schema.Literal(true), Ttl)
export type Point = typeof Point.Type

export const Block = Schema.Struct({
  /** Where it stands in the body, such as `messages[2].content[0]`. */
  path: Schema.String,
  section: Section,
  kind: Schema.Literal("tool", "text", "file", "thinking", "toolCall", "toolResult", "other"),
  /** Of all that the model sees of it, its role included. Cache marks and the order of envelope keys do not count. */
  digest: Schema.String,
  /** Of a long block: digests of two stretches of its text, by which an edited copy is known. */
  samples: optional(Schema.Tuple(Schema.String, Schema.String)),
  /** The length of its text. */
  size: Schema.NonNegativeInt,
  /** An estimate. */
  tokens: Schema.NonNegativeInt,
  point: optional(Point)
})
export interface Block extends Schema.Schema.Type<typeof Block> {}

/**
 * All that a provider's cache sees of a request, with no prompt text in it. It is stored in logs, so a change to how
 * digests are made needs a new version. It states facts of the request alone; what a model makes of them is in `Rules`.
 */
export const Outline = Schema.Struct({
  version: Schema.Literal(1),
  /** With a `nativeProtocol`, the one of these that caches most like it. */
  protocol: WireProtocol,
  /** A field of its own, because a release that does not know these protocols must still read the log. */
  nativeProtocol: optional(Schema.Literal("gemini", "bedrock")),
  /** The vendor that owns the host, where heddle knows it. */
  provider: optional(Schema.String),
  model: Schema.String,
  /** Digests of the settings that some cache depends on, by their path in the body. */
  settings: Schema.Record({ key: Schema.String, value: Schema.String }),
  /** A top-level `cache_control`. */
  automaticPoint: optional(Point),
  /** `prompt_cache_options.mode` is `explicit`. */
  explicitOnly: optional(Schema.Boolean),
  /** `prompt_cache_options.ttl`. */
  ttl: optional(Ttl),
  /** `prompt_cache_retention`, if it is a time. */
  retention: optional(Ttl),
  /** The provider holds the earlier turns (`previous_response_id`, `conversation`), so the blocks are not the whole prompt. */
  storedHistory: optional(Schema.Boolean),
  blocks: Schema.Array(Block)
})
export interface Outline extends Schema.Schema.Type<typeof Outline> {}

/** Of the first `count` blocks. */
export const tokensIn = (blocks: ReadonlyArray<Block>, count: number = blocks.length): number =>
  blocks.slice(0, count).reduce((sum, { tokens }) => sum + tokens, 0)

export const hasPoints = ({ automaticPoint, blocks }: Outline): boolean =>
  automaticPoint !== undefined || blocks.some(({ point }) => point)
