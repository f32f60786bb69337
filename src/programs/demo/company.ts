// The company that the demo makes up. It states only what each client sends: costs and losses are worked out from that.

/** What a client does that costs it its cache. */
export type Fault = "clockInPrompt" | "reorderedTools" | "noCachePoints"

export interface Client {
  /** Its key's. */
  readonly id: string
  readonly team: string
  readonly model: string
  /** Where it goes when `model` is overloaded. */
  readonly fallback?: string
  /** Its conversations on a busy day, of late. */
  readonly daily: number
  /** This and the next two are means, of one conversation. */
  readonly turns: number
  /** Of the first message, of each later one, and of a reply. */
  readonly tokens: readonly [first: number, later: number, reply: number]
  readonly pauseSeconds?: number
  readonly fault?: Fault
  /** For how many days it has had its key, if it is new. */
  readonly days?: number
}

const FABLE = "anthropic/claude-fable-5-2"
const OPUS = "anthropic/claude-opus-5-6"
const SONNET = "anthropic/claude-sonnet-5-6"
const HAIKU = "anthropic/claude-haiku-5-5"
const SOL = "openai/gpt-6.2-sol"
const MINI = "openai/gpt-5.4-mini"

const TEAMS: Record<string, ReadonlyArray<Omit<Client, "team">>> = {
  engineering: [
    { id: "coding-agents", model: FABLE, daily: 3, turns: 6, tokens: [150_000, 18_000, 4000] },
    { id: "code-review", model: OPUS, daily: 3, turns: 3, tokens: [140_000, 12_000, 3500] },
    { id: "incident-agent", model: OPUS, daily: 1.2, turns: 5, tokens: [60_000, 7000, 1200], fault: "reorderedTools" }
  ],
  support: [
    { id: "support-chat", model: SONNET, daily: 3, turns: 4, tokens: [140_000, 600, 600], fault: "clockInPrompt" },
    { id: "ticket-triage", model: HAIKU, daily: 8, turns: 1, tokens: [20_000, 0, 300], fallback: MINI }
  ],
  product: [
    { id: "docs-assistant", model: SOL, daily: 3, turns: 3, tokens: [140_000, 4000, 2000] },
    { id: "translations", model: SONNET, daily: 4, turns: 1, tokens: [24_000, 0, 26_000], fallback: SOL },
    { id: "onboarding-pilot", model: FABLE, daily: 2.5, turns: 4, tokens: [90_000, 3000, 1500], days: 24 }
  ],
  data: [
    { id: "sql-analyst", model: OPUS, daily: 2, turns: 4, tokens: [130_000, 9000, 2500] },
    { id: "report-writer", model: SONNET, daily: 1.2, turns: 4, tokens: [110_000, 2000, 3000], fault: "noCachePoints" }
  ],
  legal: [
    { id: "contract-review", model: OPUS, daily: 1.5, turns: 4, tokens: [100_000, 400, 1800], pauseSeconds: 540 },
    { id: "clause-tagger", model: MINI, daily: 5, turns: 1, tokens: [90_000, 0, 2500], fallback: HAIKU }
  ]
}

export const TEAM_NAMES: ReadonlyArray<string> = Object.keys(TEAMS)

export const CLIENTS: ReadonlyArray<Client> = TEAM_NAMES.flatMap((team) => TEAMS[team]!.map((it) => ({ ...it, team })))

export const DAYS = 60

/** These two have the budgets that are running out. The key's has no period, so it is low on the 1st of a month too. */
export const [TIGHT_KEY, TIGHT_TEAM] = ["onboarding-pilot", "support"]
