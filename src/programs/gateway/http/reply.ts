import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { IncomingMessage, ServerResponse } from "node:http"
import type { Socket } from "node:net"
import type { Writable } from "node:stream"
import { errorOf, withExit } from "../../../services/internal/exit.js"
import { GatewayError } from "../error.js"
import type { GatewayReply, RequestContext, StreamReply, WholeReply } from "../pipeline/context.js"

/** Where a reply goes: to the gateway's own server, or to the app that it is mounted in. */
export interface Responder {
  readonly send: (status: number, headers: Record<string, string>, body: string) => void
  /** Begins a 200 whose body follows. */
  readonly open: (headers: Record<string, string>) => Writable
}

/** Calls `onClose` once the response has been sent, or its caller has left. */
export const onceClosed = ({ socket }: IncomingMessage, response: ServerResponse, onClose: () => void): void => {
  response.once("close", onClose)
  // A pipelined reply that still waits its turn is not told when the connection goes.
  if (response.socket !== null) return
  const onLost = (): void => (response.destroy(), onClose())
  socket.setMaxListeners(0).once("close", onLost)
  response.once("socket", () => socket.off("close", onLost))
}

const EVENT_STREAM = { "Content-Type": "text/event-stream", "Cache-Control": "no-cache", "X-Accel-Buffering": "no" }

/** Most load balancers drop a connection that is silent for a minute, and Node's `fetch` one that is for five. */
const KEEP_ALIVE_MILLIS = 45_000

/** Writes the one reply of a request. */
export class ReplyWriter {
  /** Set once it can no longer change. */
  status: number | undefined
  #body: Writable | undefined

  constructor(
    private readonly context: RequestContext,
    private readonly responder: Responder,
    private readonly socket: Socket
  ) {}

  #open(): Writable {
    this.status = 200
    return (this.#body ??= this.responder.open(Object.assign(this.context.replyHeaders, EVENT_STREAM)))
  }

  #write(text: string): Effect.Effect<void> {
    const body = this.#open()
    if (text === "" || body.write(text)) return Effect.void
    return Effect.async<void>((resume) => {
      if (!body.writableNeedDrain) return resume(Effect.void)
      body.once("drain", () => resume(Effect.void))
    }).pipe(
      // A reader that has stopped for good would otherwise hold the provider's stream for ever.
      Effect.timeout(this.context.snapshot.millis.idle),
      Effect.catchAll(() => (this.socket.destroy(), Effect.interrupt))
    )
  }

  #stream({ pipeTo, keepAlive, encodeError }: StreamReply): Effect.Effect<void, GatewayError> {
    const { arrivedAt, now, record } = this.context
    const ping = (): void => {
      clearInterval(timer)
      timer = setInterval(ping, KEEP_ALIVE_MILLIS)
      this.#open().write(keepAlive())
    }
    // The caller has been waiting since it arrived, perhaps for room for its body.
    let timer = setInterval(ping, Math.max(1, arrivedAt + KEEP_ALIVE_MILLIS - now()))
    const writing = pipeTo((text) => this.#write(text))
    return withExit(Effect.interruptible(writing), (exit) => {
      clearInterval(timer)
      if (Exit.isSuccess(exit)) this.#open().end()
      else if (this.#body !== undefined && !this.socket.destroyed) {
        record.brokeOff = true
        const error = errorOf(exit) ?? new GatewayError({ status: 502, message: "The gateway had to stop this reply." })
        this.#body.end(encodeError(error))
      }
      return exit
    })
  }

  /** A stream that fails before its first frame leaves `status` open, for the error's reply. */
  send(reply: GatewayReply): Effect.Effect<void, GatewayError> {
    return "pipeTo" in reply ? this.#stream(reply) : Effect.sync(() => this.sendWhole(reply))
  }

  sendWhole({ status, type, body }: WholeReply): void {
    const content = body !== "" && { "Content-Type": type, "Content-Length": String(Buffer.byteLength(body)) }
    this.responder.send((this.status = status), Object.assign(this.context.replyHeaders, content), body)
  }
}
