// A provider on loopback that behaves as the header `x-script` says.
import { Effect } from "effect"
import type { ServerResponse } from "node:http"
import { listenOnLoopback } from "../../programs/gateway/kit.js"
import { chat, sseText, textFrames } from "../../support/provider.js"

const WHOLE = sseText(textFrames(chat, "One, ", "two, ", "three."))
const START = sseText([...chat.opening, chat.delta("One, ")])
const ERROR = { error: { message: "Not now." } }

const json = (status: number, body: object) => {
  const text = JSON.stringify(body)
  return (response: ServerResponse) => response.writeHead(status, { "content-type": "application/json" }).end(text)
}
const events = (response: ServerResponse) => response.writeHead(200, { "content-type": "text/event-stream" })

const SCRIPTS = {
  plain: json(200, chat.body()),
  refuse: json(400, ERROR),
  throttle: json(429, ERROR),
  fail: json(500, ERROR),
  stream: (response) => events(response).end(WHOLE),
  garble: (response) => events(response).write(START + sseText(["{"])),
  cut: (response) => events(response).write(START, () => response.destroy()),
  stall: (response) => events(response).write(START),
  /** The reply is whole, and its body never ends. */
  linger: (response) => events(response).write(WHOLE),
  silence: () => {}
} satisfies Record<string, (response: ServerResponse) => unknown>
export type Script = keyof typeof SCRIPTS

export const serve = Effect.gen(function* () {
  const waiting = new Map<unknown, () => void>()
  let unfinished = 0
  const origin = yield* listenOnLoopback((request, response) => {
    unfinished++
    response.on("close", () => unfinished--)
    request.resume().on("end", () => {
      SCRIPTS[request.headers["x-script"] as Script](response)
      waiting.get(request.headers["x-id"])?.()
    })
  })
  return {
    origin,
    /** Replies that have not ended, and that the client has not hung up on. */
    unfinished: () => unfinished,
    /** Waits until the request with this `x-id` has come. */
    arrival: (id: string) =>
      Effect.async<void>((resume) => void waiting.set(id, () => resume(Effect.void))).pipe(
        Effect.ensuring(Effect.sync(() => waiting.delete(id)))
      )
  }
})
export type Server = Effect.Effect.Success<typeof serve>
