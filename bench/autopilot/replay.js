// Replays recorded conversations, which have sizes and times and no text, through heddle's Anthropic layer.
import { HttpClient } from "@effect/platform"
import { Effect, Layer } from "effect"
import { CacheAutopilot, Ledger, Message, ModelAdapter, Provider, RequestGuard } from "heddle"
import { readFileSync } from "node:fs"
import { makeVirtualClock } from "./clock.js"
import { makeProvider } from "./provider.js"

export const readTrace = (path) => readFileSync(path, "utf8").trim().split("\n").map(JSON.parse)

const TOOLS = [{ name: "run", parameters: { type: "object" } }]
const REPLY = Message.assistant("Done.")

/** Where later turns part from a turn's prompt, a block has to end. */
const cutsOf = (turns, at) => {
  const cuts = [turns[at].prompt]
  for (const { shared } of turns.slice(at + 1)) if (shared < cuts[0]) cuts.unshift(shared)
  return cuts
}

const requestsOf = ({ id, turns, start }, order, spacing) => {
  let kept = []
  return turns.map((turn, at) => {
    kept = kept.filter(({ end }) => end <= turn.shared)
    const cuts = cutsOf(turns, at).filter((end) => end > (kept.at(-1)?.end ?? 0))
    if (cuts.length > 0)
      kept.push(...cuts.map((end, nth) => ({ end, nth, message: Message.user(`${id}/${at} ${end}`) })))
    const messages = kept.flatMap(({ nth, message }, index) => (nth === 0 && index > 0 ? [REPLY, message] : [message]))
    return { at: 1000 * ((start ?? order * spacing) + turn.t), order, messages, callsTool: turn.tool === 1 }
  })
}

/**
 * The cost of all input, in US dollars, and the number of renewals. `autopilot` is its options, or else `settings` say
 * how to cache. Conversations that have no time of their own start `spacing` seconds apart, and are dealt out to `agents`.
 */
export const replay = (conversations, { autopilot, settings, spacing = 300, agents = 1, atPointsOnly = false }) => {
  const tools = conversations.some(({ turns }) => turns.some(({ tool }) => tool)) ? TOOLS : undefined
  const requests = conversations.flatMap((it, order) => requestsOf(it, order, spacing)).sort((a, b) => a.at - b.at)
  const { clock, advanceTo } = makeVirtualClock()
  const totals = { cost: 0, saved: 0, renewals: 0 }
  let current

  const replyTo = ({ max_tokens: limit }) => {
    if (limit === 0) return { content: [], stop_reason: "max_tokens" }
    return current.callsTool
      ? { content: [{ type: "tool_use", id: "call", name: "run", input: {} }], stop_reason: "tool_use" }
      : { content: [{ type: "text", text: "Done." }], stop_reason: "end_turn" }
  }
  const record = ({ cost, renewal }) =>
    Effect.sync(() => {
      totals.cost += Number(cost.total)
      totals.saved += Number(cost.saved)
      totals.renewals += Number(renewal === true)
    })
  const claude = Provider.layer("anthropic/claude-sonnet-5-6", {
    apiKey: "dummy",
    baseUrl: "http://127.0.0.1",
    settings
  })
  const model = (autopilot ? Layer.provide(CacheAutopilot.layer(autopilot), claude) : claude).pipe(
    Layer.provide([
      Layer.succeed(HttpClient.HttpClient, makeProvider({ atPointsOnly, replyTo })),
      Layer.succeed(Ledger.Ledger, { record }),
      RequestGuard.allow
    ])
  )
  return Effect.gen(function* () {
    for (current of requests) {
      yield* advanceTo(Math.round(current.at))
      const context = { agentName: `agent-${current.order % agents}` }
      yield* ModelAdapter.request({ messages: current.messages, tools, context })
    }
    // Renewals after a conversation's last turn are paid for too.
    yield* advanceTo(Infinity)
    return totals
  }).pipe(Effect.provide(model), Effect.withClock(clock), Effect.withTracerEnabled(false))
}
