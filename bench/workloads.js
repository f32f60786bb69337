export const MODELS = { anthropic: "claude-haiku-4-5", chat: "gpt-4o" }
export const PROMPT = "What is a heddle?"
export const KEY = "dummy-key-for-benchmarks"

/** A round is `calls` calls, each answered with `deltas` pieces of text. `pace` is how the provider sends a stream. */
export const WORKLOADS = {
  bulk: {
    title: "Stream, large network chunks",
    method: "stream",
    pace: "pour",
    calls: 2,
    deltas: 5000,
    unit: "event"
  },
  drip: { title: "Stream, one event a chunk", method: "stream", pace: "drip", calls: 1, deltas: 2000, unit: "event" },
  small: { title: "Small plain request", method: "request", calls: 300, deltas: 10, unit: "request" },
  paced: { title: "A stream of 200 events, one a chunk", method: "stream", pace: "drip", deltas: 200 },
  burst: { title: "A stream of 200 events, all at once", method: "stream", pace: "burst", deltas: 200 },
  open: { title: "1,000 open streams", method: "stream", pace: "hold", calls: 1000, atOnce: true, deltas: 20 }
}

export const deltasOf = ({ deltas }) => Array.from({ length: deltas }, (_, at) => ` wörd${at % 100}`)

export const unitsOf = ({ calls, deltas, unit }) => (unit === "event" ? calls * deltas : calls)
