import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { sample } from "../../support/thorough.js"
import { Message, ModelResponse } from "../../../src/index.js"
import { type Exchange, successOf, type Wire } from "./corpus.js"
import { resultsFor, savedAndLoaded, toolsFor, withEarlierCalls } from "./history.js"
import { brokenRules, type Protocol, protocols } from "./protocols.js"
import { bodyOf, originOf, responseOf } from "./replay.js"
import { signaturesIn } from "./wire/fields.js"

/** What heddle sends to the same model to go on after the recorded reply. */
const continuation = (protocol: Protocol, exchange: Exchange) =>
  Effect.flatMap(responseOf(protocol, exchange), (response) => {
    const reply = withEarlierCalls(ModelResponse.toMessage(response), exchange)
    const messages = savedAndLoaded([Message.user("Begin."), reply, ...resultsFor(reply), Message.user("Go on.")])
    return bodyOf(protocol, originOf(protocol, exchange), { messages, tools: toolsFor(messages) })
  })

/** Without the placeholder for calls that have no signature, which the Python SDK sends as base64. */
const realSignaturesIn = (body: unknown) =>
  signaturesIn(body).filter((signature) => !/^(skip.thought|c2tpcF90aG91Z2h0)/.test(signature))

describe.each(protocols)("$name", (protocol) => {
  const replies = protocol.exchanges.filter(successOf)

  describe("a reply goes back within the rules, and a plain one with every signature that it held", () => {
    for (const exchange of sample(replies, 4)) {
      it.live(exchange.id, () =>
        Effect.map(continuation(protocol, exchange), (body) => {
          expect(brokenRules(protocol, body)).toEqual([])
          if (!exchange.stream)
            expect(realSignaturesIn(body)).toEqual(signaturesIn(JSON.parse(exchange.response.body!)))
        })
      )
    }
  })

  const continued = replies.flatMap((exchange) => {
    const next = replies.find(
      ({ conversation, turn }) => conversation === exchange.conversation && turn === exchange.turn + 1
    )
    const earlier = realSignaturesIn(exchange.request?.body)
    // A compaction item comes from an endpoint of its own, not from the reply before it.
    const sent = next?.request?.body.input?.filter?.(({ type }: Wire) => type !== "compaction") ?? next?.request?.body
    const added = realSignaturesIn(sent).filter((signature) => !earlier.includes(signature))
    return added.length === 0 ? [] : [{ exchange, added }]
  })

  describe("replies go back with the signatures of the recorded next request", () => {
    it("there are some", () => expect(continued).not.toEqual([]))

    for (const { exchange, added } of sample(continued, 2)) {
      it.live(exchange.id, () =>
        Effect.map(continuation(protocol, exchange), (body) => expect(realSignaturesIn(body)).toEqual(added))
      )
    }
  })
})
