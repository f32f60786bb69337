import { Effect, Schema } from "effect"
import { Agent, FunctionModel, type Message, Tool } from "../../../src/index.js"
import { call, reply, returnsIn } from "../agent/kit.js"

export const YES = { approved: true }
export const NO = { approved: false, reason: "Too much." }

export const pay = (to: string, id = to) => call("pay", { to }, id)

/** An agent whose payments need approval. `done` has each of its tools' effects. */
export const makeDesk = () => {
  const done: Array<string> = []
  const tools = [
    Tool.make({ name: "look", run: () => Effect.sync(() => void done.push("look")) }),
    Tool.make({
      name: "pay",
      parameters: Schema.Struct({ to: Schema.String }),
      needsApproval: true,
      run: ({ to }, { metadata }) => Effect.sync(() => (done.push(to), { paid: to, ...metadata }))
    })
  ]
  return { done, tools, agent: Agent.make({ name: "desk", tools }) }
}

export const promptIn = (messages: ReadonlyArray<Message.Message>) =>
  messages[0]!.parts.map((part) => (part.type === "text" ? part.text : "")).join("")

/** Looks, and pays each word of the prompt. Then it answers with the results. */
export const payer = () =>
  FunctionModel.layer(({ messages }) =>
    messages.length === 1
      ? reply(
          call("look"),
          ...promptIn(messages)
            .split(" ")
            .map((to) => pay(to))
        )
      : reply(JSON.stringify(returnsIn(messages).map((part) => "content" in part && part.content)))
  )

export const idsOf = (calls: ReadonlyArray<{ readonly id: string }>) => calls.map(({ id }) => id)

/** A parent that pays `cy` itself, and has a clerk pay `ann` and `bob`. */
export const makeOffice = () => {
  const { agent: desk, tools, done } = makeDesk()
  const agent = Agent.make({ name: "office", tools: [...tools, Agent.asTool(desk, { name: "clerk", model: payer() })] })
  const model = FunctionModel.layer(({ messages }) =>
    messages.length === 1 ? reply(pay("cy"), call("clerk", { prompt: "ann bob" })) : reply("Done.")
  )
  return { agent, model, done }
}
