// What heddle needs of `fetch`, added to the options that the user has given it. Other clients ignore all of this.
import type { Dispatcher } from "@effect/platform-node/Undici"
import * as FetchHttpClient from "@effect/platform/FetchHttpClient"
import * as HttpClient from "@effect/platform/HttpClient"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberRef from "effect/FiberRef"
import { identity } from "effect/Function"
import { serviceIn } from "../../services/internal/lookup.js"

/** All that Node's `fetch` uses of a dispatcher. */
interface Sender extends Pick<Dispatcher, "dispatch"> {
  readonly isMockActive?: boolean | undefined
}

/** Every copy of undici keeps it here, under the version of the handlers that it takes. */
const globalDispatcher = (version: 1 | 2): Sender | undefined =>
  Reflect.get(globalThis, Symbol.for(`undici.globalDispatcher.${version}`)) as Sender | undefined

/** Node's `fetch` takes its limits from the dispatcher. This one lifts them, and sends as `fetch` would have. */
const withoutTimeouts = (given: Sender | undefined): Sender => ({
  dispatch: (options, handler) =>
    (given ?? globalDispatcher("onRequestStart" in handler ? 2 : 1))!.dispatch(
      { ...options, headersTimeout: 0, bodyTimeout: 0 },
      handler
    ),
  get isMockActive() {
    return (given ?? globalDispatcher(2) ?? globalDispatcher(1))?.isMockActive
  }
})

/** If a connection that it has used before breaks, Deno sends bytes again unasked, and both are paid for. Not a Blob. */
const sendingOnce =
  (own: typeof fetch | undefined): typeof fetch =>
  (url, init) =>
    (own ?? fetch)(url, init?.body instanceof Uint8Array ? { ...init, body: new Blob([init.body]) } : init)

const addOptions = (context: Context.Context<never>): Context.Context<never> => {
  const given = serviceIn(context, FetchHttpClient.RequestInit)
  const own = serviceIn(context, FetchHttpClient.Fetch)
  const options = {
    ...given,
    // `fetch` would follow a redirect, and take an x-api-key header along to the new host.
    redirect: "manual" as const,
    // Bun and Node give up after five minutes of silence. A model may reason for longer, and be paid twice.
    timeout: false
  }
  const sendWith = (send: typeof globalThis.fetch) =>
    Context.add(Context.add(context, FetchHttpClient.RequestInit, options), FetchHttpClient.Fetch, send)
  if ("Deno" in globalThis) return sendWith(sendingOnce(own))
  const dispatcher = withoutTimeouts(given?.dispatcher as Sender | undefined)
  if (own === undefined || given?.dispatcher !== undefined)
    return Context.add(context, FetchHttpClient.RequestInit, Object.assign(options, { dispatcher }))
  // A user's `fetch` may spread the options over a proxy of its own, which this dispatcher must not replace.
  return sendWith((url, init) =>
    own(url, Object.defineProperty({ ...init }, "dispatcher", { value: dispatcher, writable: true }))
  )
}

/** The two halves that every client is made of. */
interface Halves {
  readonly preprocess: HttpClient.HttpClient.Preprocess<never, never>
  readonly postprocess: HttpClient.HttpClient.Postprocess<never, never>
}

/**
 * The options are added while the client takes its request. Only then can those be seen that were given to
 * `FetchHttpClient.layer`, which options from outside would replace.
 */
export const withFetchOptions = (client: HttpClient.HttpClient): HttpClient.HttpClient => {
  const { preprocess, postprocess } = client as HttpClient.HttpClient & Halves
  const add = FiberRef.update(FiberRef.currentContext, addOptions)
  const restoreContext = Effect.mapInputContext(identity<Context.Context<never>>)
  return HttpClient.makeWith((request) => restoreContext(postprocess(Effect.zipLeft(request, add))), preprocess)
}
