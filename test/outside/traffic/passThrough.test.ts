import { describe, expect, it } from "@effect/vitest"
import { Effect, Stream } from "effect"
import { configOf, FIVE, row, serve } from "../../programs/gateway/kit.js"
import type { Scripted } from "../../support/provider.js"
import { sample } from "../../support/thorough.js"
import { bytesOf, readExchanges, successOf } from "./corpus.js"
import { brokenRules, protocols } from "./protocols.js"

describe.each([
  { name: "anthropic", own: "claude", path: "/v1/messages?beta=true", requests: 192 },
  { name: "openai-responses", own: "responses", path: "/v1/responses", requests: 209 }
] as const)("recorded $name traffic", ({ name, own, path, requests }) => {
  const exchanges = readExchanges(name)

  it.scoped("arrives unchanged, comes back unchanged, and is counted", () =>
    Effect.gen(function* () {
      const script: { [own]?: Scripted } = {}
      const { post, sent, logs } = yield* serve(configOf([row(own)]), script)
      const withheld: Array<string> = []
      for (const exchange of exchanges) {
        const { id, request, response, stream } = exchange
        const bodyFor = (model: string) =>
          JSON.stringify({ ...(request?.body ?? { max_tokens: 1, messages: [{}], stream }), model }, null, 1)
        const bytes = bytesOf(exchange)
        const halves = [bytes.subarray(0, bytes.length >> 1), bytes.subarray(bytes.length >> 1)]
        Object.assign(script, { [own]: { ...response, body: Stream.rechunk(Stream.fromIterable(halves), 1) } })
        const reply = yield* post(bodyFor("acme/tiny"), {}, path)
        if (request?.body.background) {
          expect([reply.status, reply.json.error.param], id).toEqual([400, "background"])
          continue
        }
        expect(sent.at(-1)!.raw, id).toBe(bodyFor("tiny"))
        const success = successOf(exchange)
        if (success === undefined && reply.text !== response.body) withheld.push(response.body!)
        // What follows a stream's last event, such as `[DONE]`, is not waited for.
        else
          expect([reply.status, reply.text.replace(/data: \[DONE\]\s*$/, "").trimEnd()], id).toEqual([
            response.status,
            response.body!.replace(/data: \[DONE\]\s*$/, "").trimEnd()
          ])
        if (success?.usage) expect(logs.at(-1).outputTokens, id).toBeGreaterThanOrEqual(success.usage.outputTokens!)
      }
      expect(exchanges.filter(({ request }) => request)).toHaveLength(requests)
      // Only the errors that are about the operator's account are the gateway's own.
      expect(withheld.filter((body) => !body.includes("insufficient_quota"))).toEqual([])
    })
  )

  const others = FIVE.map((provider, at) => ({ provider, protocol: protocols[at]! })).filter(
    ({ provider }) => provider !== own
  )

  const asked = sample(
    exchanges.filter(({ request }) => request),
    4
  )

  it.scoped.each(others)("goes on to $provider as a sound body, or is refused by name", ({ provider, protocol }) =>
    Effect.gen(function* () {
      const { post, sent } = yield* serve(configOf([row(provider, { promptCache: true })]))
      let translated = 0
      for (const { id, request } of asked) {
        const { status, json, text } = yield* post(JSON.stringify({ ...request!.body, model: "acme/tiny" }), {}, path)
        if (status === 200)
          expect([text.includes('"ok"'), brokenRules(protocol, sent.at(-1)!.body)], id).toEqual([true, []])
        else
          expect(`${status} ${json.error.message}`, id).toMatch(
            /^400 .*(cannot be translated|files that the provider cannot take|needs a user message)|^400 (temperature|background)/
          )
        translated += Number(status === 200)
      }
      expect(translated).toBeGreaterThan(asked.length / 2)
    })
  )
})
