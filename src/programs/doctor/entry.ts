import type * as Either from "effect/Either"
import type { Reading } from "../../schema/cache/read.js"
import type { Cost } from "../../schema/Cost.js"
import type * as Usage from "../../schema/Usage.js"

/**
 * One request of a log. A line with digests has no `texts` and no `settings`. Where the log has only the request's
 * `usage`, `outline.blocks` is empty.
 */
export interface ParsedEntry extends Pick<Reading, "outline">, Partial<Pick<Reading, "texts" | "settings">> {
  /** Set when several files are read. */
  readonly file?: string | undefined
  /** In a file that is one JSON document, its position. */
  readonly line: number
  /** In milliseconds since the epoch. */
  readonly at: number | undefined
  readonly usage: Usage.Usage | undefined
  readonly cost: Cost | undefined
  /** The id of a gateway key, or the name of an agent. Never a secret. */
  readonly owner?: string | undefined
  /** The log's own id for the conversation. */
  readonly conversation?: string | undefined
  /** Known where the log shows the reply. */
  readonly endsInToolCall?: boolean | undefined
  /** Its cache points are heddle's, and not its caller's. */
  readonly hasAutomaticPoints?: boolean | undefined
  /** Stated where the texts, which would show it, have been left out. */
  readonly isUnrenewable?: boolean | undefined
  /** It was sent only to keep the cache warm. */
  readonly isRenewal?: boolean | undefined
}

/** A line that is of no use. */
export interface Skip extends Pick<ParsedEntry, "file" | "line"> {
  readonly reason: string
}

export type LogItem = Either.Either<ParsedEntry, Skip>
