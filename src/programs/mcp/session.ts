import type * as McpClient from "@modelcontextprotocol/client"
import type { Client, Transport } from "@modelcontextprotocol/client"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { Problem } from "./problem.js"

/** The optional package, which `Mcp` loads. */
export type Sdk = typeof McpClient

/** A transport that has not been started. */
export interface Link {
  readonly transport: Transport
  /** What the transport knows of why a request failed. */
  readonly explain: (error: unknown) => Problem | undefined
  /** The end of what the server has logged, with its keys hidden. */
  readonly log?: () => string
}

/** How to reach a server, as often as that is needed. */
export interface Endpoint {
  readonly sdk: Sdk
  readonly name: string
  /** Hides the server's keys in text that it wrote. */
  readonly hide: (text: string) => string
  readonly open: Effect.Effect<Link, Problem, Scope.Scope>
}

/** One request, made with the given options. */
export type Request<A> = (client: Client, options: { signal: AbortSignal; timeout: number }) => Promise<A>

/** One process, or one HTTP session. */
export interface Session {
  readonly isOpen: () => boolean
  /** Interrupting it sends the server a cancellation. */
  readonly send: <A>(request: Request<A>) => Effect.Effect<A, Problem>
}

/** The longest wait that a timer takes. It keeps the client's own limit out of the way of Effect's. */
const NO_TIMEOUT = 2 ** 31 - 1

export const within =
  (timeout: Duration.DurationInput) =>
  <A, R>(work: Effect.Effect<A, Problem, R>): Effect.Effect<A, Problem, R> =>
    Effect.timeoutFail(Effect.interruptible(work), {
      duration: timeout,
      onTimeout: () => new Problem({ what: `did not answer within its timeout of ${Duration.format(timeout)}.` })
    })

/** The client's other messages quote what the server sent. */
const problemOf = (error: unknown, link: Link, { sdk, hide }: Endpoint): Problem => {
  if (error instanceof Problem) return error
  if (error instanceof sdk.ProtocolError)
    return new Problem({ what: `answered with the error ${error.code}: ${hide(error.message)}`, outcome: "refused" })
  const isClosed = error instanceof sdk.SdkError && error.code === sdk.SdkErrorCode.ConnectionClosed
  const version = /^Server's protocol version is not supported: ([\d-]+)$/.exec((error as Error).message)?.[1]
  const what = isClosed
    ? "closed the connection."
    : version === undefined
      ? "gave an answer that is not valid MCP."
      : `speaks version ${version} of MCP, which the client does not.`
  return link.explain(error) ?? new Problem({ what })
}

export const openSession = (
  endpoint: Endpoint,
  timeout: Duration.DurationInput,
  onToolsChanged: () => void
): Effect.Effect<Session, Problem, Scope.Scope> =>
  Effect.gen(function* () {
    const link = yield* endpoint.open
    const client = new endpoint.sdk.Client({ name: "heddle", version: "1" })
    client.setNotificationHandler("notifications/tools/list_changed", onToolsChanged)
    const send: Session["send"] = (request) =>
      Effect.tryPromise({
        try: (signal) => request(client, { signal, timeout: NO_TIMEOUT }),
        catch: (error) => problemOf(error, link, endpoint)
      })
    yield* send((client, options) => client.connect(link.transport, options)).pipe(
      within(timeout),
      // Only here is the log shown. Later it may hold a call's arguments.
      Effect.mapError(({ what }) => {
        const log = link.log?.()
        return new Problem({ what: log ? `${what} Its stderr ends with: ${log}` : what, outcome: "refused" })
      })
    )
    const isOpen = () => client.transport !== undefined
    const closed = () => new Problem({ what: "closed the connection.", outcome: "expired" })
    return { isOpen, send: (request) => Effect.suspend(() => (isOpen() ? send(request) : closed())) }
  })
