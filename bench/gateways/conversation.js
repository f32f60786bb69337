// A coding agent's conversation: a system prompt, 20 tools, and a file read in each step. It has no cache marks.
import { MODELS } from "../workloads.js"

/** A conversation goes from 375 KB to 420 KB in these turns. */
export const TURNS = 12
const STEPS_BEFORE = 81

const SYSTEM = "Read a file before you change it, and say “done” only once the tests pass.\n".repeat(160)

const TOOLS = Array.from({ length: 20 }, (_, at) => ({
  name: `tool_${at}`,
  description: `Tool ${at} works on a file of the project, and gives its lines with their numbers. `.repeat(12),
  schema: {
    type: "object",
    properties: {
      path: { type: "string", description: "The file, from the root of the project." },
      offset: { type: "integer", description: "The first line." },
      limit: { type: "integer", description: "How many lines." },
      mode: { type: "string", enum: ["text", "outline"] }
    },
    required: ["path"],
    additionalProperties: false
  }
}))

const stepOf = (id, at) => ({
  callId: `call_${at}`,
  said: `The cause is not in the last file, so I will read part ${at} next.`,
  input: { path: `src/task${id}/part${at}.ts`, limit: 56 },
  result: Array.from({ length: 56 }, (_, line) =>
    line % 2
      ? `${line}→  return rows.map((row) => ({ ...row, part: ${at}, task: ${id} }))`
      : `${line}→export const read${line} = (rows: Array<Row>, kind = "plain") => {`
  ).join("\n")
})

const FORMATS = {
  anthropic: {
    opening: (prompt) => ({
      system: [{ type: "text", text: SYSTEM }],
      tools: TOOLS.map(({ schema, ...tool }) => ({ ...tool, input_schema: schema })),
      messages: [{ role: "user", content: [{ type: "text", text: prompt }] }]
    }),
    step: ({ callId: id, said, input, result }) => [
      {
        role: "assistant",
        content: [
          { type: "text", text: said },
          { type: "tool_use", id, name: TOOLS[0].name, input }
        ]
      },
      { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: result }] }
    ]
  },
  chat: {
    opening: (prompt) => ({
      stream_options: { include_usage: true },
      tools: TOOLS.map(({ schema, ...tool }) => ({ type: "function", function: { ...tool, parameters: schema } })),
      messages: [
        { role: "system", content: SYSTEM },
        { role: "user", content: prompt }
      ]
    }),
    step: ({ callId: id, said, input, result }) => [
      {
        role: "assistant",
        content: said,
        tool_calls: [{ id, type: "function", function: { name: TOOLS[0].name, arguments: JSON.stringify(input) } }]
      },
      { role: "tool", tool_call_id: id, content: result }
    ]
  }
}

/** The bodies of one conversation after another, without end. `nextPrompt` gives what each begins with. */
export function* turnsOf(protocol, nextPrompt) {
  const { opening, step } = FORMATS[protocol]
  for (let id = 0; ; id++) {
    const body = { model: MODELS.anthropic, max_tokens: 32_000, stream: true, ...opening(nextPrompt()) }
    for (let at = 1; at <= STEPS_BEFORE + TURNS; at++) {
      body.messages.push(...step(stepOf(id, at)))
      if (at > STEPS_BEFORE) yield JSON.stringify(body)
    }
  }
}
