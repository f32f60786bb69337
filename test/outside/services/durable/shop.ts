import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"

interface Body {
  readonly step?: string
  readonly idempotencyKey?: string
  readonly messages?: ReadonlyArray<{ readonly role: string; readonly content: string }>
}

export const DUE = new Date("2027-01-02T03:04:05Z")

const ship = (...items: Array<string>) => ({
  tool_calls: items.map((item) => ({
    id: item,
    type: "function",
    function: { name: "ship", arguments: JSON.stringify({ item }) }
  }))
})

/** Goes by the history alone, as a real model does: two calls at once, then a third, then the answer. */
const replyTo = (messages: NonNullable<Body["messages"]>) => {
  const receipts = messages.filter(({ role }) => role === "tool").map(({ content }) => content)
  const turn = messages.filter(({ role }) => role === "assistant").length
  const message = [ship("a", "b"), ship("c")][turn] ?? { content: JSON.stringify({ receipts, due: DUE }) }
  return {
    step: `model ${turn + 1}`,
    text: JSON.stringify({
      model: "gpt-4o-mini",
      choices: [{ message: { role: "assistant", ...message }, finish_reason: turn < 2 ? "tool_calls" : "stop" }],
      usage: { prompt_tokens: 1000 * (turn + 1), completion_tokens: 50 }
    })
  }
}

/** The provider, and the place where tools have their effects, on one loopback port. */
export const openShop = async () => {
  const received: Array<Body & { readonly step: string }> = []
  const held = new Map<string, (release: () => void) => void>()
  const server = createServer(async (request, response) => {
    const body = (await json(request)) as Body
    const { step, text } = body.messages ? replyTo(body.messages) : { step: body.step!, text: `did ${body.step}` }
    received.push({ ...body, step })
    const answer = () => void response.setHeader("content-type", "application/json").end(text)
    const hold = held.get(step) ?? answer
    held.delete(step)
    hold(answer)
  }).listen(0, "127.0.0.1")
  await once(server, "listening")

  return {
    origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    received,
    close: () => server.close().closeAllConnections(),
    /** How often each step was asked for. Every model request counts as paid, answered or not. */
    counts: () =>
      Object.fromEntries(received.map(({ step }) => [step, received.filter((other) => other.step === step).length])),
    /** Keeps the next request for `step` waiting. Resolves when it has come, with the function that answers it. */
    hold: (step: string) => new Promise<() => void>((arrived) => held.set(step, arrived))
  }
}
