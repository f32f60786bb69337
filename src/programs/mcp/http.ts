import type { JSONRPCMessage, RequestId, StreamableHTTPClientTransport, Transport } from "@modelcontextprotocol/client"
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import { unescape } from "node:querystring"
import { reveal } from "../../schema/internal/headers.js"
import type { SetupError } from "../../schema/ModelError.js"
import type { Toolset } from "../agent/Toolset.js"
import type { HttpOptions } from "./options.js"
import { Problem } from "./problem.js"
import { hiding } from "./secrets.js"
import type { Link, Sdk } from "./session.js"
import { makeToolset } from "./toolset.js"
import { waitFor } from "./waitFor.js"

/** How long the last cancellations, and then the end of the session, may take to send. */
const FAREWELL_MILLIS = 1000

const cancelledId = (message: JSONRPCMessage): RequestId | undefined =>
  "method" in message && message.method === "notifications/cancelled"
    ? (message.params?.requestId as RequestId)
    : undefined

/**
 * Left to itself, the client waits for its time limit when a reply's stream breaks off, keeps the connection of a
 * cancelled request, and drops the cancellations that are under way when it closes.
 */
const supervise = (inner: StreamableHTTPClientTransport): Transport => {
  const waiting = new Map<RequestId | undefined, { readonly answered: () => void; readonly abort: () => void }>()
  const cancellations = new Set<Promise<void>>()

  /** Settles with the reply, since the client fails a request whose sending fails. */
  const request = (message: JSONRPCMessage, id: RequestId): Promise<void> =>
    new Promise<void>((answered, reject) => {
      const controller = new AbortController()
      waiting.set(id, { answered, abort: () => (answered(), controller.abort()) })
      const onRequestStreamEnd = () => reject(new Problem({ what: "closed the connection before it answered." }))
      inner.send(message, { requestSignal: controller.signal, onRequestStreamEnd }).catch(reject)
    }).finally(() => waiting.delete(id))

  const cancel = (message: JSONRPCMessage, id: RequestId): Promise<void> => {
    const sent = inner.send(message).finally(() => {
      cancellations.delete(sent)
      waiting.get(id)?.abort()
    })
    cancellations.add(sent)
    return sent
  }

  const close = async (): Promise<void> => {
    await waitFor(Promise.allSettled(cancellations), FAREWELL_MILLIS)
    await waitFor(inner.terminateSession(), FAREWELL_MILLIS)
    await inner.close()
  }

  let closing: Promise<void> | undefined
  const outer: Transport = {
    start: () => inner.start(),
    send: (message) => {
      if ("method" in message && "id" in message) return request(message, message.id)
      const id = cancelledId(message)
      return id === undefined ? inner.send(message) : cancel(message, id)
    },
    close: () => (closing ??= close()),
    setProtocolVersion: (version) => inner.setProtocolVersion(version)
  }
  inner.onclose = () => outer.onclose?.()
  inner.onmessage = (message) => {
    if (!("method" in message)) waiting.get(message.id)?.answered()
    outer.onmessage?.(message)
  }
  return outer
}

const adviceFor = (status: number): string => {
  if (status === 401 || status === 403) return " Check the key in its headers."
  if (status === 404 || status === 405) return " Check that the URL is its streamable HTTP endpoint."
  return status >= 300 && status < 400 ? " Only a 307 or 308 within the same origin is followed. Give the new URL." : ""
}

/** The body of a reply is never quoted: it may echo the request. */
const explain = (sdk: Sdk, error: unknown, hasSession: boolean): Problem | undefined => {
  if (error instanceof sdk.SdkHttpError) {
    const { status } = error
    // The protocol says 404. Servers that follow the SDK's examples say 400.
    const expired = hasSession && (status === 404 || (status === 400 && /session|not initialized/i.test(error.message)))
    if (expired) return new Problem({ what: "has ended the session.", outcome: "expired" })
    const what = `answered with HTTP ${status}.${adviceFor(status)}`
    return new Problem({ what, ...(status < 500 && { outcome: "refused" }) })
  }
  if (error instanceof sdk.InsufficientScopeError)
    return new Problem({ what: "answered with HTTP 403: the key lacks a scope.", outcome: "refused" })
  if (!(error instanceof TypeError) || !(error.cause instanceof Error)) return undefined
  const { code = "a network error" } = error.cause as NodeJS.ErrnoException
  return code === "ECONNREFUSED" || code === "ENOTFOUND"
    ? new Problem({ what: `could not be reached (${code}).`, outcome: "refused" })
    : new Problem({ what: `could not be reached, or broke the connection (${code}).` })
}

export const httpToolset = <R>(
  sdk: Sdk,
  options: HttpOptions<R>
): Effect.Effect<Toolset<R>, SetupError, Scope.Scope> => {
  const url = new URL(reveal<string | URL>(options.url))
  const headers = new Headers(Record.map(options.headers ?? {}, reveal))
  const login = [unescape(url.username), unescape(url.password)] as const
  const basic = Buffer.from(login.join(":")).toString("base64")
  // fetch refuses a URL with credentials, in an error that quotes it.
  if (login.some(Boolean) && !headers.has("authorization")) headers.set("authorization", `Basic ${basic}`)
  url.username = url.password = ""
  const hide = hiding([
    ...Object.values(options.headers ?? {}),
    login[0],
    Redacted.make(login[1] || login[0]),
    basic,
    url.search.slice(1),
    ...url.searchParams.values(),
    ...url.pathname.split("/")
  ])

  const open = Effect.acquireRelease(
    Effect.sync((): Link => {
      const inner = new sdk.StreamableHTTPClientTransport(url, {
        requestInit: { headers },
        redirectPolicy: "same-origin"
      })
      return { transport: supervise(inner), explain: (error) => explain(sdk, error, inner.sessionId !== undefined) }
    }),
    ({ transport }) => Effect.promise(() => transport.close())
  )
  // The host alone, as some services put the key in the path.
  return makeToolset({ sdk, name: options.prefix ?? url.host, hide, open }, options)
}
