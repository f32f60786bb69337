import { assert } from "@effect/vitest"
import { Effect, Either, Record } from "effect"
import { decodeConfig } from "../../src/programs/gateway/config/config.js"
import { loadSnapshot } from "../../src/programs/gateway/config/snapshot.js"
import { openAiChat, openRouterChat } from "../../src/programs/gateway/inbound/chat/protocol.js"
import { countTokens, messages } from "../../src/programs/gateway/inbound/messages/protocol.js"
import { responses } from "../../src/programs/gateway/inbound/responses/protocol.js"
import { fitToRoute, nativeOf } from "../../src/programs/gateway/pipeline/fitToRoute.js"
import { measure } from "../../src/programs/gateway/routing/plan.js"
import { checkRequest } from "../../src/schema/request/validate.js"
import { configOf, FIVE, row, sayOk, serve, user } from "../programs/gateway/kit.js"
import { scriptedClient } from "../support/provider.js"
import type { Dice } from "./dice.js"
import { fuzz } from "./fuzz.js"
import { mutate, mutatedText, someOf, spell } from "./mutate.js"
import * as agents from "./samples/agents.js"
import * as samples from "./samples/chats.js"

const MAKERS = {
  claude: "anthropic",
  chat: "openai-chat",
  responses: "openai-responses",
  gemini: "gemini",
  converse: "bedrock"
} as const

const envelopeFor = (dice: Dice) => {
  const [provider, protocol] = dice.pick(Record.toEntries(MAKERS))
  const data = samples.reasoningData[protocol]
  const envelope = {
    provider,
    model: "tiny",
    protocol,
    slots: samples.slots(dice.oneIn(2) ? data : someOf(dice, data))
  }
  const text = dice.oneIn(2) ? spell(envelope) : mutatedText(dice, envelope)
  return { type: "reasoning.encrypted", data: `heddle.v1.${Buffer.from(text).toString("base64url")}` }
}

const bodyFor = (dice: Dice) => {
  const details = dice.oneIn(4) ? samples.foreignDetails : [envelopeFor(dice)]
  const tools = { tools: samples.tools, tool_choice: dice.pick(["auto", "any", { function: { name: "weather" } }]) }
  const ending = dice.oneIn(2) ? [user([dice.pick(samples.attachments)])] : []
  const body = {
    model: "acme/tiny",
    messages: [...samples.opening, ...samples.turn(details), ...ending],
    ...someOf(dice, { ...samples.parameters, response_format: dice.pick(samples.formats) }),
    ...(dice.oneIn(2) && tools)
  }
  // Nothing checks a JSON Schema on the way in, so a body can take many more changes there.
  if (!dice.oneIn(4)) return mutatedText(dice, body, 2)
  const schema = mutate(dice, dice.pick(samples.tools).function.parameters, 8)
  return spell({
    ...body,
    ...(dice.oneIn(2)
      ? { tools: [{ function: { name: "weather", parameters: schema, strict: dice.oneIn(2) } }] }
      : { response_format: { type: "json_schema", json_schema: { name: "answer", schema, strict: dice.oneIn(2) } } })
  })
}

const abilities = {
  promptCache: true,
  supportsThinking: true,
  maxOutputTokens: 64_000,
  prices: { input: 1, output: 2 }
}
const config = configOf(
  FIVE.map((name) => row(name, { ...abilities, ...(name === "converse" && { bedrockFamily: "claude" }) }))
)

const agentBodyFor = (api: "messages" | "responses") => (dice: Dice) => {
  const { needed, optional, native } = agents[api](envelopeFor(dice).data)
  const model = `${dice.pick(FIVE)}/tiny`
  return mutatedText(dice, { model, ...needed, ...someOf(dice, optional), ...(dice.oneIn(5) && native) }, 2)
}

const APIS = [
  { name: "Chat", protocols: [openAiChat, openRouterChat], bodyFor },
  { name: "Messages", protocols: [messages, countTokens], bodyFor: agentBodyFor("messages") },
  { name: "Responses", protocols: [responses], bodyFor: agentBodyFor("responses") }
]

for (const { name, protocols, bodyFor } of APIS)
  fuzz(
    `any ${name} body is refused, or becomes a request that the library would accept on each protocol`,
    { runs: 15, share: 1 / 4 },
    Effect.gen(function* () {
      const http = scriptedClient(sayOk)
      const snapshot = yield* Effect.provide(loadSnapshot(yield* decodeConfig(config)), http.layer)
      const routes = snapshot.models.get("acme/tiny")!
      assert.lengthOf(routes, 5)
      return (dice, show) =>
        Effect.gen(function* () {
          const text = bodyFor(dice)
          show(text)
          const decoded = dice.pick(protocols).decode(text)
          if (Either.isLeft(decoded)) return false
          const call = measure(decoded.right)
          for (const route of routes) {
            const model = yield* route.model()
            const offering = { ...route.offering, promptCache: !dice.oneIn(4) }
            const request = yield* checkRequest({
              ...fitToRoute(call.request, call, model, offering, {}),
              native: nativeOf(call, offering)
            })
            yield* Effect.catchTag(model.request(request), "MappingError", () => Effect.void)
          }
          http.sent.length = 0
          return call.native?.refusal === undefined
        })
    })
  )

fuzz(
  "a running gateway answers any body with a reply or a 4xx",
  { runs: 15, share: 1 / 10 },
  Effect.map(
    serve(config),
    (gateway) => (dice, show) =>
      Effect.gen(function* () {
        const text = bodyFor(dice).replace('"order":["chat"]', `"order":["${dice.pick(FIVE)}"]`)
        show(text)
        const reply = yield* gateway.post(text, {}, dice.pick(["/v1/chat/completions", "/api/v1/chat/completions"]))
        gateway.sent.length = gateway.logs.length = 0
        assert.isBelow(reply.status, 500, reply.text)
        if (reply.status !== 200) assert.isString(reply.json.error.message)
        else assert.strictEqual(reply.content, "ok")
        return reply.status === 200
      })
  )
)

for (const api of ["messages", "responses"] as const)
  fuzz(
    `a running gateway answers any body at /v1/${api} with a reply or a 4xx`,
    { runs: 10, share: 1 / 10 },
    Effect.map(
      serve(configOf(config.offerings!.map((it) => ({ ...it, model: `acme/${it.provider}` })))),
      (gateway) => (dice, show) =>
        Effect.gen(function* () {
          const text = agentBodyFor(api)(dice)
          show(text)
          const reply = yield* gateway.post(text, {}, `/v1/${api}`)
          gateway.sent.length = gateway.logs.length = 0
          assert.isBelow(reply.status, 500, reply.text)
          if (reply.status !== 200) assert.isString(reply.json.error.message)
          else assert.match(reply.text, reply.json ? /"text":/ : /"(message_stop|response\.completed)"/)
          return reply.status === 200
        })
    )
  )
