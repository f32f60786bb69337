// The SDK gets an explicit key and an injected fetch, so it looks for no credentials and opens no connection.
import { describe, expect, it } from "@effect/vitest"
import {
  FunctionCallingConfigMode,
  type GenerateContentParameters,
  GoogleGenAI,
  ServiceTier,
  ThinkingLevel
} from "@google/genai"
import { Effect, Stream } from "effect"
import { Message, ModelAdapter, type ModelRequest, Part } from "../../../../src/index.js"
import { BYTES, citySchema, gemini, png, scripted, sentFor, weather, weatherIn } from "../../../support/clouds.js"
import { KEY, sseText } from "../../../support/provider.js"

type SdkInput = Partial<GenerateContentParameters>

const sdkSends = (vertexai: boolean, input: SdkInput, stream = false) =>
  Effect.promise(async () => {
    const requests: Array<Request> = []
    const fetch = async (url: string | URL | Request, init?: RequestInit) => {
      requests.push(new Request(url, init))
      return stream ? new Response(sseText([gemini.body()])) : Response.json(gemini.body())
    }
    const httpOptions = { fetch, apiVersion: vertexai ? "v1" : "v1beta" }
    const { models } = new GoogleGenAI({ vertexai, apiKey: KEY, httpOptions })
    const parameters = { model: gemini.model, contents: "Hi", config: {}, ...input }
    if (stream) await (await models.generateContentStream(parameters)).next()
    else await models.generateContent(parameters)
    const [request] = requests as [Request]
    return { url: request.url, key: request.headers.get("x-goog-api-key"), body: await request.json() }
  })

const data = Buffer.from(BYTES).toString("base64")
const tools = [
  { functionDeclarations: [{ name: "weather", description: "The weather now.", parametersJsonSchema: citySchema }] }
]
const [oslo, rome] = [weatherIn("a", "Oslo"), weatherIn("b", "Rome")]

const conversations: ReadonlyArray<{ name: string; ours: Partial<ModelRequest.ModelRequest>; theirs: SdkInput }> = [
  {
    name: "instructions and sampling",
    ours: {
      instructions: "Be brief.",
      settings: {
        maxTokens: 99,
        temperature: 0,
        topP: 0.9,
        topK: 4,
        seed: 7,
        stopSequences: ["END"],
        serviceTier: "flex"
      }
    },
    theirs: {
      config: {
        systemInstruction: "Be brief.",
        maxOutputTokens: 99,
        temperature: 0,
        topP: 0.9,
        topK: 4,
        seed: 7,
        stopSequences: ["END"],
        serviceTier: ServiceTier.FLEX
      }
    }
  },
  {
    name: "parallel tool calls with a thought signature",
    ours: {
      tools: [weather],
      settings: { toolChoice: "weather" },
      messages: [
        Message.user("Hi"),
        Message.assistant({ ...oslo, providerData: { gemini: { thoughtSignature: "c2ln" } } }, rome),
        Message.tool(Part.toolResult(oslo, { celsius: 4 })),
        Message.tool(Part.toolResult(rome, "No data.", { isError: true }))
      ]
    },
    theirs: {
      config: {
        tools,
        toolConfig: {
          functionCallingConfig: { mode: FunctionCallingConfigMode.ANY, allowedFunctionNames: ["weather"] }
        }
      },
      contents: [
        { role: "user", parts: [{ text: "Hi" }] },
        {
          role: "model",
          parts: [
            { functionCall: { id: "a", name: "weather", args: { city: "Oslo" } }, thoughtSignature: "c2ln" },
            { functionCall: { id: "b", name: "weather", args: { city: "Rome" } } }
          ]
        },
        {
          role: "user",
          parts: [
            { functionResponse: { id: "a", name: "weather", response: { output: { celsius: 4 } } } },
            { functionResponse: { id: "b", name: "weather", response: { error: "No data." } } }
          ]
        }
      ]
    }
  },
  {
    name: "a strict tool",
    ours: { tools: [{ ...weather, strict: true }] },
    theirs: { config: { tools, toolConfig: { functionCallingConfig: { mode: FunctionCallingConfigMode.VALIDATED } } } }
  },
  {
    name: "an image and a stored file",
    ours: { messages: [Message.user("Compare", png, Part.file("gs://bucket/a.pdf", "application/pdf"))] },
    theirs: {
      contents: [
        "Compare",
        { inlineData: { mimeType: "image/png", data } },
        { fileData: { mimeType: "application/pdf", fileUri: "gs://bucket/a.pdf" } }
      ]
    }
  },
  {
    name: "image output",
    ours: {
      output: { mode: "image" },
      settings: { google: { generationConfig: { imageConfig: { aspectRatio: "16:9" } } } }
    },
    theirs: {
      model: "gemini-3-pro-image",
      config: { responseModalities: ["TEXT", "IMAGE"], imageConfig: { aspectRatio: "16:9" } }
    }
  },
  {
    name: "a thinking level",
    ours: { settings: { thinking: { effort: "high", includeThoughts: true } } },
    theirs: { config: { thinkingConfig: { thinkingLevel: ThinkingLevel.HIGH, includeThoughts: true } } }
  },
  {
    name: "a thinking budget",
    ours: { settings: { thinking: { budgetTokens: 2048 } } },
    theirs: { model: "gemini-2.5-flash", config: { thinkingConfig: { thinkingBudget: 2048 } } }
  },
  {
    name: "a schema",
    ours: { output: { schema: citySchema } },
    theirs: { config: { responseMimeType: "application/json", responseJsonSchema: citySchema } }
  },
  {
    name: "a named cache, where a cache point has no spelling",
    ours: {
      messages: [Message.user("Hi", Part.cachePoint())],
      settings: { cache: "auto", google: { cachedContent: "projects/p/locations/global/cachedContents/c" } }
    },
    theirs: { config: { cachedContent: "projects/p/locations/global/cachedContents/c" } }
  },
  {
    name: "a continuation",
    ours: { settings: { google: { continuationToken: "bW9yZQ==" } } },
    theirs: { model: "gemini-4-neon", config: { continuationToken: "bW9yZQ==" } }
  }
]

describe.each(["google", "vertex"])("at %s, heddle and @google/genai send the same", (vendor) => {
  it.effect.each(conversations)("for $name", ({ ours, theirs }) =>
    Effect.gen(function* () {
      const { url, headers, body } = yield* sentFor(gemini, ours, { vendor, model: theirs.model ?? gemini.model })
      const isVertex = vendor === "vertex"
      // The SDK puts the tier in the body for Vertex too, which takes it in a header.
      const serviceTier = isVertex ? headers["x-vertex-ai-llm-shared-request-type"] : body.serviceTier
      const sent = { url, key: headers["x-goog-api-key"], body: { ...body, serviceTier } }
      expect(sent).toEqual(yield* sdkSends(isVertex, theirs))
    })
  )

  it.effect("for a stream", () =>
    Effect.gen(function* () {
      const { sent, run } = scripted(gemini, { vendor })
      yield* run(Stream.runDrain(ModelAdapter.stream("Hi")))
      const { url, body } = yield* sdkSends(vendor === "vertex", {}, true)
      expect([sent[0]?.url, sent[0]?.body]).toEqual([url, body])
    })
  )
})
