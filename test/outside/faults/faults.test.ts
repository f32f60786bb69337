import { FetchHttpClient, type HttpClient } from "@effect/platform"
import { NodeHttpClient } from "@effect/platform-node"
import { describe, expect, it } from "@effect/vitest"
import { Cause, Effect, Exit, type Layer, ManagedRuntime } from "effect"
import { pathToFileURL } from "node:url"
import { Anthropic, Message, ModelAdapter, ModelResponse, OpenAiChat, OpenAiResponses } from "../../../src/index.js"
import { sample } from "../../support/thorough.js"
import { UndiciHttpClient } from "../../../src/index.js"
import { sharedPath } from "../support/shared.js"

const { judge, TOOL } = await import(pathToFileURL(sharedPath("tools/faults/judge.mjs")).href)

const CASES = 103

const layers = { anthropic: Anthropic.layer, chat: OpenAiChat.layer, responses: OpenAiResponses.layer }

interface Case {
  readonly protocol: keyof typeof layers
  readonly baseUrl: string
  readonly apiKey: string
  readonly stream: boolean
  readonly signal: AbortSignal
}

const ask = ({ protocol, baseUrl, apiKey, stream }: Case) =>
  Effect.gen(function* () {
    const request = { messages: [Message.user("Look up Oslo.")], tools: [TOOL] }
    let seen = ""
    const onTextDelta = (_index: number, text: string) => Effect.sync(() => (seen += text))
    const response = yield* stream
      ? ModelAdapter.requestWithSignals(request, { onTextDelta })
      : ModelAdapter.request(request)
    return {
      text: stream ? seen : ModelResponse.text(response),
      toolCalls: ModelResponse.toolCalls(response).map(({ name, arguments: args }) => ({ name, args }))
    }
  }).pipe(
    Effect.provide(
      layers[protocol]({ model: "tested", baseUrl: `${baseUrl}/v1`, apiKey, maxRetries: 2, idleTimeout: "2 seconds" })
    )
  )

const clients: Record<string, Layer.Layer<HttpClient.HttpClient>> = {
  "UndiciHttpClient.layer": UndiciHttpClient.layer,
  "NodeHttpClient.layerUndici": NodeHttpClient.layerUndici,
  "NodeHttpClient.layer": NodeHttpClient.layer,
  "FetchHttpClient.layer": FetchHttpClient.layer
}

describe.each(sample(Object.entries(clients), 3))("on %s", (_name, client) => {
  it(`all ${CASES} faults have the right outcome and error kind`, async ({ onTestFinished }) => {
    // The client outlives every case, so a socket that closes was closed by heddle.
    const runtime = ManagedRuntime.make(client)
    onTestFinished(() => runtime.dispose())
    const defects: Array<unknown> = []

    const { results } = await judge(async (one: Case) => {
      const exit = await runtime.runPromiseExit(ask(one), { signal: one.signal })
      if (Exit.isSuccess(exit)) return exit.value
      defects.push(...Cause.defects(exit.cause))
      const error = Cause.squash(exit.cause) as Error & { _tag: string; kind?: string }
      // The judge knows only the kinds of ApiError. An unreadable reply and a call that it cancelled have none.
      const isKindless = error._tag === "ResponseParseError" || (one.signal.aborted && Exit.isInterrupted(exit))
      // It searches the cause for the key.
      throw { kind: isKindless ? "unknown" : (error.kind ?? error._tag), message: error.message, cause: error }
    })

    expect(results.filter(({ pass }: { pass: boolean }) => !pass)).toEqual([])
    expect(results).toHaveLength(CASES)
    expect(defects).toEqual([])
  })
})
