// What the dashboard reads of the admin API's replies. To derive these from the schemas would put all of Effect into
// the check of the browser's code, so a test holds them to the schemas instead.

type Maybe<Fields> = { readonly [Name in keyof Fields]?: Fields[Name] | undefined }

type Owner = Maybe<{ team: string; key: string; keyName: string }>

export interface Status extends Maybe<{ key: string }> {
  hasKeys: boolean
  simulated: boolean
  demo: boolean
  hasDoctor: boolean
  teams: ReadonlyArray<string>
  exampleModel: string
  now: string
}

export interface SpendRow extends Owner, Maybe<{ model: string; day: string; cost: string }> {
  requests: number
  estimatedRequests: number
  unpricedRequests: number
  totalTokens: number
  hitRate: number
  saved: string
}

export interface Overview extends Record<"days" | "teams" | "keys" | "models", ReadonlyArray<SpendRow>> {
  total: SpendRow
}

export interface Budget extends Maybe<{ team: string; per: "day" | "week" | "month"; resetsAt: string }> {
  kind: "key" | "team"
  name: string
  unit: "usd" | "tokens"
  limit: string
  used: string
  share: number
}

export interface Attempt
  extends
    Maybe<{ account: string; status: number; errorType: string; cost: string; estimated: true; unpriced: true }>,
    Maybe<Record<"inputTokens" | "cacheReadTokens" | "cacheWriteTokens" | "outputTokens", number>> {
  route: string
  outcome: string
}

export interface Request extends Owner, Maybe<{ model: string; cache: "HIT" | "MISS"; brokeOff: true; cost: string }> {
  id: string
  at: string
  endpoint: string
  status: number
  millis: number
  attempts: ReadonlyArray<Attempt>
}

export interface RootCause extends Maybe<{ lostCost: string }> {
  cause: string
  summary: string
  fix: string
  requests: number
  lostTokens: number
}

export interface KeyLosses extends Owner, Maybe<{ keepWarmSaving: string }> {
  lostCost: string
  rootCauses: ReadonlyArray<RootCause>
}

export interface Losses {
  lostCost: string
  examinedRequests: number
  skippedRequests: number
  keys: ReadonlyArray<KeyLosses>
}

export interface Key {
  hash: string
  id: string
  name: string
  label: string
  team: string | null
  scopes: ReadonlyArray<string>
  disabled: boolean
  expires_at: string | null
  limit: number | null
  limit_reset: "daily" | "weekly" | "monthly" | null
  cache: { auto?: boolean | undefined; keep_warm?: boolean | undefined } | null
  source: "database" | "config"
}

export interface KeyChange {
  at: string
  by: string
  action: "add" | "update" | "revoke"
  id: string
  changed: Readonly<Record<string, unknown>>
}

export interface Replies {
  status: Status
  overview: Overview
  budgets: ReadonlyArray<Budget>
  losses: Losses
  requests: ReadonlyArray<Request>
  keys: ReadonlyArray<Key>
  month: ReadonlyArray<SpendRow>
  changes: ReadonlyArray<KeyChange>
}
