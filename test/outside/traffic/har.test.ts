import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { har, itemsOf } from "../../programs/doctor/formats.js"
import { bytesOf, readExchanges, successOf } from "./corpus.js"

it.scoped.each(["anthropic", "openai-chat", "openai-responses", "gemini", "bedrock"])(
  "the doctor finds the reported usage in a HAR file of recorded %s traffic",
  (protocol) =>
    Effect.gen(function* () {
      const exchanges = readExchanges(protocol).filter(
        (exchange) => exchange.request && successOf(exchange)?.usage?.inputTokens
      )
      const entries = exchanges.map((exchange, at) => ({
        startedDateTime: new Date(at).toISOString(),
        request: {
          method: "POST",
          url: exchange.request!.path,
          postData: { text: JSON.stringify(exchange.request!.body) }
        },
        response: {
          status: exchange.response.status,
          content: {
            mimeType: exchange.response.headers["content-type"],
            encoding: "base64",
            text: bytesOf(exchange).toString("base64")
          }
        }
      }))
      const found = (yield* itemsOf(har(entries))).entries
      expect(found.length).toBeGreaterThan(50)
      expect(found).toMatchObject(
        exchanges.map((exchange) => {
          const { usage, toolCalls } = successOf(exchange)!
          const { inputTokens, cacheReadTokens, cacheWriteTokens } = usage!
          return {
            usage: { inputTokens, cacheReadTokens, cacheWriteTokens },
            ...(toolCalls.length > 0 && { endsInToolCall: true })
          }
        })
      )
      expect(
        found.filter(({ outline }) => outline.blocks.length === 0).map(({ line }) => exchanges[line - 1]!.id)
      ).toEqual([])
    })
)
