import type { Cost } from "../../schema/Cost.js"
import type { OverTime, Sample } from "./timeline.js"

/** Why a request missed. `unexplained` needs real usage: the provider missed where the log shows no reason. */
export type Cause =
  | "modelChanged"
  | "toolsChanged"
  | "systemChanged"
  | "messagesChanged"
  | "settingsChanged"
  | "cacheKeyChanged"
  | "expired"
  | "belowMinimum"
  | "noCachePoint"
  | "lookBackExceeded"
  | "unexplained"

/** What a miss, or all the misses of one cause, cost. */
export interface Loss {
  readonly cause: Cause
  /** Input that could have been read from the cache, and was not. */
  readonly lostTokens: number
  /** What the fix would take off the bill, in US dollars. Absent when the model has no price. */
  readonly lostCost?: string | undefined
}

/** One miss. A request has two when part of its prompt had expired and the rest was lost for another cause. */
export interface Finding extends Loss {
  /** Set when several files are read. */
  readonly file?: string | undefined
  /** Counted from 1. */
  readonly line: number
  /** The gateway key or the agent that sent it. */
  readonly owner?: string | undefined
  /** The request whose prompt this one repeats. */
  readonly earlierLine?: number | undefined
  readonly earlierFile?: string | undefined
  /** The first block or setting that differs, or the block after which a point is lacking. */
  readonly path?: string | undefined
  /** The first character that differs, from 0, in the block's text. */
  readonly offset?: number | undefined
  /** A few characters around it, where the log holds text. */
  readonly before?: string | undefined
  readonly after?: string | undefined
  readonly message: string
  /** How to fix it. */
  readonly mend: string
}

/** The misses of one owner that one fix would end. Its loss is net of what the fix adds to other requests. */
export interface RootCause extends Loss {
  /** The gateway key or the agent. Absent where the log names none. */
  readonly owner?: string | undefined
  /** What goes wrong, in a sentence. */
  readonly summary: string
  readonly fix: string
  readonly requests: number
  /** The costliest of them. */
  readonly example: Finding
  /** For `expired`: what a longer lifetime would save this owner, net of its dearer writes. It may be negative. */
  readonly longerLifetime?: { readonly ttl: string; readonly saved: string } | undefined
}

/** What a log shows of the prompt cache. */
export interface Report {
  /** What was spent, renewals included. Absent when no request had a price. */
  readonly cost?: Cost | undefined
  /** The sum over all misses, in US dollars. Absent when none of them had a price. */
  readonly lostCost?: string | undefined
  /** What the same requests would have cost in all with the cache autopilot, and with `keepWarm` too. It is simulated. */
  readonly autopilot?:
    | {
        readonly cost: string
        readonly keepWarmCost: string
        /** Those with cache points of their caller's, which the autopilot leaves as they are. */
        readonly markedRequests: number
      }
    | undefined
  /** The costliest first, and at most 1,000. */
  readonly rootCauses: ReadonlyArray<RootCause>
  /** The costliest first, and at most 10,000. */
  readonly findings: ReadonlyArray<Finding>
  /** The sums over all misses, the costliest first. */
  readonly causes: ReadonlyArray<Loss & { readonly requests: number }>
  readonly requests: number
  /** Those without real usage, whose tokens are estimates and whose output is not known. */
  readonly estimatedRequests: number
  /** Those whose history the provider stores, so that the log does not show their prompt. */
  readonly undiagnosedRequests: number
  /** Those of which the log has usage and no prompt. */
  readonly usageOnlyRequests: number
  /** Those of them that have no conversation id either, so that most of their misses cannot be seen. */
  readonly ungroupedRequests: number
  /** Those that only kept the cache warm. Their cost is absent when none of them had a price. */
  readonly renewals: { readonly requests: number; readonly cost?: string | undefined }
  readonly conversations: number
  readonly inputTokens: number
  readonly cacheReadTokens: number
  readonly cacheWriteTokens: number
  /** The share of all input that was read from the cache, from 0 to 1. Renewals are left out. */
  readonly hitRate: number
  /** One for each request. In a log of more than 400, neighbours are summed. */
  readonly timeline: ReadonlyArray<Sample>
  /** The requests that have a time, in about 120 periods at most. Absent when the log has no times to speak of. */
  readonly overTime?: OverTime | undefined
  /** The first 100 lines that were of no use. */
  readonly skipped: ReadonlyArray<{
    readonly file?: string | undefined
    readonly line: number
    readonly reason: string
  }>
  readonly skippedLines: number
}
