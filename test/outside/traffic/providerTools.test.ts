import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Message, ModelResponse, ProviderTool } from "../../../src/index.js"
import { objectsIn } from "../../formats/samples.js"
import { sample } from "../../support/thorough.js"
import { type Exchange, successOf, type Wire } from "./corpus.js"
import { resultsFor, savedAndLoaded, toolsFor, withEarlierCalls } from "./history.js"
import { brokenRules, protocols } from "./protocols.js"
import { bodyOf, originOf, responseOf } from "./replay.js"

const USES_TOOLS =
  /"(web_search|web_fetch|\w*code_execution|tool_search)_tool_result"|"(web_search|code_interpreter|tool_search)_call"|"executableCode"|"webSearchQueries"|"urlMetadata"|"nova_code_interpreter"/

const CITES = /"web_search_result_location"|"(url|file|container_file)_citation"|"groundingChunks"|"citations": ?\["/

const isToolBlock = ({ type = "", name, execution, executableCode, codeExecutionResult, toolUseId }: Wire) =>
  (type === "server_tool_use" && name !== "advisor") ||
  (USES_TOOLS.test(`"${type}"`) && execution !== "client") ||
  (type === "tool_search_output" && execution === "server") ||
  (toolUseId && type === "nova_code_interpreter_result") ||
  (executableCode ?? codeExecutionResult)

const blocksIn = (value: unknown) =>
  objectsIn(value)
    .filter(isToolBlock)
    .map((block) => JSON.stringify(block))

const citationsIn = (value: unknown) => objectsIn(value).filter(({ encrypted_index }: Wire) => encrypted_index)

const matching = (exchanges: ReadonlyArray<Exchange>, pattern: RegExp) =>
  exchanges.filter((exchange) => successOf(exchange) && pattern.test(exchange.response.body ?? ""))

const OTHERS = [
  ["anthropic", { vendor: "anthropic", model: "claude-sonnet-5-6" }],
  ["openai-chat", { vendor: "mistral", model: "mistral-medium-latest" }],
  ["openai-responses", { vendor: "openai", model: "gpt-5.6-terra" }],
  ["gemini", { vendor: "google", model: "gemini-3.1-pro-preview" }],
  ["bedrock", { vendor: "bedrock", model: "global.anthropic.claude-sonnet-4-6" }]
] as const

describe.each(protocols.filter(({ name }) => name !== "openai-chat"))("$name", (protocol) => {
  const exchanges = matching(protocol.exchanges, USES_TOOLS)

  it("has replies with the provider's tools", () => expect(exchanges).not.toEqual([]))

  for (const exchange of sample(exchanges, 2)) {
    it.effect(`${exchange.id} has typed parts that go back as they came, and to others as text`, () =>
      Effect.gen(function* () {
        const response = yield* responseOf(protocol, exchange)
        const reply = withEarlierCalls(ModelResponse.toMessage(response), exchange)
        const calls = reply.parts.filter((part) => part.type === "providerToolCall")
        const results = reply.parts.filter((part) => part.type === "providerToolResult")
        // Its call is in a request that was not recorded.
        if (exchange.request === null && calls.length === 0) return expect(results).toHaveLength(1)
        expect(calls).not.toEqual([])
        for (const { toolCallId, name } of results)
          expect(calls).toContainEqual(expect.objectContaining({ id: toolCallId, name }))

        const messages = savedAndLoaded([Message.user("Begin."), reply, ...resultsFor(reply)])
        const own = protocol.name === "bedrock" ? [ProviderTool.codeExecution()] : []
        const tools = toolsFor(messages)
        const body = yield* bodyOf(protocol, originOf(protocol, exchange), { messages, tools: [...tools, ...own] })
        if (!exchange.stream) {
          const plain = JSON.parse(exchange.response.body!)
          const given = blocksIn(plain.content ?? plain.output ?? plain.candidates)
          const sent = blocksIn(body.messages ?? body.input ?? body.contents)
          expect(sent.slice(reply.parts.length - response.parts.length)).toEqual(given)
          const urls = results.flatMap(({ sources = [] }) => sources.map(({ url }) => url))
          expect(citationsIn(body)).toEqual(citationsIn(plain).filter(({ url }: Wire) => urls.includes(url)))
        }

        const found = results.flatMap(({ sources = [], tools = [] }) => [...sources.map(({ url }) => url), ...tools])
        for (const [name, options] of OTHERS.filter(([name]) => name !== protocol.name)) {
          const other = protocols.find((it) => it.name === name)!
          const moved = yield* bodyOf(other, options, { messages: [...messages, Message.user("Go on.")], tools })
          const text = JSON.stringify(moved)
          expect(brokenRules(other, moved)).toEqual([])
          expect(calls.filter(({ id }) => text.includes(`"${id}"`))).toEqual([])
          expect(found.filter((word) => !text.includes(word))).toEqual([])
          expect(text).not.toContain("encrypted_")
        }
      })
    )
  }
})

describe.each(protocols.filter(({ name }) => name !== "bedrock"))("the citations of $name", (protocol) => {
  const exchanges = matching(protocol.exchanges, CITES)

  it("are in some replies", () => expect(exchanges).not.toEqual([]))

  for (const exchange of sample(exchanges, 2)) {
    it.effect(`${exchange.id} name a source, and lie on the passage that the provider means`, () =>
      Effect.map(responseOf(protocol, exchange), (response) => {
        const [text, citations] = [ModelResponse.text(response), ModelResponse.citations(response)]
        const passages = citations.map(({ start, end }) => text.slice(start, end))
        expect(citations).not.toEqual([])
        for (const { start, end, url, fileId, citedText } of citations) {
          expect(start <= end && end <= text.length).toBe(true)
          expect(url ?? fileId ?? citedText).toBeDefined()
        }
        const wire: Array<Wire> = objectsIn([response.metadata, response.parts.map(({ providerData }) => providerData)])
        for (const { segment } of wire.filter(({ segment }) => segment)) expect(passages).toContain(segment.text)
        for (const part of response.parts)
          if (part.type === "text" && part.providerData?.anthropic) expect(passages).toContain(part.text)
        for (const { url, start_index, end_index } of wire.filter(({ end_index }) => end_index))
          expect(citations).toContainEqual(
            expect.objectContaining({ ...(url && { url }), start: start_index, end: end_index })
          )
        if (exchange.vendor === "perplexity") expect(passages[0]).toMatch(/^\[\d+\]$/)
      })
    )
  }
})
