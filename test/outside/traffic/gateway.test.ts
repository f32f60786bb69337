import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { readFileSync } from "node:fs"
import { configOf, FIVE, row, serve } from "../../programs/gateway/kit.js"
import { sample } from "../../support/thorough.js"
import { readExchanges, type Wire } from "./corpus.js"
import { brokenRules, protocols } from "./protocols.js"

const requests = readExchanges("openai-chat").flatMap(({ id, request }) =>
  request ? [{ id, body: request.body }] : []
)

const asked = sample(requests, 3)

/** The providers that some requests insist on. */
const named: Array<string> = [
  ...new Set(requests.flatMap(({ body }) => body.provider?.only ?? body.provider?.order ?? []))
]

const page = readFileSync(new URL("../../../docs/reference/gateway-api.md", import.meta.url), "utf8")
const [, section] = /## Not supported\n([^]*?)\n## /.exec(page)!
const unsupported = [...section!.matchAll(/^\| ([a-z ,]+?) +\|/gim)].map(([, feature]) => feature!.toLowerCase())

/** Chat fetches images alone, and Bedrock nothing. */
const UNFETCHED: Record<string, RegExp> = {
  chat: /"(file_data|document_url)":"http/,
  converse: /"(file_data|document_url|image_url|url)":"http/
}

const mustBeRefused = (provider: string, { messages, tools }: Wire) =>
  tools?.some(({ type = "function" }: Wire) => type !== "function") ||
  messages.some(({ content }: Wire) => {
    const parts = Array.isArray(content) ? JSON.stringify(content) : ""
    return parts.includes('"file_id":"') || UNFETCHED[provider]?.test(parts)
  })

it.scoped.each(FIVE.map((provider, at) => ({ provider, protocol: protocols[at]! })))(
  "a recorded Chat request goes on to $provider as a sound body, or is refused for a feature that the docs list",
  ({ provider, protocol }) =>
    Effect.gen(function* () {
      const offering = row(provider, { promptCache: true })
      const { providers } = configOf([offering])
      const { ask, sent } = yield* serve({
        listen: 0,
        providers: Object.fromEntries([provider, ...named].map((name) => [name, providers![provider]!])),
        offerings: [
          { ...offering, prices: { input: 0, output: 0 } },
          ...named.map((name) => ({ ...offering, provider: name }))
        ]
      })
      const refusals: Array<string> = []
      for (const { id, body } of asked) {
        const { status, json, content } = yield* ask({ ...body, model: "acme/tiny" })
        if (status === 200) {
          expect([content, brokenRules(protocol, sent.at(-1)!.body)], id).toEqual(["ok", []])
        } else {
          const { message } = json.error
          expect([status, unsupported.some((feature) => message.includes(feature))], `${id}: ${message}`).toEqual([
            400,
            true
          ])
          refusals.push(id)
        }
      }
      expect(requests).toHaveLength(240)
      expect(refusals).toEqual(asked.filter(({ body }) => mustBeRefused(provider, body)).map(({ id }) => id))
    })
)
