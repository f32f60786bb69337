// The three marks that ride on an object's identity. Add no more: a wrapper cannot see them.
import type { HttpBody } from "@effect/platform/HttpBody"
import type { HttpClient } from "@effect/platform/HttpClient"
import type { Transport } from "./transport.js"

// On the value and not in the context, so that the mark cannot outlive a swap to a real client.
const offlineClients = new WeakSet<HttpClient>()

/** A marked client never reaches a network: it passes the request guard and needs no key. */
export const markOffline = (client: HttpClient): HttpClient => {
  offlineClients.add(client)
  return client
}

export const isOffline = (client: HttpClient): boolean => offlineClients.has(client)

// Keyed by the body, which stays the same object when a client on the way changes the headers or the URL.
const secretsByBody = new WeakMap<HttpBody, () => ReadonlyArray<string>>()

/** Lets a recording client know a request's secrets, also those in headers whose names do not give them away. */
export const registerSecrets = (body: HttpBody, secrets: () => ReadonlyArray<string>): void =>
  void secretsByBody.set(body, secrets)

export const registeredSecrets = (body: HttpBody): ReadonlyArray<string> => secretsByBody.get(body)?.() ?? []

// On the value, so that a client that has been wrapped is never gone around.
const shortcuts = new WeakMap<HttpClient, Transport>()

/** Provider layers that are given this very client use `transport` in its place. */
export const withShortcut = (client: HttpClient, transport: Transport): HttpClient => {
  shortcuts.set(client, transport)
  return client
}

export const shortcutOf = (client: HttpClient): Transport | undefined => shortcuts.get(client)
