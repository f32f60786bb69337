import { Effect, Layer } from "effect"
import { expect, it } from "vitest"
import { ModelAdapter, type ModelSettings, Provider } from "../../../../src/index.js"
import { gemini } from "../../../support/clouds.js"
import { json, scriptedClient } from "../../../support/provider.js"
import { type Model, send } from "../../../support/sending.js"

const MODEL = "gemini-2.5-flash"
const baseUrl = "http://127.0.0.1/v1/projects/p/locations/global"

const tierOf = async (model: Model, serviceTier: ModelSettings.ModelSettings["serviceTier"]) => {
  const { headers, body } = await send(model, { settings: { serviceTier } })
  return { header: headers["x-vertex-ai-llm-shared-request-type"], body: body.serviceTier }
}

it.each<Model>([
  `vertex/${MODEL}`,
  { id: `vertex/${MODEL}`, baseUrl: "http://127.0.0.1" },
  { id: `vertex/${MODEL}`, baseUrl, apiKey: undefined, accessToken: "dummy-token" },
  { id: `google/${MODEL}`, baseUrl }
])("Vertex gets its tier in a header alone: %j", async (model) => {
  for (const tier of ["flex", "priority"] as const) expect(await tierOf(model, tier)).toEqual({ header: tier })
  for (const tier of ["default", "auto", undefined] as const) expect(await tierOf(model, tier)).toEqual({})
})

it("so does an alias of a model on Vertex", async () => {
  const http = scriptedClient(json(gemini.body()))
  const model = Provider.fromAlias({
    alias: "flash",
    protocol: "gemini",
    providerName: "vertex",
    modelName: MODEL,
    defaultSettings: { serviceTier: "flex" },
    http: { url: `${baseUrl}/publishers/google/models/${MODEL}:generateContent`, method: "POST", headers: {} },
    profile: { protocol: "gemini" }
  })
  await Effect.runPromise(Effect.provide(ModelAdapter.request("Hi"), Layer.provide(model, http.layer)))
  expect(http.sent[0]?.headers["x-vertex-ai-llm-shared-request-type"]).toBe("flex")
  expect(http.sent[0]?.body).not.toHaveProperty("serviceTier")
})

it("the Gemini API gets its tier in the body alone", async () => {
  expect(await tierOf(`google/${MODEL}`, "flex")).toEqual({ body: "flex" })
})
