import { expect, it } from "vitest"
import type { ModelSettings } from "../../../../src/index.js"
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

it("the Gemini API gets its tier in the body alone", async () => {
  expect(await tierOf(`google/${MODEL}`, "flex")).toEqual({ body: "flex" })
})
