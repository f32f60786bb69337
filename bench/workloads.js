export const MODELS = { anthropic: "claude-haiku-4-5", chat: "gpt-4o" }
export const PROMPT = "What is a heddle?"
export const KEY = "dummy-key-for-benchmarks"

export const TOOL = {
  name: "save",
  description: "Saves a text.",
  schema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] }
}

/**
 * A round is `calls` calls of a client's `method`, each with `turns` messages and answered with `deltas` pieces. `pace` is
 * how the provider sends a stream.
 */
export const WORKLOADS = {
  bulk: {
    title: "Stream, large network chunks",
    method: "stream",
    pace: "pour",
    calls: 2,
    deltas: 5000,
    unit: "event"
  },
  drip: { title: "Stream, one event a chunk", method: "stream", pace: "drip", calls: 1, deltas: 1000, unit: "event" },
  small: { title: "Small plain request", method: "request", calls: 250, deltas: 10, unit: "request" },
  // Enough calls that every round holds a full garbage collection.
  long: { title: "400 messages, 400 KB", method: "request", turns: 401, calls: 150, deltas: 10, unit: "request" },
  tool: {
    title: "1 MB of tool arguments",
    method: "toolCall",
    pace: "pour",
    calls: 1,
    deltas: 50_000,
    unit: "request"
  },
  open: { title: "1,000 open streams", method: "stream", pace: "hold", calls: 1000, deltas: 20 },
  turn: { title: "A coding agent's turn", method: "stream", pace: "drip", deltas: 300, isConversation: true },
  paced: { title: "A stream of 200 events, one a chunk", method: "stream", pace: "drip", deltas: 200 },
  burst: { title: "A stream of 200 events, all at once", method: "stream", pace: "burst", deltas: 200 }
}

export const deltasOf = ({ method, deltas }) =>
  Array.from({ length: deltas }, (_, at) => (method === "toolCall" ? ` word${at}`.padEnd(20, ".") : ` wörd${at % 100}`))

export const historyOf = ({ turns = 1 }) =>
  Array.from({ length: turns }, (_, at) => ({
    role: at % 2 ? "assistant" : "user",
    content: at === turns - 1 ? PROMPT : `Point ${at} holds in every case. `.repeat(40).slice(0, 1000)
  }))

export const unitsOf = ({ calls, deltas, unit }) => (unit === "event" ? calls * deltas : calls)
