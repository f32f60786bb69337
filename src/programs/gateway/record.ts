export interface AttemptRecord {
  readonly route: string
  outcome: string
  /** The provider's status and its names for the error and the request. */
  status?: number | undefined
  errorType?: string | undefined
  providerRequestId?: string | undefined
}

/** What is logged and counted of a request. All its text is the gateway's, the config's, the catalog's or a provider's code. */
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
