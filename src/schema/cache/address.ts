import { unescape } from "node:querystring"
import { vendors } from "../catalog/vendors.js"
import type { Outline, WireProtocol } from "./outline.js"

const pathOf = (url: string): string => url.split(/[?#]/, 1)[0]!

/** Of the protocols that name the model in the body. By the end of the path, so that any host or prefix will do. */
const protocolOf = (url: string): WireProtocol | undefined => {
  const path = pathOf(url)
  if (/\/messages\/?$/.test(path)) return "anthropic"
  if (/\/chat\/completions\/?$/.test(path)) return "openai-chat"
  return /\/responses\/?$/.test(path) ? "openai-responses" : undefined
}

/** What a URL says of its request. `model` is "" where only the body names it. */
export type Address = Pick<Outline, "protocol" | "nativeProtocol" | "provider" | "model">

/** Every host keeps the word in its name for the model. */
export const namesClaude = (model: string): boolean => /claude/i.test(model)

/** The endpoints whose path names the model. The last two serve Claude at Bedrock and at Vertex. */
const BY_MODEL: ReadonlyArray<readonly [RegExp, Pick<Address, "protocol" | "nativeProtocol">]> = [
  [/\/([^/:]+):(?:generate|streamGenerate)Content$/, { protocol: "openai-chat", nativeProtocol: "gemini" }],
  [/\/model\/([^/]+)\/converse(?:-stream)?$/, { protocol: "anthropic", nativeProtocol: "bedrock" }],
  [/\/model\/(?![^/]*embed)([^/]+)\/invoke(?:-with-response-stream)?$/, { protocol: "anthropic" }],
  [/\/anthropic\/models\/(?!count-tokens:)([^/:]+):(?:raw|streamRaw)Predict$/, { protocol: "anthropic" }]
]

// A local server has no key variable, and its address says nothing of what listens there.
const hosts = [...vendors].flatMap(([name, { baseUrl, keyVariable, otherHosts }]) =>
  keyVariable === undefined || baseUrl === undefined ? [] : [{ name, host: new URL(baseUrl).host, otherHosts }]
)

const providerAt = (url: string): string | undefined => {
  const given = /^https:\/\/([^/]+)\//.exec(url)?.[1] ?? ""
  return hosts.find(({ host, otherHosts }) => host === given || otherHosts?.test(given))?.name
}

/** Gives `undefined` for the URL of any other endpoint. */
export const addressOf = (url: string): Address | undefined => {
  const path = pathOf(url)
  const protocol = protocolOf(url)
  const provider = providerAt(url)
  // Azure names a deployment in place of the model.
  if (protocol !== undefined) return { protocol, provider, model: /\/deployments\/([^/]+)/.exec(path)?.[1] ?? "" }
  for (const [pattern, protocols] of BY_MODEL) {
    const name = pattern.exec(path)?.[1]
    // Vertex writes a model's date after an @.
    if (name !== undefined)
      return {
        ...protocols,
        provider,
        model: unescape(name)
          .replace(/@default$/, "")
          .replace("@", "-")
      }
  }
  return undefined
}
