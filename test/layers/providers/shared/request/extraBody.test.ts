import { describe, expect, it } from "vitest"
import { bodyOf, CLAUDE, GPT, lookup, marksOf, rejection, send, withOptions } from "../../../../support/sending.js"

const GEMINI = "google/gemini-3.1-pro-preview"
const BEDROCK = withOptions("bedrock/global.anthropic.claude-sonnet-4-6", { baseUrl: "http://127.0.0.1:1" })
const tools = [lookup]
const webSearch = { type: "web_search_20260318", name: "web_search" }
const grounding = { systemTool: { name: "nova_grounding" } }

describe.each([
  [CLAUDE, webSearch, { name: "lookup", input_schema: {}, eager_input_streaming: true }],
  [GPT, { type: "web_search" }, { type: "function", name: "lookup", defer_loading: true }],
  ["groq/openai/gpt-oss-120b", { type: "browser_search" }, { type: "function", function: { name: "lookup" } }],
  [GEMINI, { googleSearch: {} }, { functionDeclarations: [{ name: "lookup", behavior: "BLOCKING" }] }],
  [BEDROCK, grounding, { toolSpec: { name: "lookup", inputSchema: { json: {} } } }]
])("the tools of extraBody for %j", (model, builtIn, redefined) => {
  const listing = (tools: ReadonlyArray<typeof builtIn | typeof redefined> | null) =>
    model === BEDROCK ? { toolConfig: { tools } } : { tools }
  const sent = async (...args: Parameters<typeof send>) => {
    const { body, notes } = await send(...args)
    return { tools: body.tools ?? body.toolConfig.tools, notes }
  }

  it("join the request's own, from the layer, the settings or the request", async () => {
    const extraBody = listing([builtIn])
    const expected = { tools: [...(await sent(model, { tools })).tools, builtIn], notes: [] }
    expect(await sent(withOptions(model, { extraBody }), { tools })).toEqual(expected)
    expect(await sent(model, { tools, settings: { extraBody } })).toEqual(expected)
    expect(await sent(model, { tools, extraBody })).toEqual(expected)
  })

  it("go alone when the request has none", async () =>
    expect(await sent(model, { extraBody: listing([builtIn]) })).toEqual({ tools: [builtIn], notes: [] }))

  it.each([[[]], [null]])("are undone by %j, and the request's stay", async (none) => {
    const layer = withOptions(model, { extraBody: listing([builtIn]) })
    expect(await sent(layer, { tools, extraBody: listing(none) })).toEqual(await sent(model, { tools }))
  })

  it("may define one of the request's anew", async () =>
    expect(await sent(model, { tools, extraBody: listing([redefined, builtIn]) })).toEqual({
      tools: [redefined, builtIn],
      notes: ["toolReplaced"]
    }))
})

it.each([
  [CLAUDE, "web_search", { tools: [webSearch] }],
  [BEDROCK, "nova_grounding", { toolConfig: { tools: [grounding] } }]
])("a tool that %j runs may not take the name of one of the request's", async (model, name, extraBody) =>
  expect((await rejection(model, { tools: [{ ...lookup, name }], extraBody })).message).toContain(`"${name}"`)
)

it("Anthropic's cache point stays on the last tool that can hold one", async () => {
  const extraBody = { tools: [webSearch, { name: "rare", input_schema: {}, defer_loading: true }] }
  const body = await bodyOf(CLAUDE, { tools, extraBody, settings: { anthropicCacheToolDefinitions: "1h" } })
  expect(marksOf(body)).toEqual(["web_search 1h"])
})

it("Bedrock keeps its cache point after the last tool, its tool choice, its thinking and its betas", async () => {
  const { body, notes } = await send(BEDROCK, {
    tools,
    settings: {
      bedrockCacheToolDefinitions: true,
      toolChoice: "auto",
      thinking: { mode: "adaptive" },
      anthropicBetas: ["a"]
    },
    extraBody: { toolConfig: { tools: [grounding] }, additionalModelRequestFields: { anthropic_beta: ["b"] } }
  })
  expect(body.toolConfig.tools.flatMap(Object.keys)).toEqual(["toolSpec", "systemTool", "cachePoint"])
  expect([body.toolConfig.toolChoice, notes]).toEqual([{ auto: {} }, []])
  expect(body.additionalModelRequestFields).toMatchObject({
    thinking: { type: "adaptive" },
    anthropic_beta: ["a", "b"]
  })
})

it.each([
  [GEMINI, { includeServerSideToolInvocations: true }],
  ["vertex/gemini-3.1-pro-preview", {}]
])(
  "%s gets all functions in one entry, and what it needs to take a built-in tool beside them",
  async (model, needed) => {
    const retrievalConfig = { languageCode: "fr" }
    const body = await bodyOf(model, {
      tools,
      settings: { toolChoice: "auto" },
      extraBody: {
        tools: [{ googleSearch: {}, function_declarations: [{ name: "more" }] }],
        toolConfig: { retrievalConfig }
      }
    })
    expect(body.tools).toMatchObject([
      { functionDeclarations: [{ name: "lookup" }, { name: "more" }] },
      { googleSearch: {} }
    ])
    expect(body.toolConfig).toEqual({ functionCallingConfig: { mode: "AUTO" }, retrievalConfig, ...needed })
  }
)

it("Responses still includes the reasoning that it must send back", async () => {
  const request = {
    settings: { openAiResponses: { store: false } },
    extraBody: { include: ["web_search_call.results"] }
  }
  expect((await bodyOf("xai/grok-4.5", request)).include).toEqual([
    "reasoning.encrypted_content",
    "web_search_call.results"
  ])
})

it.each([
  [CLAUDE, { tools: [webSearch] }, "none", { tools: [webSearch], tool_choice: { type: "none" } }],
  [CLAUDE, { tools: [webSearch] }, "auto", { tools: [webSearch], tool_choice: { type: "auto" } }],
  [GPT, { tools: [{ type: "web_search" }] }, "none", { tool_choice: "none" }],
  ["groq/openai/gpt-oss-120b", { tools: [{ type: "browser_search" }] }, "required", { tool_choice: "required" }],
  [GEMINI, { tools: [{ googleSearch: {} }] }, "none", { tools: undefined, toolConfig: undefined }],
  [GEMINI, { tools: [{ googleSearch: {} }] }, "auto", { tools: [{ googleSearch: {} }], toolConfig: undefined }],
  [BEDROCK, { toolConfig: { tools: [grounding] } }, "none", { toolConfig: undefined }],
  [
    BEDROCK,
    { toolConfig: { tools: [grounding] } },
    "required",
    { toolConfig: { tools: [grounding], toolChoice: { any: {} } } }
  ]
] as const)("for %j, the tools of %j keep to the choice %s", async (model, extraBody, toolChoice, expected) => {
  const body = await bodyOf(model, { extraBody, settings: { toolChoice } })
  expect(Object.keys(expected).map((field) => body[field])).toEqual(Object.values(expected))
})

it.each([
  [CLAUDE, "output_config", { effort: "low" }],
  [GPT, "text", { verbosity: "low" }],
  [GEMINI, "generationConfig", { mediaResolution: "MEDIA_RESOLUTION_LOW" }],
  [BEDROCK, "inferenceConfig", { topP: 0.5 }]
])("for %j, a key in %s keeps the schema and the token limit beside it", async (model, field, added) => {
  const request = {
    output: { schema: { type: "object", properties: { days: { type: "number" } } } },
    settings: { maxTokens: 900 }
  }
  const own = (await bodyOf(model, request))[field]
  expect(Object.keys(own)).not.toEqual([])
  expect((await bodyOf(model, { ...request, extraBody: { [field]: added } }))[field]).toEqual({ ...own, ...added })
})

it("any other list or object is replaced whole, with a diagnostic", async () => {
  const extraBody = { stop_sequences: ["B"], max_tokens: 5 }
  const { body, diagnostics } = await send(CLAUDE, { settings: { stopSequences: ["A"] }, extraBody })
  expect(body).toMatchObject(extraBody)
  expect(diagnostics).toMatchObject([{ kind: "fieldReplaced", data: { field: "stop_sequences" } }])
})
