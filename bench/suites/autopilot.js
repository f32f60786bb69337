import { Effect } from "effect"
import { readTrace, replay } from "../autopilot/replay.js"
import { row } from "../measure.js"

const TRACES = { coding: "claude-code", chat: "mooncake-chat" }

const POLICIES = {
  "No cache": {},
  "Always an hour": { settings: { anthropicCacheMessages: "1h" } },
  Autopilot: { autopilot: {} },
  "With keepWarm": { autopilot: { keepWarm: true } }
}

/** Other ways to lay out the same conversations, for which only the autopilot is run. */
const VARIANTS = {
  agents: { agents: 10 },
  crowded: { spacing: 0 },
  points: { atPointsOnly: true }
}

export const run = async (variant) => {
  const traces = Object.values(TRACES).map((name) =>
    readTrace(new URL(`../../../shared/traces/${name}.jsonl`, import.meta.url))
  )
  const costs = (policy) =>
    Effect.runPromise(Effect.forEach(traces, (trace) => replay(trace, { ...policy, ...VARIANTS[variant] })))
  const base = await costs({ settings: { cache: "auto" } })
  row("Simulated, over five-minute points", ...Object.keys(TRACES))
  for (const [name, policy] of Object.entries(POLICIES)) {
    if (variant !== undefined && policy.autopilot === undefined) continue
    row(name, ...(await costs(policy)).map(({ cost }, at) => (cost / base[at].cost).toFixed(3)))
  }
}
