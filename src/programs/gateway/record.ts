export interface AttemptRecord {
  readonly route: string
  outcome: string
  /** The provider's, on a failure. */
  status: number | undefined
}

/** What is logged and counted of a request. All its text is the gateway's, the config's or the catalog's. */
export interface RequestRecord {
  readonly requestId: string
  /** The route's pattern, since a path may hold anything. */
  endpoint: string
  key?: string | undefined
  model?: string
  provider?: string
  cache?: "HIT" | "MISS"
  readonly attempts: Array<AttemptRecord>
  inputTokens?: number
  outputTokens?: number
  /** US dollars, over all attempts. */
  cost?: string
  /** Set when a stream that began with a 200 ended in an error. */
  brokeOff?: true
}
