import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { makeSimulator } from "../../../src/layers/testing/simulator/simulate.js"
import { makeCache } from "../../../src/schema/cache/cache.js"
import { readRequest } from "../../../src/schema/cache/read.js"
import { rulesFor } from "../../../src/schema/cache/rules.js"
import { embeddedSnapshot } from "../../../src/schema/catalog/embedded.js"
import { vendors } from "../../../src/schema/catalog/vendors.js"
import { type Exchange, readExchanges, successOf } from "./corpus.js"

const PROTOCOLS = ["anthropic", "openai-chat", "openai-responses"]

const recorded = (protocol: string) => readExchanges(protocol).filter(({ request }) => request !== null)

/** Only a label for the simulator, which is a function here: nothing is sent. */
const urlAtVendor = ({ vendor, request }: Exchange) =>
  new URL(request!.path, vendors.get(vendor)?.baseUrl ?? "http://127.0.0.1").href

const replay = (exchanges: ReadonlyArray<Exchange>, urlOf: (exchange: Exchange) => string) =>
  Effect.flatMap(makeSimulator(), (simulate) =>
    Effect.forEach(exchanges, (exchange) =>
      simulate({
        method: "POST",
        url: urlOf(exchange),
        headers: {},
        body: JSON.stringify(exchange.request!.body)
      }).pipe(
        Effect.map(({ status, body }) =>
          status === 200 ? [] : [`${exchange.id} ${exchange.request!.body.model} ${body}`]
        )
      )
    )
  ).pipe(Effect.map((refusals) => refusals.flat()))

describe.each(PROTOCOLS)("the simulator on recorded %s requests", (protocol) => {
  const accepted = recorded(protocol).filter(({ response }) => response.status < 300)

  it.effect.each([
    { where: "at the vendor's host", urlOf: urlAtVendor },
    { where: "on loopback", urlOf: ({ request }: Exchange) => request!.path }
  ])(`accepts all ${accepted.length} that the provider accepted, $where`, ({ urlOf }) =>
    Effect.map(replay(accepted, urlOf), (refusals) => {
      expect(accepted.length).toBeGreaterThan(150)
      expect(refusals).toEqual([])
    })
  )
})

it.effect("the simulator refuses the recorded requests that break a rule it knows", () => {
  const known = /effort level|Invalid 'temperature'|type 'reasoning'/
  const refused = PROTOCOLS.flatMap(recorded).filter(
    ({ response }) => response.status === 400 && known.test(response.body!)
  )
  return Effect.map(replay(refused, urlAtVendor), (refusals) =>
    expect(refusals).toEqual(
      [/output_config.effort/, /temperature/, /following item/].map((rule) => expect.stringMatching(rule))
    )
  )
})

// Token counts are estimates, so a turn agrees when both sides say the same of whether it read and whether it wrote.
it("the cache model agrees with the usage of consecutive Claude and GPT-5.6 turns", () => {
  const turns = PROTOCOLS.flatMap(recorded).filter((exchange) => successOf(exchange)?.usage)
  const verdicts = [...new Set(turns.map(({ conversation }) => conversation))].flatMap((name) => {
    const cache = makeCache()
    const conversation = turns.filter(({ conversation }) => conversation === name).sort((a, b) => a.turn - b.turn)
    return conversation.flatMap((exchange, at) => {
      const { outline } = readRequest({ url: urlAtVendor(exchange), body: exchange.request!.body })!
      const { readTokens, writeTokens } = cache.serve(outline, rulesFor(embeddedSnapshot, outline), 0)
      if (conversation[at - 1]?.turn !== exchange.turn - 1 || !/claude|gpt-5\.6/.test(outline.model)) return []
      const { cacheReadTokens, cacheWriteTokens } = successOf(exchange)!.usage!
      const real = [cacheReadTokens! > 0, cacheWriteTokens! > 0]
      const modelled = [readTokens > 0, writeTokens > 0]
      const cached = [...real, ...modelled].includes(true)
      return [{ cached, agrees: real.join() === modelled.join() }]
    })
  })
  const count = (all: typeof verdicts) => `${all.filter(({ agrees }) => agrees).length} of ${all.length}`
  expect([count(verdicts), count(verdicts.filter(({ cached }) => cached))]).toEqual(["84 of 90", "7 of 13"])
})
