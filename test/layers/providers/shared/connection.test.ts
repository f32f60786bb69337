import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { ModelAdapter } from "../../../../src/index.js"
import { bedrock, clouds, gemini, withEnv } from "../../../support/clouds.js"
import { anthropic, chat, type Options, protocols, scriptedClient, status } from "../../../support/provider.js"

const variables = { ANTHROPIC_API_KEY: "AMBIENT", OPENAI_API_KEY: "AMBIENT", GEMINI_API_KEY: "AMBIENT" }
const bearer = { ...variables, AWS_BEARER_TOKEN_BEDROCK: "AMBIENT" }
const signing = { ...variables, AWS_ACCESS_KEY_ID: "AMBIENT", AWS_SECRET_ACCESS_KEY: "secret" }

const kits = [...protocols, ...clouds]
type Kit = (typeof kits)[number]

/** For each kind of AWS credentials: whether a variable's value was sent, or else why nothing was. */
const outcomes = (kit: Kit, options: Options) =>
  Effect.forEach([bearer, signing], (env) => {
    const { sent, layer } = scriptedClient(status(401))
    return ModelAdapter.request("Hi").pipe(
      Effect.provide(Layer.provide(kit.layer({ apiKey: undefined, ...options }), layer)),
      withEnv(env),
      Effect.flip,
      Effect.map(({ message }) => (sent.length > 0 ? JSON.stringify(sent).includes("AMBIENT") : message))
    )
  })

it.effect.each(kits)("the layer of $name sends another host no variable unless the vendor is named", (kit) =>
  Effect.gen(function* () {
    const vendor = kit.name.replace(/-.*/, "").replace("gemini", "google")
    const baseUrl = "http://127.0.0.1:9"
    expect(yield* outcomes(kit, { baseUrl })).toEqual([false, false])
    expect(yield* outcomes(kit, { baseUrl, vendor })).toEqual([true, true])
    for (const refusal of yield* outcomes(kit, { baseUrl: "https://llm.acme.example" }))
      expect(refusal).toContain(`is not sent there. Pass that server's apiKey, or vendor: "${vendor}"`)
  })
)

it.effect("a URL that only looks like Vertex's gets no variable", () => {
  const { sent, layer } = scriptedClient(status(401))
  const model = gemini.layer({ apiKey: undefined, baseUrl: "http://127.0.0.1:9/v1/publishers/google" })
  return ModelAdapter.request("Hi").pipe(
    Effect.provide(Layer.provide(model, layer)),
    withEnv({ GOOGLE_VERTEX_API_KEY: "AMBIENT" }),
    Effect.flip,
    Effect.map(() => expect(JSON.stringify(sent[0]!.headers)).not.toContain("AMBIENT"))
  )
})

it.effect.each<[string, boolean, Kit]>([
  ["https://api.anthropic.com/v1", true, anthropic],
  ["https://eu.api.openai.com/v1", true, chat],
  ["https://generativelanguage.googleapis.com/v1alpha", true, gemini],
  ["https://bedrock-runtime-fips.us-gov-west-1.amazonaws.com", true, bedrock],
  ["https://vpce-0a1b-c2d3.bedrock-runtime.eu-west-1.vpce.amazonaws.com", true, bedrock],
  ["http://eu.api.openai.com/v1", false, chat],
  ["https://api.openai.com.acme.example/v1", false, chat],
  ["https://a1b2.execute-api.eu-west-1.amazonaws.com", false, bedrock]
])("whether %s is the vendor's own host: %s", ([baseUrl, isOwn, kit]) =>
  Effect.map(outcomes(kit, { baseUrl }), (all) => expect(all.map((one) => one === true)).toEqual([isOwn, isOwn]))
)
