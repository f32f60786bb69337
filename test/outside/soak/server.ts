// A provider on loopback that behaves as each request tells it to.
import { Effect } from "effect"
import type { IncomingMessage, ServerResponse } from "node:http"
import { text } from "node:stream/consumers"
import { listenOnLoopback } from "../../programs/gateway/kit.js"
import { type ProtocolKit, sseText, textFrames } from "../../support/provider.js"

const PIECES = ["One, ", "two, ", "three."]
export const LAST_PIECE = PIECES.at(-1)!

const ERROR = JSON.stringify({ error: { message: "Not now." } })

const json = (status: number, body: string) => (response: ServerResponse) =>
  response.writeHead(status, { "content-type": "application/json" }).end(body)
const events = (response: ServerResponse) => response.writeHead(200, { "content-type": "text/event-stream" })

/** `edit` changes the text of each reply that is not an error. */
export const scriptsOf = (protocol: ProtocolKit, edit = (reply: string) => reply) => {
  const whole = edit(sseText(textFrames(protocol, ...PIECES)))
  const start = edit(sseText([...protocol.opening, protocol.delta(PIECES[0]!)]))
  return {
    plain: json(200, edit(JSON.stringify(protocol.body(PIECES.join(""))))),
    refuse: json(400, ERROR),
    throttle: json(429, ERROR),
    fail: json(500, ERROR),
    stream: (response) => events(response).end(whole),
    garble: (response) => events(response).write(start + sseText(["{"])),
    cut: (response) => events(response).write(start, () => response.destroy()),
    stall: (response) => events(response).write(start),
    /** The reply is whole, and its body never ends. */
    linger: (response) => events(response).write(whole),
    silence: () => {}
  } satisfies Record<string, (response: ServerResponse) => unknown>
}
export type Script = keyof ReturnType<typeof scriptsOf>

/** Gives a request's id and the script that answers it. */
type Cue = (request: IncomingMessage, body: string) => readonly [unknown, (response: ServerResponse) => unknown]

export const serve = (cue: Cue) =>
  Effect.gen(function* () {
    const waiting = new Map<unknown, () => void>()
    let unfinished = 0
    const origin = yield* listenOnLoopback((request, response) => {
      unfinished++
      response.on("close", () => unfinished--)
      const answer = (body: string) => {
        const [id, script] = cue(request, body)
        script(response)
        waiting.get(id)?.()
      }
      text(request).then(answer, () => response.destroy())
    })
    return {
      origin,
      /** Replies that have not ended, and that the client has not hung up on. */
      unfinished: () => unfinished,
      /** Waits until the request with this id has come. */
      arrival: (id: string) =>
        Effect.async<void>((resume) => void waiting.set(id, () => resume(Effect.void))).pipe(
          Effect.ensuring(Effect.sync(() => waiting.delete(id)))
        )
    }
  })
export type Server = Effect.Effect.Success<ReturnType<typeof serve>>
