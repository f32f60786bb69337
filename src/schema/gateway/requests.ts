import type { Party, Selection } from "../spend/totals.js"

export interface StoredAttempt {
  readonly route: string
  readonly account?: string | undefined
  readonly outcome: string
  readonly status?: number | undefined
  readonly errorType?: string | undefined
  readonly inputTokens?: number
  readonly cacheReadTokens?: number
  readonly cacheWriteTokens?: number
  readonly outputTokens?: number
  readonly cost?: string | undefined
  readonly estimated?: true | undefined
  readonly unpriced?: true | undefined
}

/** What is kept of a model request, also of one that was refused. It holds none of its prompt. */
export interface StoredRequest extends Party {
  readonly id: string
  /** When it arrived, as an ISO time. */
  readonly at: string
  readonly endpoint: string
  readonly status: number
  readonly millis: number
  readonly cache?: "HIT" | "MISS" | undefined
  readonly brokeOff?: true | undefined
  readonly cost?: string | undefined
  readonly attempts: ReadonlyArray<StoredAttempt>
}

export interface RequestQuery extends Selection {
  readonly limit: number
}

export const REQUESTS_KEPT = 50_000
