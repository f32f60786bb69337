// Real requests, through the gateway's port to the simulator, so that the dashboard moves while someone looks at it.
import * as Effect from "effect/Effect"
import { type Client, TIGHT_KEY, TIGHT_TEAM } from "./company.js"

export interface Caller {
  readonly client: Client
  readonly secret: string
}

const PAUSE = "15 seconds"

/** Long enough to be cached. */
const INSTRUCTIONS = "Answer briefly, and say where the answer comes from. ".repeat(100)

const ask = (url: string, { client: { id, model }, secret }: Caller): Effect.Effect<void> =>
  Effect.tryPromise(async (signal) => {
    const system = { type: "text", text: `You are ${id}. ${INSTRUCTIONS}`, cache_control: { type: "ephemeral" } }
    const messages = [
      { role: "system", content: [system] },
      { role: "user", content: "What is new today?" }
    ]
    const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json" }
    const body = JSON.stringify({ model, messages })
    await (await fetch(`${url}/v1/chat/completions`, { method: "POST", headers, body, signal })).arrayBuffer()
  }).pipe(Effect.ignore)

/** A demo that is left running must not use up the budgets that are low. */
const hasRoom = ({ client: { id, team, fault } }: Caller): boolean =>
  fault === undefined && id !== TIGHT_KEY && team !== TIGHT_TEAM

export const trickle = (url: string, callers: ReadonlyArray<Caller>): Effect.Effect<never> =>
  Effect.forever(Effect.forEach(callers.filter(hasRoom), (it) => Effect.zipRight(ask(url, it), Effect.sleep(PAUSE))))
