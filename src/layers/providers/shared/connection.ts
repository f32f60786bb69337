import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { hasCredentialHeader } from "../../../schema/audit/mask.js"
import { basePathOf, parseBaseUrl } from "../../../schema/catalog/endpoints.js"
import { vendors } from "../../../schema/catalog/vendors.js"
import { mergeHeaders, reveal } from "../../../schema/internal/headers.js"
import { suggestName } from "../../../schema/internal/nearest.js"
import { SetupError } from "../../../schema/ModelError.js"
import type { Connection } from "../../http/connection.js"
import { readConfig, variable } from "../../variables.js"
import type { VendorOptions } from "./options.js"
import type { Protocol } from "./protocol.js"

export const refuse = (message: string): Effect.Effect<never, SetupError> => Effect.fail(new SetupError({ message }))

const readVariable = (name: string | undefined): Effect.Effect<string | undefined, SetupError> =>
  name === undefined
    ? Effect.succeed(undefined)
    : Effect.map(readConfig(variable(name), name), (value) => value || undefined)

const defaultBaseUrl = (name: string, protocol: Protocol): Effect.Effect<string, SetupError> => {
  const vendor = vendors.get(name)
  if (vendor === undefined) {
    return refuse(`The vendor "${name}" is not known, so it needs a baseUrl. ${suggestName(name, [...vendors.keys()])}`)
  }
  if (!vendor.protocols.includes(protocol.name))
    return refuse(`The vendor "${name}" does not speak ${protocol.name}. Use ${vendor.protocols.join(" or ")}.`)
  if (vendor.baseUrl !== undefined) return Effect.succeed(vendor.baseUrl)
  return Effect.flatMap(readVariable(vendor.baseUrlVariable), (url = "") =>
    Either.isRight(parseBaseUrl(url))
      ? Effect.succeed(url)
      : refuse(`Set ${vendor.baseUrlVariable} to the full URL of your ${name} endpoint, or pass baseUrl.`)
  )
}

const ENDPOINT = /\/chat\/completions$|(?<=\/v1)\/(messages|responses)$/

export const isLocal = ({ protocol, hostname }: URL): boolean =>
  protocol === "http:" || /^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname)

/**
 * Whether the vendor's variables may be read for `baseUrl`. Many servers speak a protocol, so to choose it is not to
 * choose its maker: another host gets them only where the caller has named the vendor too.
 */
export const readsVariables = (vendorName: string, { vendor, baseUrl }: VendorOptions): boolean => {
  if (vendor !== undefined || baseUrl === undefined) return true
  const own = vendors.get(vendorName)
  return Either.match(parseBaseUrl(baseUrl), {
    onLeft: () => false,
    onRight: ({ protocol, origin, hostname }) =>
      `${own?.baseUrl}/`.startsWith(`${origin}/`) || (protocol === "https:" && own?.otherHosts?.test(hostname) === true)
  })
}

/** Keeps a vendor's variables from a layer, even though the layer names that vendor. */
export class WithoutVariables extends Context.Reference<WithoutVariables>()("heddle/WithoutVariables", {
  defaultValue: () => false
}) {}

/** `keyNeed` is `optional` on an offline client, and `none` where an authorizer brings the credentials. */
export const connect = (
  protocol: Protocol,
  vendorName: string,
  options: VendorOptions,
  keyNeed: "usual" | "optional" | "none"
): Effect.Effect<Connection, SetupError> =>
  Effect.gen(function* () {
    const vendor = vendors.get(vendorName)
    const baseUrl = options.baseUrl ?? (yield* defaultBaseUrl(vendorName, protocol))
    const url = yield* Effect.catchAll(parseBaseUrl(baseUrl), refuse)
    const [endpoint] = ENDPOINT.exec(basePathOf(url)) ?? []
    if (endpoint !== undefined && !protocol.exactAddress)
      return yield* refuse(`baseUrl ends in ${endpoint}, which heddle adds by itself. Leave that part out.`)

    const keyVariable = keyNeed === "none" ? undefined : vendor?.keyVariable
    const isWithheld = yield* WithoutVariables
    const isRead = !isWithheld && readsVariables(vendorName, options)
    const source = isRead ? keyVariable : undefined
    const key = options.apiKey === undefined ? yield* readVariable(source) : reveal(options.apiKey).trim()
    if (key === "")
      return yield* refuse(
        `apiKey is blank. Give the key, or leave the option out${source ? ` to use ${source}` : ""}.`
      )
    if (key !== undefined && !/^[\x20-\x7e]+$/.test(key)) {
      const holder = options.apiKey === undefined ? source : "apiKey"
      return yield* refuse(`${holder} holds a line break or a character outside ASCII. Copy the key again.`)
    }
    const headers = mergeHeaders(Record.map(options.headers ?? {}, reveal))
    const hasOwnAuth = hasCredentialHeader(headers)
    if (key === undefined && keyVariable !== undefined && keyNeed === "usual" && !isLocal(url) && !hasOwnAuth) {
      const orVendor = isWithheld ? "" : `, or vendor: "${vendorName}" if it is a proxy for ${vendorName}`
      return yield* refuse(
        isRead
          ? `${keyVariable} is not set. Set it to your ${vendorName} API key, or pass apiKey.`
          : `baseUrl is not ${vendorName}'s own, so ${keyVariable} is not sent there. Pass that server's apiKey${orVendor}.`
      )
    }
    const marked = Object.values(options.headers ?? {})
      .filter(Redacted.isRedacted)
      .map(reveal)
    const { basePath, keyHeader } = (protocol.exactAddress ? undefined : vendor) ?? {}
    const authHeaders = keyHeader === undefined ? protocol.authHeaders : (key: string) => ({ [keyHeader]: key })
    return {
      origin: new URL(url.origin),
      basePath: basePath?.(url, protocol.name, options.model.trim()) ?? basePathOf(url),
      query: Redacted.make(url.search.slice(1)),
      secrets: Redacted.make([key ?? "", ...marked]),
      headers: Redacted.make(mergeHeaders(key === undefined ? {} : authHeaders(key), headers))
    }
  })
