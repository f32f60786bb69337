import { Effect, Layer, Schema } from "effect"
import {
  type Agent,
  Compact,
  FunctionModel,
  type Message,
  type ModelAdapter,
  type ModelRequest,
  ModelResponse,
  Part,
  Provider,
  Simulator,
  Tool
} from "../../../../src/index.js"
import { call } from "../kit.js"

export const STRATEGIES: Array<[string, Compact.Compact<ModelAdapter.ModelAdapter>]> = [
  ["clearToolResults", Compact.clearToolResults()],
  ["summarise", Compact.summarise()]
]

/** The simulator counts four bytes as a token. */
export const textOf = (tokens: number, start = "") => `${start} `.padEnd(tokens * 4, "word ")

export const read = Tool.make({
  name: "read",
  parameters: Schema.Struct({ page: Schema.Int, tokens: Schema.Int, note: Schema.optional(Schema.String) }),
  run: ({ page, tokens }) => Effect.succeed(textOf(tokens, `Page ${page}.`))
})

export const asksForSummary = (text = "") => text.includes("summarise the conversation")

export const compactions = ({ diagnostics }: Agent.Result<unknown>) =>
  diagnostics.filter(({ kind }) => kind === "historyCompacted").length

export const summariesIn = (messages: ReadonlyArray<Message.Message>) =>
  messages.filter(({ parts }) => parts[0]?.providerData?.heddle?.summary === true)

export const contents = (messages: ReadonlyArray<Message.Message>) =>
  messages.map(({ role, parts }) => ({ role, parts }))

interface Task {
  readonly steps: number
  readonly tokens?: number | ((page: number) => number)
  readonly note?: string
  readonly summary?: (request: Simulator.Request, count: number) => Simulator.Reply | undefined
  readonly answer?: Simulator.Reply
  readonly model?: string
  readonly contextWindow?: number
}

/** A model on the simulator that thinks and reads a page on each step but the last. */
export const reader = (task: Task) => {
  const { steps, tokens = 1000, note, summary, answer = "Done.", model = "anthropic/claude-sonnet-5-6" } = task
  const sent: Array<Simulator.Request> = []
  let [page, summaries] = [0, 0]
  const replies: Simulator.Responder = (request) => {
    sent.push(request)
    if (asksForSummary(request.text)) return summary?.(request, ++summaries) ?? textOf(200, `Read to page ${page}.`)
    if (++page >= steps) return answer
    const size = typeof tokens === "number" ? tokens : tokens(page)
    return { thinking: "Next.", toolCalls: [{ name: "read", arguments: { page, tokens: size, note } }] }
  }
  const provider = Provider.layer(model, { profile: { contextWindow: task.contextWindow ?? 12_000 } })
  return {
    sent,
    asked: () => sent.filter(({ text }) => asksForSummary(text)),
    provide: Effect.provide(Layer.provide(provider, Simulator.layer({ replies })))
  }
}

export const pay = Tool.make({
  name: "pay",
  parameters: Schema.Struct({ page: Schema.Int }),
  needsApproval: true,
  run: () => Effect.succeed("Paid.")
})

/**
 * A model that follows a prompt such as "a: read read pay", one call on each step. It finds its place from its last
 * call, as that is all that a compaction is sure to keep.
 */
export const follower = (maxInputTokens: number, idOf = (name: string, at: number) => `${name}-${at}`) =>
  FunctionModel.layer(
    ({ messages }: ModelRequest.ModelRequest) => {
      const textOfMessage = ({ parts: [part] }: Message.Message) => (part?.type === "text" ? part.text : "")
      if (asksForSummary(textOfMessage(messages.at(-1)!))) {
        return ModelResponse.fromText(`Seen: ${JSON.stringify(messages).includes("secret") ? "secret" : "pages"}.`)
      }
      const start = messages.findLastIndex((message) => /^\w+:/.test(textOfMessage(message)))
      const [name, ...tools] = textOfMessage(messages[start]!).split(/:? /)
      const last = messages
        .slice(start)
        .flatMap(({ parts }) => parts.filter((part) => part.type === "toolCall"))
        .at(-1)
      const page = last ? (last.arguments as { page: number }).page + 1 : 0
      const tool = tools[page]
      if (!tool) return ModelResponse.fromText(`${name} is done.`)
      const thinking: Part.Thinking = { type: "thinking", text: "Next." }
      const args = tool === "read" ? { page, tokens: 500, note: textOf(40) } : { page }
      return ModelResponse.fromParts([thinking, call(tool, args, idOf(name!, page))])
    },
    { profile: { maxInputTokens, contextWindow: 2_000_000 } }
  )

export const reads = (count: number) => "read ".repeat(count)
